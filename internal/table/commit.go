package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrSchemaChanged means that the rows were decoded for another schema than the table now has.
var ErrSchemaChanged = errors.New("the table's schema has changed")

// errStale means that the files were placed in an index that has changed since.
var errStale = errors.New("the index has changed")

// Kind is what a commit does.
type Kind string

// The kinds of commit.
const (
	// Stage appends rows to the staging area.
	Stage Kind = "stage"
	// Direct appends rows as indexed files.
	Direct Kind = "direct"
	// Index replaces staged files with indexed ones.
	Index Kind = "index"
)

// Commit reports on a commit.
type Commit struct {
	txn.Result
	Kind           Kind
	Added, Removed Totals
	// Writing is the time that the files took, and Committing the time that the log took.
	Writing, Committing time.Duration
	// Err is nil if the commit was made.
	Err error
}

// change is one way to fill a draft. It may be tried more than once.
type change struct {
	kind        Kind
	transaction txn.Transaction
	replaces    []*File
	// write returns its draft even when it fails, if it has made one.
	write func(context.Context) (*draft, error)
}

// apply writes and commits a change, starting again if the index changes under it.
func (t *Table) apply(ctx context.Context, c change) (commit Commit, err error) {
	commit.Kind = c.kind
	for _, f := range c.replaces {
		commit.Removed.count(f, 1)
		c.transaction.Replaces = append(c.transaction.Replaces, f.Add)
	}
	for err = errStale; errors.Is(err, errStale); {
		var d *draft
		start := time.Now()
		if d, err = c.write(ctx); err == nil {
			commit.Added, commit.Writing = d.written, time.Since(start)
			c.transaction.Metrics = commit.metrics()
			commit.Result, err = d.commit(ctx, c.transaction)
			commit.Committing = time.Since(start) - commit.Writing
		}
		if d != nil && err != nil && !errors.Is(err, txn.ErrUndecided) {
			d.discard(ctx)
		}
	}
	if commit.Err = err; t.options.OnCommit != nil {
		t.options.OnCommit(commit)
	}
	return commit, err
}

// metrics uses the names that Spark gives the same operations.
func (c Commit) metrics() map[string]string {
	text := func(n int64) string { return strconv.FormatInt(n, 10) }
	metrics := map[string]string{"numOutputRows": text(c.Added.Rows), "executionTimeMs": text(c.Writing.Milliseconds())}
	if c.Kind == Stage || c.Kind == Direct {
		metrics["numFiles"], metrics["numOutputBytes"] = text(c.Added.Files), text(c.Added.Bytes)
	} else {
		metrics["numAddedFiles"], metrics["numAddedBytes"] = text(c.Added.Files), text(c.Added.Bytes)
	}
	if c.Removed.Files > 0 {
		metrics["numRemovedFiles"], metrics["numRemovedBytes"] = text(c.Removed.Files), text(c.Removed.Bytes)
	}
	return metrics
}

// commit returns an error only if the commit was not made, or is undecided.
func (d *draft) commit(ctx context.Context, transaction txn.Transaction) (result txn.Result, err error) {
	t := d.table
	transaction.Adds = d.adds
	var checkpoint *txn.Checkpoint
	err = t.withTurn(ctx, func() error {
		result, err = t.log.Commit(ctx, func(*txn.Snapshot) (*txn.Transaction, error) {
			if err := t.sync(); err != nil {
				return nil, err
			}
			transaction.Metadata, err = d.metadata(t.State())
			return &transaction, err
		})
		if err == nil {
			checkpoint = t.log.Checkpoint()
			if d.indexed && !d.index.IsFixed() {
				t.changes = indexer.Settings{}
			}
		}
		_ = t.sync() // A table that cannot be read now fails the next call.
		return err
	})
	if checkpoint != nil {
		if err := checkpoint.Write(ctx); err != nil {
			t.options.Logger.Warn("a checkpoint was not written", "version", result.Version, "error", err)
		}
	}
	return result, err
}

// metadata returns what the draft must change in the table's metadata as it
// now stands, or nil. An append by qbeast-spark can be lost to needless changes.
func (d *draft) metadata(now *State) (*txn.Metadata, error) {
	switch {
	case now.Exists() && !now.Schema.Equal(d.schema):
		return nil, ErrSchemaChanged
	case d.base.Exists() && (!now.Exists() || now.metadata.ID != d.base.metadata.ID):
		return nil, fmt.Errorf("%s was deleted while it was being written; start again to make it anew", d.table.Location())
	case d.index.IsStale(now.Index):
		return nil, errStale
	case now.Exists() && !d.index.Declares():
		return nil, nil
	}
	var m txn.Metadata
	if now.Exists() {
		m = *now.metadata
	} else {
		text, err := json.Marshal(d.schema)
		if err != nil {
			return nil, err
		}
		m = txn.Metadata{
			ID: uuid.NewString(), Format: txn.Format{Provider: "parquet"}, SchemaString: string(text), CreatedTime: time.Now().UnixMilli(),
			Configuration: txn.StringMap{creatorProperty: "qbeast-ingest"},
		}
	}
	properties := txn.StringMap{}
	maps.Copy(properties, m.Configuration)
	m.Configuration = properties
	return &m, d.index.Declare(properties)
}

// creatorProperty marks the tables that this program made.
const creatorProperty = "qbeast.ingest.createdBy"
