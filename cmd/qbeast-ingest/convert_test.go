package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
)

func TestConvertMakesAPlainTableOneThatTakesRows(t *testing.T) {
	dir, _ := reference.Table(t, "converted")
	if err := os.Remove(filepath.Join(dir, "_delta_log/00000000000000000003.json")); err != nil { // Spark's own conversion.
		t.Fatal(err)
	}
	row := tempFile(t, "row.json", `{"price":1.5,"brand":"lg"}`)
	for _, args := range [][]string{{"load", dir, row, "--columns-to-index", "price"}, {"optimize", dir}, {"inspect", dir}} {
		fails(t, 1, "qbeast-ingest convert", args...)
	}
	fails(t, 2, "--columns-to-index", "convert", dir)
	fails(t, 2, `no column "cost"`, "convert", dir, "--columns-to-index", "cost")
	fails(t, 1, "no Delta table", "convert", t.TempDir(), "--columns-to-index", "price")

	convert := []string{"convert", dir, "--columns-to-index", "price,brand:HISTOGRAM", "--cube-size", "1000"}
	says(t, "holds 3,000 rows in 3 files", convert...)
	says(t, "Nothing to do", convert...)
	fails(t, 2, "with other index settings", append(convert, "--cube-size", "9")...)
	wantTable(t, dir, 3, 3000, 0)

	succeeds(t, "load", dir, row)
	succeeds(t, "optimize", dir, "--revision", "0")
	wantTable(t, dir, 5, 0, 3001)
	says(t, "price:linear,brand:histogram", "inspect", dir)
}
