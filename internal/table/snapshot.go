package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/columnmapping"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Snapshot is a table at one version. It is immutable.
type Snapshot struct {
	// Version is -1, and Schema nil, before the first commit.
	Version int64
	Schema  *schema.Schema
	Index   *qbeast.Index
	Apps    txn.AppVersions
	// PartitionColumns is empty in a table without partitions.
	PartitionColumns []string
	Mapping          columnmapping.Mapping
	// Key is the one in [KeyProperty].
	Key keyed.Key

	Staged, Indexed Totals
	// DeadRows counts those that the files still hold, and that deletion vectors hide.
	DeadRows int64
	// NoTimestampNTZ is set if the table's protocol rules out a timestamp_ntz column.
	NoTimestampNTZ bool
	// FileRetention is how long a removed file must stay readable, and LogRetention how long a version must.
	FileRetention, LogRetention time.Duration

	metadata    *txn.Metadata
	constraints constraint.Set
	// staged and indexed are in the order of [ByAge]. A later snapshot shares a list that has not changed.
	staged, indexed []*File
	// listMemory is the bytes that those files take.
	listMemory int64
	pending    pending
	outdated   chan struct{}
}

// Exists reports whether the table has had a commit.
func (s *Snapshot) Exists() bool { return s.Version >= 0 }

// ID tells the table, which must exist, from one that is made in its place later.
func (s *Snapshot) ID() string { return s.metadata.ID }

// IsOurs reports whether this program created the table.
func (s *Snapshot) IsOurs() bool { return s.Property(creatorProperty) != "" }

// Outdated is closed once a later snapshot has been read.
func (s *Snapshot) Outdated() <-chan struct{} { return s.outdated }

// Property returns a table property, or "".
func (s *Snapshot) Property(key string) string {
	if s.metadata == nil {
		return ""
	}
	return s.metadata.Configuration[key]
}

// Properties returns a copy of the table's properties, with those that the user has asked for.
func (s *Snapshot) Properties() map[string]string {
	properties := map[string]string{}
	if s.metadata != nil {
		maps.Copy(properties, s.metadata.Configuration)
	}
	maps.Copy(properties, s.pending.properties)
	return properties
}

// Totals counts all the files.
func (s *Snapshot) Totals() Totals { return s.Staged.Plus(s.Indexed) }

// Files returns a new list of all the files, oldest first.
func (s *Snapshot) Files() []*File {
	files := slices.Concat(s.indexed, s.staged)
	slices.SortFunc(files, ByAge)
	return files
}

// StagedFiles returns a new list of the files in the staging area, oldest first.
func (s *Snapshot) StagedFiles() []*File { return slices.Clone(s.staged) }

// OldestStaged is when the oldest staged file was written, or zero.
func (s *Snapshot) OldestStaged() time.Time {
	if len(s.staged) == 0 {
		return time.Time{}
	}
	return s.staged[0].Written()
}

// Has reports whether a file of some snapshot is in this one, and has had no rows deleted since.
func (s *Snapshot) Has(f *File) bool {
	current := s.find(f)
	return current != nil && current.DeletionVector.ID() == f.DeletionVector.ID()
}

// Current returns a file of some snapshot as this one has it, or nil if a rewrite of it can no longer be committed.
// In a keyed table it may have more deleted rows, since their keys tell where the rewrite has put them.
func (s *Snapshot) Current(f *File) *File {
	if !s.Key.IsSet() && !s.Has(f) {
		return nil
	}
	return s.find(f)
}

func (s *Snapshot) find(f *File) *File {
	for _, files := range [][]*File{s.staged, s.indexed} {
		if i, found := slices.BinarySearchFunc(files, f, ByAge); found {
			return files[i]
		}
	}
	return nil
}

// HasFilesOf reports whether no commit has added, removed or changed a file since an older snapshot.
func (s *Snapshot) HasFilesOf(old *Snapshot) bool {
	return slices.Equal(s.staged, old.staged) && slices.Equal(s.indexed, old.indexed)
}

// CheckHas fails with [txn.ErrConflict] unless all the files are in the table.
func (s *Snapshot) CheckHas(files []*File) error { return checkEach(files, s.Has) }

// CheckCurrent fails with [txn.ErrConflict] unless [Snapshot.Current] finds all the files.
func (s *Snapshot) CheckCurrent(files []*File) error {
	return checkEach(files, func(f *File) bool { return s.Current(f) != nil })
}

func checkEach(files []*File, isThere func(*File) bool) error {
	for _, f := range files {
		if !isThere(f) {
			return fmt.Errorf("%w: %q was removed, or some of its rows were", txn.ErrConflict, f.Path)
		}
	}
	return nil
}

