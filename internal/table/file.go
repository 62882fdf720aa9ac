package table

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// File is a data file of the table. It is immutable.
type File struct {
	*txn.Add
	qbeast.Placement
	// Rows is 0 if the file's writer recorded no count.
	Rows int64
}

// newFile takes a file whose tags cannot be read as staged, so that indexing mends it.
func newFile(add *txn.Add) *File {
	f := &File{Add: add}
	if placement, err := qbeast.ParseTags(add.Tags); err == nil {
		f.Placement = placement
	}
	for _, b := range f.Blocks {
		f.Rows += b.Rows
	}
	var stats struct{ NumRecords int64 }
	if f.Rows == 0 && json.Unmarshal([]byte(add.Stats), &stats) == nil {
		f.Rows = stats.NumRecords
	}
	return f
}

// IsIndexed reports whether the file has left the staging area.
func (f *File) IsIndexed() bool { return f.Revision != qbeast.Staging }

// Packing names the files that were indexed together with this one. It is "" for another program's file.
func (f *File) Packing() string { return f.Tags[packingTag] }

// ClaimsSoundAlone reports whether the file's writer promises that it needs no other file's cuts.
func (f *File) ClaimsSoundAlone() bool { return f.Packing() != "" }

// Ranges reads what the file's statistics say of a filter's columns. Spark and we put NaN in a
// maximum, but delta-rs leaves it out, so that of a file which neither is known to have written is open.
func (f *File) Ranges(where *filter.Filter) stats.Ranges {
	stated := where.Ranges(f.Stats)
	if f.IsIndexed() || strings.HasPrefix(f.Path, stagedPrefix) {
		return stated
	}
	return func(n *schema.Node) stats.Range {
		r := stated(n)
		if n.Type.IsFloating() {
			r.Max = scalar.Highest
		}
		return r
	}
}

// Bytes is the file's size.
func (f *File) Bytes() int64 { return f.Size }

// Written is when the file was written.
func (f *File) Written() time.Time { return time.UnixMilli(f.ModificationTime) }

// ByAge orders files from the oldest to the newest.
func ByAge(a, b *File) int {
	return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
}

// Totals count files.
type Totals struct {
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// TotalsOf counts files.
func TotalsOf(files ...*File) (all Totals) {
	for _, f := range files {
		all = all.Plus(Totals{1, f.Rows, f.Size})
	}
	return all
}

// Plus returns the sum of both.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Files + u.Files, t.Rows + u.Rows, t.Bytes + u.Bytes}
}
