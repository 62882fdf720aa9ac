package transform_test

import (
	"fmt"
	"log"

	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Build a histogram of some strings, and use it to turn strings into coordinates.
func Example() {
	brands := &transform.Values{Type: transform.String, Strings: []string{"dune", "acme", "acme", "fjord", "birch", "echo", "coral", "gale"}}
	var builder transform.HistogramBuilder
	builder.Add(brands)
	hint, err := builder.Hint(3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("edges:", hint.Strings)

	t := transform.Transformer{Column: "brand", Type: transform.String, Kind: transform.Histogram}
	var none transform.Transformation
	histogram, _ := t.Revise(none, t.Stats(none, brands), hint)

	coordinates := make([]float64, brands.Len())
	histogram.Coordinates(coordinates, brands)
	fmt.Println("coordinates:", coordinates)
	// Output:
	// edges: [acme coral gale]
	// coordinates: [0.5 0 0 0.5 0 0.5 0.5 1]
}
