package txn

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	lastCheckpointPath = logDir + "/_last_checkpoint"
	// checkpointRows is how many actions are converted at a time.
	checkpointRows = 1024
	// tombstoneGrace keeps an expired tombstone until a vacuum has seen it.
	// Without one, its file looks like an upload that may yet be committed.
	tombstoneGrace = 3 * time.Hour
)

// lastCheckpoint is only a hint: it may be absent, stale or damaged.
type lastCheckpoint struct {
	Version int64 `json:"version"`
	Size    int   `json:"size"`
}

// Checkpoint is a copy of a snapshot, which can be written while its log moves on.
type Checkpoint struct {
	store   Store
	version int64
	actions []Action
	// Tombstones may go after retention. expired tells the log up to which time they have.
	retention time.Duration
	expired   *atomic.Int64
}

// Checkpoint returns a checkpoint of the snapshot if the table's interval calls for one, or else nil.
func (l *Log) Checkpoint() *Checkpoint {
	s := l.snapshot
	if s.Version <= 0 || s.Version%s.checkpointInterval() != 0 {
		return nil
	}
	expired := l.tombstonesExpired.Swap(math.MinInt64)
	maps.DeleteFunc(s.tombstones, func(_ logicalFile, remove *Remove) bool { return remove.DeletionTimestamp <= expired })
	s.thinned = min(s.thinned, len(s.tombstones))
	return &Checkpoint{l.store, s.Version, s.actions(), s.FileRetention() + tombstoneGrace, &l.tombstonesExpired}
}

// dropExpired leaves out the tombstones that are past their retention by both this machine's clock and the store's.
// Without its tombstone a file passes for an old upload, which a vacuum may delete.
func (c *Checkpoint) dropExpired(ctx context.Context) error {
	cutoff := time.Now().Add(-c.retention).UnixMilli()
	isExpired := func(a Action) bool { return a.Remove != nil && a.Remove.DeletionTimestamp <= cutoff }
	if !slices.ContainsFunc(c.actions, isExpired) {
		return nil
	}
	latest, err := c.store.List(ctx, logDir, versionName(c.version))
	if err != nil || len(latest) == 0 {
		return err
	}
	cutoff = min(cutoff, latest[0].ModTime().Add(-c.retention).UnixMilli())
	c.actions = slices.DeleteFunc(c.actions, isExpired)
	c.expired.Store(cutoff)
	return nil
}

// actions returns what a replay needs to arrive at the snapshot.
func (s *Snapshot) actions() []Action {
	actions := []Action{{Protocol: s.protocol}, {Metadata: s.Metadata}}
	for _, txn := range s.txns {
		actions = append(actions, Action{Txn: txn})
	}
	for _, domain := range s.domains {
		actions = append(actions, Action{DomainMetadata: domain})
	}
	for _, add := range s.files {
		actions = append(actions, Action{Add: add})
	}
	for _, remove := range s.tombstones {
		actions = append(actions, Action{Remove: remove})
	}
	return actions
}

// Write stores the checkpoint, in the classic form, which a table with v2 checkpoints allows too.
// If it fails, readers only have more commits to replay.
func (c *Checkpoint) Write(ctx context.Context) error {
	if err := c.dropExpired(ctx); err != nil {
		return err
	}
	var file bytes.Buffer
	w := parquet.NewGenericWriter[record](&file,
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain))
	var rows []record
	for actions := range slices.Chunk(c.actions, checkpointRows) {
		rows = rows[:0]
		for _, action := range actions {
			rows = append(rows, action.record())
		}
		if _, err := w.Write(rows); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	if err := c.store.Put(ctx, logDir+"/"+versionName(c.version)+".checkpoint.parquet", file.Bytes()); err != nil {
		return err
	}
	hint, err := json.Marshal(lastCheckpoint{c.version, len(c.actions)})
	if err != nil {
		return err
	}
	return c.store.Put(ctx, lastCheckpointPath, hint)
}
