package datafile

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Stats returns the file's Delta statistics for the given columns, which are
// primitives, arrays or maps with only structs above them. They may be of another schema, with which the file's starts.
//
// If a column has no bounds that every reader would take correctly, the result
// is the row count alone: delta-rs finds no rows in a file that bounds some of
// its columns and not the one filtered on.
func (f *File) Stats(columns []*schema.Node) string {
	rows := `{"numRecords":` + strconv.Itoa(f.Rows)
	lows, highs, nulls := statsTree{}, statsTree{}, statsTree{}
	for _, n := range columns {
		if n.Type.IsRepeated() {
			nulls[n.FirstLeaf] = strconv.Itoa(f.nullCollections(n))
			continue
		}
		b := f.columns[n.FirstLeaf]
		nulls[n.FirstLeaf] = strconv.FormatInt(b.nulls, 10)
		if !b.hasValues || n.Type.Kind == schema.Boolean || n.Type.Kind == schema.Binary {
			continue
		}
		lows[n.FirstLeaf], highs[n.FirstLeaf] = b.json(&n.Type)
		if lows[n.FirstLeaf] == "" || highs[n.FirstLeaf] == "" {
			return rows + "}"
		}
	}
	root := f.batch.Schema.Root
	return rows + `,"minValues":` + lows.json(root) + `,"maxValues":` + highs.json(root) + `,"nullCount":` + nulls.json(root) + "}"
}

func (f *File) nullCollections(n *schema.Node) (count int) {
	c := f.batch.Columns[n.FirstLeaf]
	for _, run := range f.runs {
		for _, row := range run {
			if first, _ := c.Entries(int(row)); c.Def[first] < n.Def {
				count++
			}
		}
	}
	return count
}

// statsTree holds one JSON value for each of some columns, by their first leaves.
type statsTree map[int]string

// json nests the values like the schema, leaving out structs that have none.
func (s statsTree) json(parent *schema.Node) string {
	object := []byte{'{'}
	for _, n := range parent.Children {
		text := s[n.FirstLeaf]
		if n.Type.Kind == schema.Struct {
			text = s.json(n)
		}
		if text == "" || text == "{}" {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(object, jsonString([]byte(n.PhysicalName()))+":"+text...)
	}
	return string(object) + "}"
}

// json returns the bounds as JSON, or "" for one that cannot be written.
func (b bounds) json(t *schema.Type) (low, high string) {
	switch {
	case b.unordered:
		return "", ""
	case t.Kind == schema.String:
		return jsonString(lowerBound(b.min.bytes)), jsonString(upperBound(b.max.bytes))
	case t.IsFloating():
		return jsonFloat(wordFloat(b.min.word)), jsonFloat(wordFloat(b.max.word))
	case t.IsWide():
		return column.DecimalText(column.WideInt(b.min.bytes), t.Scale), column.DecimalText(column.WideInt(b.max.bytes), t.Scale)
	case t.Kind == schema.Date:
		const secondsPerDay = 86_400
		return jsonTime(time.Unix(b.min.word*secondsPerDay, 0), time.DateOnly), jsonTime(time.Unix(b.max.word*secondsPerDay, 0), time.DateOnly)
	case t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ:
		layout := "2006-01-02T15:04:05.000"
		if t.Kind == schema.Timestamp {
			layout += "Z"
		}
		// The layout floors to milliseconds. Not every reader allows for a floored maximum.
		return jsonTime(time.UnixMicro(b.min.word), layout), jsonTime(time.UnixMicro(b.max.word).Add(999*time.Microsecond), layout)
	default:
		return column.DecimalText(big.NewInt(b.min.word), t.Scale), column.DecimalText(big.NewInt(b.max.word), t.Scale)
	}
}

func jsonString(s []byte) string {
	quoted, err := json.Marshal(string(s))
	if err != nil || !utf8.Valid(s) {
		return ""
	}
	return string(quoted)
}

func jsonFloat(f float64) string {
	switch {
	case math.IsInf(f, 1):
		return `"Infinity"`
	case math.IsInf(f, -1):
		return `"-Infinity"`
	case f == 0:
		return strconv.FormatFloat(f, 'f', 1, 64) // Some readers would take "-0" as the integer 0.
	default:
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
}

func jsonTime(t time.Time, layout string) string {
	t = t.UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return ""
	}
	return `"` + t.Format(layout) + `"`
}
