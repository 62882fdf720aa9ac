package datafile_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// legacyList annotates any group as a LIST.
type legacyList struct{ parquet.Group }

func (legacyList) Type() parquet.Type { return parquet.List(parquet.String()).Type() }

func TestOtherWritersForms(t *testing.T) {
	long := parquet.Int(64)
	pair := parquet.Row{parquet.Int64Value(1).Level(0, 1, 0), parquet.Int64Value(2).Level(1, 1, 0)}
	one := func(v parquet.Value) parquet.Row { return parquet.Row{v.Level(0, 0, 0)} }
	for _, c := range []struct {
		node parquet.Node
		row  parquet.Row
		want string
	}{
		{parquet.Leaf(parquet.Int96Type), one(parquet.Int96Value(deprecated.Int96{1000, 0, 2_440_587})), `"1969-12-31T00:00:00.000001Z"`},
		{parquet.Timestamp(parquet.Millisecond), one(parquet.Int64Value(-1)), `"1969-12-31T23:59:59.999Z"`},
		{parquet.Uint(32), one(parquet.Int32Value(-1)), "4294967295"},
		{parquet.Decimal(2, 5, parquet.FixedLenByteArrayType(3)), one(parquet.FixedLenByteArrayValue([]byte{0xff, 0xff, 0xfe})), "-0.02"},
		{parquet.Repeated(long), pair, "[1,2]"},
		{legacyList{parquet.Group{"element": parquet.Repeated(long)}}, pair, "[1,2]"},
		{legacyList{parquet.Group{"bag": parquet.Repeated(parquet.Group{"array": long})}}, pair, "[1,2]"},
		{legacyList{parquet.Group{"array": parquet.Repeated(parquet.Group{"n": long})}}, pair, `[{"n":1},{"n":2}]`},
		{legacyList{parquet.Group{"v_tuple": parquet.Repeated(parquet.Group{"n": long})}}, pair, `[{"n":1},{"n":2}]`},
	} {
		var file bytes.Buffer
		w := parquet.NewWriter(&file, parquet.NewSchema("", parquet.Group{"v": c.node}))
		_, err := w.WriteRows([]parquet.Row{c.row})
		must(t, err)
		must(t, w.Close())
		batch, err := read(file.Bytes(), nil)
		must(t, err)
		if got := rowtest.JSON(batch); !slices.Equal(got, []string{`{"v":` + c.want + `}`}) {
			t.Errorf("%s: got %s, want %s", w.Schema(), got, c.want)
		}
	}
}

func TestDamagedFilesGiveErrorsOrTheRightCount(t *testing.T) {
	g := generator{newGenerator(2).Rand, 9, 4}
	batch := g.batch(rowtest.Schema(t, "n:long,m:map<string,array<double>>"), 40)
	data := encode(t, batch).Data
	for i := range data {
		if _, err := read(data[:i], nil); err == nil {
			t.Errorf("the first %d bytes read as a file", i)
		}
		for _, bit := range []byte{1, 2, 16} {
			damaged := bytes.Clone(data)
			damaged[i] ^= bit
			if back, err := read(damaged, nil); err == nil && back.Rows() != batch.Rows() {
				t.Errorf("a change to byte %d left %d rows", i, back.Rows())
			}
		}
	}
}

func TestEveryFileOfTheGoldenTables(t *testing.T) {
	for _, name := range reference.GoldenTables(t) {
		t.Run(name, func(t *testing.T) {
			dir := reference.Golden(t, name)
			objects, err := local.New(dir)
			must(t, err)
			log, err := txn.Open(t.Context(), objects)
			if err == nil {
				err = log.Snapshot().Supported()
			}
			if reference.IsRefused(t, name, err) {
				return
			}
			s, err := schema.Parse([]byte(log.Snapshot().Metadata.SchemaString))
			must(t, err)
			for add := range log.Snapshot().Files() {
				data, err := os.ReadFile(filepath.Join(dir, txn.DecodePath(add.Path)))
				must(t, err)
				batch, err := read(data, s)
				must(t, err)
				var stats struct{ NumRecords int }
				if json.Unmarshal([]byte(add.Stats), &stats) == nil && stats.NumRecords != batch.Rows() {
					t.Errorf("%s has %d rows, want %d", add.Path, batch.Rows(), stats.NumRecords)
				}
			}
		})
	}
}
