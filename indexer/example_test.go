package indexer_test

import (
	"fmt"
	"log"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Index a slice of points on a grid of 40 by 40.
func Example() {
	x, y := transform.Values{Type: transform.Long}, transform.Values{Type: transform.Long}
	for i := range int64(1600) {
		x.Ints, y.Ints = append(x.Ints, i/40), append(y.Ints, i%40)
	}
	points := indexer.Points{Columns: []transform.Values{x, y}}

	settings := indexer.Settings{
		Transformers: []transform.Transformer{{Column: "x", Type: transform.Long}, {Column: "y", Type: transform.Long}},
		Hints:        []transform.Hint{{Min: new(0.0), Max: new(40.0)}, {Min: new(0.0), Max: new(40.0)}},
		CubeSize:     500,
	}
	revision, err := settings.Revise(nil, points)
	if err != nil {
		log.Fatal(err)
	}
	ix := indexer.Indexer{Revision: revision}
	files, err := ix.Index(points)
	if err != nil {
		log.Fatal(err)
	}
	for i, file := range files { // file.Runs has the rows to write.
		fmt.Printf("file %d:", i)
		for _, block := range file.Blocks {
			fmt.Printf(" %q=%d", block.Cube, block.Rows)
		}
		fmt.Println()
	}
	// Output:
	// file 0: ""=98 "A"=194 "g"=202
	// file 1: ""=97 "A"=86 "Q"=274
	// file 2: ""=102 "g"=83 "w"=268
	// file 3: ""=196
}
