package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrCleanedUp means that a version is older than all that the log still has.
var ErrCleanedUp = errors.New("has been cleaned up from the log")

// Open returns t as it was at a version, for reading.
func Open(ctx context.Context, t *table.Table, version int64) (*table.Table, error) {
	if newest := t.Snapshot().Version; version < 0 || version > newest {
		return nil, fault.Usagef("the table has no version %d; its newest is %d", version, newest)
	}
	past := truncated{t.Store(), fmt.Sprintf("%020d", version+1)}
	old, err := table.OpenDelta(ctx, past, table.Options{ReadOnly: true, Logger: t.Logger()})
	if err == nil && old.Snapshot().Version == version {
		return old, nil
	}
	if _, first := txn.ReadCommit(ctx, past, 0); err == nil || errors.Is(first, fs.ErrNotExist) {
		return nil, fmt.Errorf("version %d %w; delta.logRetentionDuration says how long versions are kept", version, ErrCleanedUp)
	}
	return nil, err
}

const logDir = "_delta_log"

// truncated is a table's store with its log cut off.
type truncated struct {
	store.Store
	// end starts the names of the first version that is hidden. The hint at the last checkpoint sorts after it too.
	end string
}

func (t truncated) hides(dir, name string) bool {
	return dir == logDir && name >= t.end
}

func (t truncated) Get(ctx context.Context, name string) ([]byte, error) {
	if t.hides(path.Dir(name), path.Base(name)) {
		return nil, fs.ErrNotExist
	}
	return t.Store.Get(ctx, name)
}

func (t truncated) List(ctx context.Context, dir, after string) ([]fs.FileInfo, error) {
	objects, err := t.Store.List(ctx, dir, after)
	return slices.DeleteFunc(objects, func(o fs.FileInfo) bool { return t.hides(dir, o.Name()) }), err
}