// CheckMutable refuses a table that promises its readers more than a rewrite of rows can keep.
func (s *Snapshot) CheckMutable() error {
	for _, promise := range []struct{ property, what string }{
		{"delta.appendOnly", "is append-only"},
		{"delta.enableChangeDataFeed", "has a change feed, which qbeast-ingest does not write"},
	} {
		if strings.EqualFold(s.Property(promise.property), "true") {
			return fmt.Errorf("the table %s, so its rows cannot be deleted or altered; set %s to false first", promise.what, promise.property)
		}
	}
	return nil
}

// HasMetadataOf reports whether no commit has changed the schema or the properties since an older snapshot.
func (s *Snapshot) HasMetadataOf(old *Snapshot) bool { return s.metadata == old.metadata }

// TakesRowsAs reports whether the table has the same schema and constraints as in an earlier snapshot.
func (s *Snapshot) TakesRowsAs(old *Snapshot) bool {
	if !s.Exists() || !old.Exists() {
		return s.Exists() == old.Exists()
	}
	return s.metadata.SchemaString == old.metadata.SchemaString && slices.Equal(s.constraints, old.constraints)
}

// IsRebuiltSince reports whether all the revisions of an older snapshot have been replaced.
func (s *Snapshot) IsRebuiltSince(old *Snapshot) bool {
	before, now := old.Index.Revisions[qbeast.Staging], s.Index.Revisions[qbeast.Staging]
	return before != nil && (now == nil || now.CreatedMillis != before.CreatedMillis || !slices.Equal(now.Transformers, before.Transformers))
}

// withMetadataOf returns a snapshot that has everything from the log but the files, which are still those of s.
func (s *Snapshot) withMetadataOf(log *txn.Snapshot) (*Snapshot, error) {
	next := *s
	next.Version, next.Apps, next.metadata = log.Version, log.AppVersions(), log.Metadata
	next.NoTimestampNTZ, next.FileRetention, next.LogRetention = !log.AllowsTimestampNTZ(), log.FileRetention(), log.LogRetention()
	if next.metadata == s.metadata {
		return &next, nil
	}
	next.Schema, next.Index, next.PartitionColumns, next.Mapping = nil, &qbeast.Index{}, nil, columnmapping.Mapping{}
	next.constraints, next.Key = nil, keyed.Key{}
	if next.metadata == nil {
		return &next, nil
	}
	var err error
	next.Schema, err = schema.Parse([]byte(next.metadata.SchemaString))
	if err != nil {
		return nil, fault.Permanent(fmt.Errorf("the table's schema: %w", err))
	}
	next.PartitionColumns, next.Mapping = next.metadata.PartitionColumns, columnmapping.Of(next.metadata.Configuration, next.Schema)
	if !next.Mapping.IsOn() { // A schema that was copied from another table may have physical names, which then mean nothing.
		next.Schema = columnmapping.Strip(next.Schema)
	}
	if s.Schema != nil && s.Schema.Equal(next.Schema) {
		next.Schema = s.Schema // Buffers and decoders are kept for as long as this pointer is.
	}
	next.constraints = constraint.Of(next.Schema, next.metadata.Configuration, next.PartitionColumns)
	if next.Key, err = parseKey(next.Property(KeyProperty)); err != nil {
		return nil, err
	}
	next.Index, err = qbeast.Load(next.metadata.Configuration)
	return &next, fault.Permanent(err)
}

// replaceFiles is for a snapshot that is not published yet.
func (s *Snapshot) replaceFiles(removed, added []*File) {
	isRemoved := make(map[*File]bool, len(removed))
	for _, f := range removed {
		isRemoved[f] = true
		s.DeadRows -= f.Deleted()
		s.listMemory -= f.listMemory()
	}
	for _, f := range added {
		s.DeadRows += f.Deleted()
		s.listMemory += f.listMemory()
	}
	update := func(files *[]*File, totals *Totals, indexed bool) {
		belongs := func(f *File) bool { return f.IsIndexed() == indexed }
		if !slices.ContainsFunc(removed, belongs) && !slices.ContainsFunc(added, belongs) {
			return
		}
		*files = slices.DeleteFunc(slices.Concat(*files, added), func(f *File) bool { return isRemoved[f] || !belongs(f) })
		slices.SortFunc(*files, ByAge)
		*totals = TotalsOf(*files...)
	}
	update(&s.staged, &s.Staged, false)
	update(&s.indexed, &s.Indexed, true)
}
