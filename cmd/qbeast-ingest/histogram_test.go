package main

import (
	"slices"
	"testing"
)

func TestHistogramPrintsColumnStatsThatLoadTakes(t *testing.T) {
	dir, file := t.TempDir(), sales(t, 0, 101)
	says(t, `{"brand_histogram":["a","b","c","d","e"]}`, "histogram", file, "BRAND")
	says(t, `{"id_quantiles":[0,25,50,75,100]}`, "histogram", file, "id", "--bins", "5")
	says(t, `{"brand_quantiles":["a","e"]}`, "histogram", file, "brand:quantiles", "--bins", "2")

	bins := succeeds(t, "histogram", file, "brand", "--bins", "3")
	succeeds(t, "load", dir, file, "--columns-to-index", "brand:histogram", "--column-stats", bins)
	succeeds(t, "optimize", dir, "--revision", "0")
	if got := inspected(t, dir).Revisions[1].Transformations[0].Histogram; !slices.Equal(got, []string{"a", "c", "e"}) {
		t.Errorf("%s became %q", bins, got)
	}

	// The older file has no such column.
	succeeds(t, "load", dir, tempFile(t, "more.csv", "brand,city", "f,Oslo", "g,Lima"))
	says(t, `{"city_histogram":["Lima","Oslo"]}`, "histogram", dir, "city")
	says(t, `{"brand_histogram":["a","b","c","d","e","f","g"]}`, "histogram", dir, "brand")
}

func TestHistogramExplainsWhatHasNoBins(t *testing.T) {
	file := tempFile(t, "rows.json", `{"one":"a","flag":true}`)
	fails(t, 1, "bins need two", "histogram", file, "one")
	fails(t, 2, "cannot be indexed", "histogram", file, "flag")
	fails(t, 2, "has no bins", "histogram", file, "one:hash")
	fails(t, 2, `no column "two"`, "histogram", file, "two")
	fails(t, 2, "at least 2", "histogram", file, "one", "--bins", "1")
}
