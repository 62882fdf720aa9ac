package datafile_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

func TestAnotherWritersBoundsHideNoRows(t *testing.T) {
	type row struct {
		X      float64
		Millis int64 `parquet:",timestamp(millisecond)"`
		Big    uint32
		S      *string
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, []row{{1, 1000, 5, new("b")}, {math.NaN(), 2000, math.MaxUint32, nil}, {2, 1500, 6, new("c")}}))
	s := rowtest.Schema(t, "x:double,millis:timestamp,big:long,s:string,later:long")
	reader, err := datafile.Open(bytes.NewReader(file.Bytes()), int64(file.Len()), s)
	must(t, err)
	for where, want := range map[string]bool{
		"x > 100": true, "x < 1": false, "millis = '1970-01-01 00:00:02'": true, "millis > '1970-01-01 00:00:02'": false,
		"big = 4294967295": true, "big < 5": false, "s IS NULL": true, "s = 'c'": true, "s > 'c'": false, "later = 1": false, "later IS NULL": true,
	} {
		f, err := filter.Compile(where, s)
		must(t, err)
		if f.MayMatch(reader.Groups()[0].Range) != want {
			t.Errorf("%s: want %v", where, want)
		}
	}
}
