package txn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"time"
)

// Store holds a table's objects under slash-separated names. It does its own retrying.
type Store interface {
	// Get and ReadAt report a missing object as [fs.ErrNotExist].
	Get(ctx context.Context, name string) ([]byte, error)
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	Put(ctx context.Context, name string, data []byte) error
	// Create writes an object atomically, and only if there is none of that name.
	Create(ctx context.Context, name string, data []byte) error
	// List returns, sorted, the objects in dir whose base names sort after the given one.
	List(ctx context.Context, dir, after string) ([]fs.FileInfo, error)
	Delete(ctx context.Context, name string) error
}

const logDir = "_delta_log"

func versionName(version int64) string { return fmt.Sprintf("%020d", version) }

func commitPath(version int64) string { return logDir + "/" + versionName(version) + ".json" }

// Log is the log of one table. It is not safe for concurrent use, but any
// number of Logs, here or elsewhere, may share a table.
type Log struct {
	store    Store
	snapshot *Snapshot
	// verified is the newest commit that is known to be part of the table's history.
	verified   commitID
	verifiedAt time.Time
	// loadedFrom is the version of the checkpoint that the snapshot began with, or -1.
	loadedFrom int64
	// nextExpiry is the version from which to expire tombstones again.
	nextExpiry int64
}

// Open reads the log. The table need not exist.
func Open(ctx context.Context, store Store) (*Log, error) {
	l := &Log{store: store, snapshot: newSnapshot()}
	return l, l.load(ctx)
}

// Snapshot returns the state that the log has read up to.
func (l *Log) Snapshot() *Snapshot { return l.snapshot }

// Changes yields each file that was added or removed since the last call, by
// decoded path, with nil for one that is not in the table now.
func (l *Log) Changes() iter.Seq2[string, *Add] {
	changes := l.PackedChanges()
	return func(yield func(string, *Add) bool) {
		for path, f := range changes {
			var add *Add
			if f != nil {
				add = f.Add()
			}
			if !yield(path, add) {
				return
			}
		}
	}
}

// PackedChanges is [Log.Changes] for a caller that keeps the files. A call of either counts as the last call of both.
func (l *Log) PackedChanges() iter.Seq2[string, *File] {
	s, changed := l.snapshot, l.snapshot.changed
	s.changed = map[string]struct{}{}
	return func(yield func(string, *File) bool) {
		for path := range changed {
			if !yield(path, s.files[path]) {
				return
			}
		}
	}
}

// Refresh reads the commits that other writers have made.
func (l *Log) Refresh(ctx context.Context) error {
	if l.snapshot.Version < 0 {
		return l.load(ctx)
	}
	if err := l.catchUp(ctx, l.snapshot); err != nil {
		return err
	}
	switch intact, err := l.isIntact(ctx); {
	case err != nil:
		return err
	case !intact:
		return l.load(ctx)
	}
	l.verified = l.snapshot.lastCommit()
	l.expireTombstones(ctx)
	return nil
}

func (l *Log) catchUp(ctx context.Context, s *Snapshot) error {
	for {
		next, err := l.read(ctx, s.Version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		s.applyCommit(next)
	}
}

func (l *Log) read(ctx context.Context, version int64) (commit, error) {
	text, err := l.store.Get(ctx, commitPath(version))
	if err != nil {
		return commit{}, err
	}
	actions, err := decodeActions(text)
	if err != nil {
		return commit{}, fmt.Errorf("%s is damaged: %w", commitPath(version), err)
	}
	return newCommit(actions, text), nil
}

// load builds a new snapshot from the newest checkpoint and the commits after it.
// A clean-up can take those away meanwhile, but only once there is a newer checkpoint.
func (l *Log) load(ctx context.Context) (failure error) {
	for tried := int64(-2); ; {
		start := wallTime()
		found, err := l.find(ctx)
		if err != nil {
			return err
		} else if found.checkpointVersion <= tried {
			return failure
		}
		tried, failure = found.checkpointVersion, l.replay(ctx, found)
		if failure == nil {
			l.verifiedAt = start
			return nil
		}
	}
}

func (l *Log) replay(ctx context.Context, found listing) (err error) {
	s := newSnapshot()
	for _, part := range found.checkpoint {
		if err := s.readCheckpoint(ctx, l.store, part); err != nil {
			return err
		}
	}
	s.Version = found.checkpointVersion
	s.tombstones.tidy(s.files)
	if max(s.Version, found.newest) >= 0 { // A new table is looked for often, and its listing has said all.
		if err := l.catchUp(ctx, s); err != nil {
			return err
		}
	}
	if s.Version >= 0 && s.Version == found.checkpointVersion {
		s.last, err = l.read(ctx, s.Version)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if s.Version < found.newest {
		return fmt.Errorf("the Delta log has a gap: version %d is missing, though %d exists; restore %s", s.Version+1, found.newest, commitPath(s.Version+1))
	}
	if s.Version >= 0 && (s.Metadata == nil || s.protocol == nil) {
		return errors.New("the Delta log is damaged: it has no protocol or no metaData")
	}
	for _, paths := range []iter.Seq[string]{maps.Keys(l.snapshot.files), maps.Keys(l.snapshot.changed)} {
		for path := range paths {
			s.changed[path] = struct{}{}
		}
	}
	*l.snapshot, l.verified, l.loadedFrom = *s, s.lastCommit(), found.checkpointVersion
	l.nextExpiry = s.Version + commitsPerExpiry
	return nil
}
