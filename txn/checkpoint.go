package txn

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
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
}

// Checkpoint returns a checkpoint of the snapshot if the table's interval calls for one, or else nil.
func (l *Log) Checkpoint() *Checkpoint {
	s := l.snapshot
	if s.Version <= 0 || s.Version%s.checkpointInterval() != 0 {
		return nil
	}
	expired := time.Now().Add(-s.FileRetention() - tombstoneGrace).UnixMilli()
	maps.DeleteFunc(s.tombstones, func(_ logicalFile, remove *Remove) bool { return remove.DeletionTimestamp <= expired })
	return &Checkpoint{l.store, s.Version, s.actions()}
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
