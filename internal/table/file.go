package table

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// File is a data file of the table. It is immutable. A table may have very
// many, so a file's statistics and blocks stay packed until they are asked for.
type File struct {
	*txn.File
	Revision int64
	// Rows leaves out those that are deleted. It is 0 if the file's writer recorded no count.
	Rows int64
}

// newFile takes a file whose tags cannot be read as staged, so that indexing mends it.
func newFile(packed *txn.File) *File {
	f := &File{File: packed}
	if placement, err := qbeast.ParseTags(f.Tag); err == nil {
		f.Revision = placement.Revision
		for _, b := range placement.Blocks {
			f.Rows += b.Rows
		}
	}
	if f.Rows == 0 {
		var stats struct{ NumRecords int64 }
		if json.Unmarshal([]byte(f.Stats()), &stats) == nil {
			f.Rows = stats.NumRecords
		}
	}
	f.Rows = max(f.Rows-f.Deleted(), 0)
	return f
}

// Placement parses the file's place in the index.
func (f *File) Placement() qbeast.Placement {
	if !f.IsIndexed() {
		return qbeast.Placement{}
	}
	placement, _ := qbeast.ParseTags(f.Tag) // Otherwise the file would count as staged.
	return placement
}

// Blocks parses those of an indexed file.
func (f *File) Blocks() []qbeast.Block { return f.Placement().Blocks }

// Deleted counts the rows that the file still holds, but that its deletion vector takes out of the table.
func (f *File) Deleted() int64 {
	if f.DeletionVector == nil {
		return 0
	}
	return f.DeletionVector.Cardinality
}

// WithVector returns the file with another deletion vector. stored is the number of its rows, deleted ones too.
// A change adds the result to its draft, and removes f.
func (f *File) WithVector(v *txn.DeletionVector, stored int64) *File {
	stats := map[string]json.RawMessage{}
	if json.Unmarshal([]byte(f.Stats()), &stats) != nil || stats == nil {
		stats = map[string]json.RawMessage{}
	}
	stats["numRecords"], stats["tightBounds"] = strconv.AppendInt(nil, stored, 10), json.RawMessage("false")
	text, _ := json.Marshal(stats) // Each part is valid JSON.
	add := f.Add()
	add.DeletionVector, add.Stats = v, string(text)
	return &File{File: txn.Pack(add), Revision: f.Revision, Rows: stored - v.Cardinality}
}

// WithDeleted returns the file as it is stored, for reading the rows that its deletion vector hides too.
func (f *File) WithDeleted() *File {
	stored := *f.File
	stored.DeletionVector = nil
	return &File{File: &stored, Revision: f.Revision}
}

// Partition has the file's partition values.
func (f *File) Partition() partition.Values { return partition.Values(f.PartitionValues) }

// IsIndexed reports whether the file has left the staging area.
func (f *File) IsIndexed() bool { return f.Revision != qbeast.Staging }

// Packing names the files that were indexed together with this one. It is "" for another program's file.
func (f *File) Packing() string {
	packing, _ := f.Tag(packingTag)
	return packing
}

// ClaimsSoundAlone reports whether the file's writer promises that it needs no other file's cuts.
func (f *File) ClaimsSoundAlone() bool { return f.Packing() != "" }

// Ranges reads what the file's partition values and statistics say of a filter's columns. Spark and we put
// NaN in a maximum, but delta-rs leaves it out, so that of a file which neither is known to have written is open.
func (f *File) Ranges(where *filter.Filter) stats.Ranges {
	stated := where.Ranges(f.Stats())
	hasNaNLast := f.IsIndexed() || strings.HasPrefix(path.Base(f.Path), stagedPrefix)
	if hasNaNLast && len(f.PartitionValues) == 0 {
		return stated
	}
	return func(n *schema.Node) stats.Range {
		if value, err := f.Partition().Column(n); err != nil { // Reading the file reports it.
			return stats.Unknown
		} else if value != nil {
			return stats.Only(value)
		}
		r := stated(n)
		if n.Type.IsFloating() && !hasNaNLast {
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

// SortByPartition puts the files of each partition together, and keeps their order within it.
func SortByPartition(files []*File) {
	keys := make(map[*File]string, len(files))
	for _, f := range files {
		keys[f] = f.Partition().Key()
	}
	slices.SortStableFunc(files, func(a, b *File) int { return cmp.Compare(keys[a], keys[b]) })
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
