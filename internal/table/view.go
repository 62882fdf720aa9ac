package table

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// State sums up a table at one version. It is immutable.
type State struct {
	// Version is -1, and Schema nil, before the first commit.
	Version int64
	Schema  *schema.Schema
	Index   *qbeast.Index
	Apps    txn.AppVersions

	Staged, Indexed Totals
	// OldestStaged is when the oldest staged file was written, or zero.
	OldestStaged time.Time
	// NoTimestampNTZ is set if the table's protocol rules out a timestamp_ntz column.
	NoTimestampNTZ bool

	metadata *txn.Metadata
	outdated chan struct{}
}

// Exists reports whether the table has had a commit.
func (s *State) Exists() bool { return s.Version >= 0 }

// Property returns a table property, or "".
func (s *State) Property(key string) string {
	if s.metadata == nil {
		return ""
	}
	return s.metadata.Configuration[key]
}

// Outdated is closed once a later state has been read.
func (s *State) Outdated() <-chan struct{} { return s.outdated }

// Totals count files.
type Totals struct {
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

func (t *Totals) count(f *File, sign int64) {
	t.Files += sign
	t.Rows += sign * f.Rows
	t.Bytes += sign * f.Size
}

func totalsOf(files []*File) (all Totals) {
	for _, f := range files {
		all.count(f, 1)
	}
	return all
}

func (t Totals) plus(u Totals) Totals {
	return Totals{t.Files + u.Files, t.Rows + u.Rows, t.Bytes + u.Bytes}
}

// File is a data file of the table. It is immutable.
type File struct {
	*txn.Add
	qbeast.Placement
	// Rows is 0 if the file's writer recorded no count.
	Rows int64
}

func (f *File) isIndexed() bool { return f.Revision != qbeast.Staging }

// Ranges reads what the file's statistics say of a filter's columns. Spark and we put NaN in a
// maximum, but delta-rs leaves it out, so that of a file which neither is known to have written is open.
func (f *File) Ranges(where *filter.Filter) stats.Ranges {
	stated := where.Ranges(f.Stats)
	if f.isIndexed() || strings.HasPrefix(f.Path, stagedPrefix) {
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

// view is the log's snapshot read as a Qbeast table. A commit costs it only the files that it changed.
type view struct {
	metadata *txn.Metadata
	schema   *schema.Schema
	index    *qbeast.Index

	files, staged map[string]*File
	// trees has a tree for each revision that a writer has asked for.
	trees                       map[int64]*qbeast.Tree
	stagedTotals, indexedTotals Totals
}

func newView() view {
	return view{index: &qbeast.Index{}, files: map[string]*File{}, staged: map[string]*File{}, trees: map[int64]*qbeast.Tree{}}
}

func (v *view) update(log *txn.Log) error {
	if snapshot := log.Snapshot(); snapshot.Metadata != v.metadata {
		if err := snapshot.Supported(); err != nil {
			return err
		}
		if err := v.readMetadata(snapshot.Metadata); err != nil {
			return err
		}
	}
	for path, add := range log.Changes() {
		if old := v.files[path]; old != nil {
			v.remove(path, old)
		}
		if add != nil {
			v.add(path, newFile(add))
		}
	}
	return nil
}

func (v *view) readMetadata(m *txn.Metadata) (err error) {
	next := view{index: &qbeast.Index{}}
	if m != nil {
		if next.schema, err = schema.Parse([]byte(m.SchemaString)); err != nil {
			return fmt.Errorf("the table's schema: %w", err)
		}
		if next.index, err = qbeast.Load(m.Configuration); err != nil {
			return err
		}
	}
	if next.schema == nil || v.schema == nil || !v.schema.Equal(next.schema) {
		v.schema = next.schema // Buffers and decoders are kept for as long as this pointer is.
	}
	v.metadata, v.index = m, next.index
	clear(v.trees)
	return nil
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

func (v *view) add(path string, f *File) {
	v.files[path] = f
	if f.Revision == qbeast.Staging {
		v.staged[path] = f
		v.stagedTotals.count(f, 1)
		return
	}
	v.indexedTotals.count(f, 1)
	if tree := v.trees[f.Revision]; tree != nil {
		tree.Add(f.Blocks)
	}
}

func (v *view) remove(path string, f *File) {
	delete(v.files, path)
	if f.Revision == qbeast.Staging {
		delete(v.staged, path)
		v.stagedTotals.count(f, -1)
		return
	}
	v.indexedTotals.count(f, -1)
	if tree := v.trees[f.Revision]; tree != nil {
		tree.Remove(f.Blocks)
	}
}

// checkHas fails with [txn.ErrConflict] unless all files are in the table.
func (v *view) checkHas(files []*File) error {
	for _, f := range files {
		if v.files[txn.DecodePath(f.Path)] == nil {
			return fmt.Errorf("%w: %q was removed", txn.ErrConflict, f.Path)
		}
	}
	return nil
}

// tree returns a copy of a revision's tree, or nil for the staging area.
func (v *view) tree(revision int64) *qbeast.Tree {
	if revision == qbeast.Staging {
		return nil
	}
	if v.trees[revision] == nil {
		tree := qbeast.NewTree(len(v.index.Revisions[revision].Transformers))
		for _, f := range v.files {
			if f.Revision == revision {
				tree.Add(f.Blocks)
			}
		}
		v.trees[revision] = tree
	}
	return v.trees[revision].Clone()
}

func (v *view) state(snapshot *txn.Snapshot) *State {
	s := &State{
		Version: snapshot.Version, Schema: v.schema, Index: v.index, Apps: snapshot.AppVersions(), NoTimestampNTZ: !snapshot.AllowsTimestampNTZ(),
		Staged: v.stagedTotals, Indexed: v.indexedTotals, metadata: v.metadata, outdated: make(chan struct{}),
	}
	for _, f := range v.staged {
		if s.OldestStaged.IsZero() || f.Written().Before(s.OldestStaged) {
			s.OldestStaged = f.Written()
		}
	}
	return s
}
