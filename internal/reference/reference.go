// Package reference gives tests what qbeast-spark computed, from testdata/reference.
package reference

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// Tables are the names of the tables that qbeast-spark wrote.
var Tables = []string{
	"checkpoint_optimize", "converted", "converted_appended", "histogram", "linear_hash", "quantiles", "release_0_7_1", "staging",
}

func path(parts ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../testdata/reference", filepath.Join(parts...))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func read[T any](tb testing.TB, path string) (value T) {
	tb.Helper()
	text, err := os.ReadFile(path)
	must(tb, err)
	must(tb, json.Unmarshal(text, &value))
	return value
}

// Vectors reads weights, cubes, fractions or transforms.
func Vectors[T any](tb testing.TB, name string) T {
	tb.Helper()
	return read[T](tb, path("vectors", name+".json"))
}

// Expected is what qbeast-spark says of one of its tables.
type Expected struct {
	Version, RowCount, FileCount, LastRevisionID int64
	// IndexMetrics is the text of getIndexMetrics, for each revision that has files.
	IndexMetrics map[int64]string
}

// Table returns the directory of a copy of a table.
func Table(tb testing.TB, name string) (dir string, expected Expected) {
	tb.Helper()
	dir = tb.TempDir()
	must(tb, os.CopyFS(dir, os.DirFS(path("tables", name))))
	return dir, read[Expected](tb, path("tables", name, "expected.json"))
}

// Float is a number as the vectors write it, in a string.
type Float float64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Float) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 64)
	*f = Float(v)
	return err
}

var deltaTypes = map[string]string{"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long"}

// Column returns one value of the vectors, which is nil for null, as a column of a Spark SQL type.
func Column(tb testing.TB, sparkType string, value *string) *column.Column {
	tb.Helper()
	s := rowtest.Schema(tb, "c:"+cmp.Or(deltaTypes[sparkType], sparkType))
	if value == nil {
		return rowtest.Batch(tb, s, `{"c":null}`).Columns[0]
	}
	c := column.New(s.Leaves[0])
	switch sparkType {
	case "float", "double":
		f, err := strconv.ParseFloat(*value, map[string]int{"float": 32, "double": 64}[sparkType])
		must(tb, err)
		c.AppendWord(column.FloatWord(f), 0)
	case "date", "timestamp":
		n, err := strconv.ParseInt(*value, 10, 64)
		must(tb, err)
		c.AppendWord(n, 0)
	case "string":
		c.AppendBytes([]byte(*value), 0)
	case "binary":
		data, err := hex.DecodeString(*value)
		must(tb, err)
		c.AppendBytes(data, 0)
	default:
		return rowtest.Batch(tb, s, `{"c":`+*value+"}").Columns[0]
	}
	return c
}
