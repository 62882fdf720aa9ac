// Package history reads a table's past: its commits, and the table as it was at one of them.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sort"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// parallelReads is how many commits are fetched at a time.
const parallelReads = 32

// Commit is what one version of a table did.
type Commit struct {
	Version int64 `json:"version"`
	// Time is by the clock of its writer, or zero if that did not say.
	Time       time.Time         `json:"timestamp,omitzero"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"operationParameters,omitempty"`
	Metrics    map[string]string `json:"operationMetrics,omitempty"`
	Engine     string            `json:"engineInfo,omitempty"`

	Added   int `json:"addedFiles"`
	Removed int `json:"removedFiles"`
	// ChangesRows is false if it only moves rows between files, or touches none.
	ChangesRows bool `json:"dataChange"`
	// Txns are the versions that it gives to applications.
	Txns txn.AppVersions `json:"-"`
}

func read(ctx context.Context, s store.Store, version int64) (Commit, error) {
	actions, err := txn.ReadCommit(ctx, s, version)
	c := Commit{Version: version, Txns: txn.AppVersions{}}
	for _, a := range actions {
		switch info := a.CommitInfo; {
		case info != nil:
			c.Operation, c.Parameters, c.Metrics, c.Engine = info.Operation, info.OperationParameters, info.OperationMetrics, info.EngineInfo
			if millis := cmp.Or(info.InCommitTimestamp, info.Timestamp); millis > 0 {
				c.Time = time.UnixMilli(millis).UTC()
			}
		case a.Add != nil:
			c.Added, c.ChangesRows = c.Added+1, c.ChangesRows || a.Add.DataChange
		case a.Remove != nil:
			c.Removed, c.ChangesRows = c.Removed+1, c.ChangesRows || a.Remove.DataChange
		case a.Txn != nil:
			c.Txns[a.Txn.AppID] = a.Txn.Version
		}
	}
	return c, err
}

// Backward yields the commits from newest down to oldest, or as far as the log still has them.
func Backward(ctx context.Context, s store.Store, newest, oldest int64) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		for first := newest; first >= max(oldest, 0); first -= parallelReads {
			commits, errs := make([]Commit, min(first+1-max(oldest, 0), parallelReads)), [parallelReads]error{}
			var reading sync.WaitGroup
			for i := range commits {
				reading.Go(func() { commits[i], errs[i] = read(ctx, s, first-int64(i)) })
			}
			reading.Wait()
			for i, c := range commits {
				if errors.Is(errs[i], fs.ErrNotExist) || !yield(c, errs[i]) || errs[i] != nil {
					return
				}
			}
		}
	}
}

// VersionAt returns the newest version, up to the given one, that had been committed at a time.
func VersionAt(ctx context.Context, s store.Store, newest int64, at time.Time) (int64, error) {
	var failure error
	// What has been cleaned up is older than all that is left.
	version := int64(sort.Search(int(newest)+1, func(version int) bool {
		c, err := read(ctx, s, int64(version))
		if err == nil && c.Time.IsZero() {
			err = fmt.Errorf("version %d of the table does not say when it was made; choose one with --version", version)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
		return c.Time.After(at)
	})) - 1
	if failure != nil {
		return 0, failure
	}
	if _, err := read(ctx, s, version); version < 0 || errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("the table has no version from %s or before; 'qbeast-ingest history' lists those that it has", at.UTC().Format(time.RFC3339))
	}
	return version, nil
}
