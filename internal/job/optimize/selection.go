package optimize

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Selection says which files to rewrite.
type Selection struct {
	// Revision is nil for the newest.
	Revision *int64
	All      bool
	Paths    []string
	// Files from MinSize on are left alone, and those over MaxSize are split. Either may be 0.
	MinSize, MaxSize int64
}

// Of returns the chosen files of t, oldest first.
func (s Selection) Of(t *table.Table) ([]*table.File, error) {
	files, index := t.Snapshot().Files(), t.Snapshot().Index
	switch {
	case len(s.Paths) > 0:
		return s.named(files, t.Location())
	case s.All:
		return s.worthRewriting(files), nil
	case s.Revision == nil:
		s.Revision = &index.Newest
	case *s.Revision != 0 && index.Revisions[*s.Revision] == nil:
		return nil, fault.Usagef("the table has no revision %d; it has %d", *s.Revision, slices.Sorted(maps.Keys(index.Revisions)))
	}
	return s.worthRewriting(slices.DeleteFunc(files, func(f *table.File) bool { return f.Revision != *s.Revision })), nil
}

// worthRewriting keeps the files that are too large or have deleted rows, and those of the small ones that would gain by it.
func (s Selection) worthRewriting(files []*table.File) []*table.File {
	chosen := map[*table.File]bool{}
	for _, f := range unsettled(slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return s.MinSize > 0 && f.Size >= s.MinSize })) {
		chosen[f] = true
	}
	return slices.DeleteFunc(files, func(f *table.File) bool {
		tooLarge := s.MaxSize > 0 && f.Size > s.MaxSize && f.Rows != 1
		return !tooLarge && !chosen[f] && f.Deleted() == 0
	})
}

// unsettled leaves out the files of each revision and partition of which they
// were all packed together: rewriting them again would gain nothing.
func unsettled(files []*table.File) []*table.File {
	type group struct {
		revision  int64
		partition string
	}
	groupOf := func(f *table.File) group { return group{f.Revision, f.Partition().Key()} }
	packings, mixed := map[group]string{}, map[group]bool{}
	for _, f := range files {
		g, packing := groupOf(f), f.Packing()
		packings[g] = cmp.Or(packings[g], packing)
		mixed[g] = mixed[g] || packing == "" || packing != packings[g]
	}
	return slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return !mixed[groupOf(f)] })
}

// named takes a path as the log has it, or with the table's location before it.
func (s Selection) named(files []*table.File, location string) (found []*table.File, err error) {
	for _, path := range s.Paths {
		absolute, _ := filepath.Abs(path)
		i := slices.IndexFunc(files, func(f *table.File) bool {
			name := txn.DecodePath(f.Path)
			return f.Path == path || name == strings.TrimPrefix(path, location+"/") || location+"/"+name == absolute
		})
		if i < 0 {
			return nil, fault.Usagef("%q is not a data file of the table as it now stands", path)
		}
		if !slices.Contains(found, files[i]) {
			found = append(found, files[i])
		}
	}
	return found, nil
}
