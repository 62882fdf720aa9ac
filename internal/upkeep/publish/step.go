package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/columnmapping"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// errGap means that the log cannot be followed commit by commit.
var errGap = errors.New("a version cannot be published by itself")

// delta is what matters of a Delta table at one version, beside its files.
type delta struct {
	version int64
	*shape
	fences
}

type shape struct {
	columns    *schema.Schema
	partitions []string
	mapping    datafile.Mapping
	// layout is nil until the shape is the Iceberg table's.
	layout *iceberg.Layout
}

// fences are the txns that a vacuum and a purge move before they delete.
type fences struct{ vacuum, purge int64 }

func deltaOf(s *table.Snapshot) delta {
	return delta{
		s.Version, &shape{columns: s.Schema, partitions: s.PartitionColumns, mapping: s.Mapping.Mode},
		fences{s.Apps.Of(table.VacuumApp), s.Apps.Of(table.PurgeApp)},
	}
}

// after returns the shape that some metadata gives the table: s itself if that is the same.
func (s *shape) after(m *txn.Metadata) (*shape, error) {
	columns, err := schema.Parse([]byte(m.SchemaString))
	if err != nil {
		return nil, fmt.Errorf("%w: its schema: %w", errGap, err)
	}
	mapping := columnmapping.Of(m.Configuration, columns)
	if !mapping.IsOn() {
		columns = columnmapping.Strip(columns)
	}
	if columns.Equal(s.columns) && slices.Equal(m.PartitionColumns, s.partitions) && mapping.Mode == s.mapping {
		return s, nil
	}
	return &shape{columns: columns, partitions: m.PartitionColumns, mapping: mapping.Mode}, nil
}

// step leads from one version to a later one.
type step struct {
	to delta
	// files has each data file that may have changed, by its URI, with nil for one that is not in the table now.
	files map[string]*txn.File
	kind  stepKind
	// timestamp is that of its commit, in milliseconds, or 0 if that is not known.
	timestamp int64
}

type stepKind int

const (
	// changesRows is a commit whose added files hold only new rows, if it removes nothing.
	changesRows stepKind = iota
	rearranges
	restores
	// leaps is not one commit. Its files are all those of the table, and all that have left.
	leaps
)

// uri returns the one by which Iceberg knows a file of the log.
func (p *Publisher) uri(path string) (string, error) {
	name, err := p.Table.ObjectName(path)
	if err != nil {
		return "", fault.Permanent(fmt.Errorf("data file %q: %w", path, err))
	}
	return p.Files.URI(name), nil
}

// stepAfter reads the commit that follows a version, whose files are those of tree.
func (p *Publisher) stepAfter(ctx context.Context, from delta, tree *iceberg.Tree) (step, error) {
	s := step{to: from, files: map[string]*txn.File{}, kind: rearranges}
	s.to.version++
	actions, err := txn.ReadCommit(ctx, p.Files.Store, s.to.version)
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%w: the log no longer has version %d", errGap, s.to.version)
	}
	var isRestore bool
	for i := 0; i < len(actions) && err == nil; i++ {
		switch a := actions[i]; {
		case a.Add != nil:
			err = s.note(p, a.Add.Path, a.Add.DataChange, func(uri string) { s.files[uri] = txn.Pack(a.Add) })
		case a.Remove != nil:
			err = s.note(p, a.Remove.Path, a.Remove.DataChange, func(uri string) {
				if s.files[uri] == nil && tree.Hides(uri, a.Remove.DeletionVector.ID()) {
					s.files[uri] = nil
				}
			})
		case a.Metadata != nil:
			s.to.shape, err = from.after(a.Metadata)
		case a.CommitInfo != nil:
			s.timestamp, isRestore = a.CommitInfo.Timestamp, a.CommitInfo.Operation == "RESTORE"
		case a.Txn != nil && a.Txn.AppID == table.VacuumApp:
			s.to.vacuum = a.Txn.Version
		case a.Txn != nil && a.Txn.AppID == table.PurgeApp:
			s.to.purge = a.Txn.Version
		}
	}
	if isRestore {
		s.kind = restores
	}
	return s, err
}

func (s *step) note(p *Publisher, path string, changesData bool, record func(uri string)) error {
	uri, err := p.uri(path)
	if err != nil {
		return fmt.Errorf("%w: %w", errGap, err)
	}
	if changesData {
		s.kind = changesRows
	}
	record(uri)
	return nil
}

// leap returns the step from the files of tree to a snapshot.
func (p *Publisher) leap(tree *iceberg.Tree, now *table.Snapshot) (step, error) {
	s := step{to: deltaOf(now), files: map[string]*txn.File{}, kind: leaps}
	for uri := range tree.Paths() {
		s.files[uri] = nil
	}
	for _, f := range now.Files() {
		uri, err := p.uri(f.Path)
		if err != nil {
			return s, err
		}
		s.files[uri] = f.File
	}
	return s, nil
}

// changes returns, sorted, the URIs of the files that tree does not have as the step leaves them.
func (s step) changes(tree *iceberg.Tree) (uris []string) {
	for uri, add := range s.files {
		if has := tree.Has(uri); has != (add != nil) || has && !tree.Hides(uri, add.DeletionVector.ID()) {
			uris = append(uris, uri)
		}
	}
	slices.Sort(uris)
	return uris
}

// operation tells incremental readers whether the step's added files hold new rows, and nothing else happened.
func (s step) operation(tree *iceberg.Tree, changes []string) iceberg.Operation {
	isNew := func(uri string) bool { return !tree.Has(uri) }
	isNotPlain := func(uri string) bool { return tree.Has(uri) || s.files[uri].DeletionVector != nil }
	switch {
	case len(changes) == 0:
		return iceberg.Append
	case s.kind == rearranges:
		return iceberg.Replace
	case s.kind != restores && !slices.ContainsFunc(changes, isNotPlain):
		return iceberg.Append
	case s.kind == changesRows && !slices.ContainsFunc(changes, isNew):
		return iceberg.Delete
	default:
		return iceberg.Overwrite
	}
}

// mayHaveLostFiles reports whether a vacuum or a purge since the step may have taken one of the files that it adds.
func (s step) mayHaveLostFiles(now *table.Snapshot) bool {
	moved := deltaOf(now).fences
	// A vacuum takes only what was removed a whole retention before its time, and no file is removed before it is added.
	isOld := s.timestamp <= moved.vacuum+(table.OrphanAge-now.FileRetention).Milliseconds()
	if moved.purge == s.to.purge && (moved.vacuum == s.to.vacuum || !isOld) {
		return false
	}
	live := map[string]bool{}
	for _, f := range now.Files() {
		live[f.Path] = true
	}
	for _, add := range s.files {
		if add != nil && !live[add.Path] {
			return true
		}
	}
	return false
}
