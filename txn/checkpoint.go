package txn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	lastCheckpointPath = logDir + "/_last_checkpoint"
	// checkpointRows are in a row group, which is what a reader fetches at once and gives to one processor.
	checkpointRows = 2048
	// checkpointPage is small enough to stay in a processor's cache.
	checkpointPage = 64 << 10
	// recordsAtOnce is how many actions are unpacked at a time.
	recordsAtOnce = 32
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
	// actions has all but the files and the tombstones.
	actions    []Action
	files      []*File
	tombstones *tombstones
	// life is that of a tombstone.
	life time.Duration
}

// Checkpoint returns a checkpoint of the snapshot if the table's interval calls for one, or else nil.
func (l *Log) Checkpoint() *Checkpoint {
	s := l.snapshot
	if s.Version <= 0 || s.Version%s.checkpointInterval() != 0 {
		return nil
	}
	return l.checkpointIn(l.store)
}

func (l *Log) checkpointIn(store Store) *Checkpoint {
	s := l.snapshot
	return &Checkpoint{store, s.Version, s.actions(), s.fileList(), s.tombstones.clone(), tombstoneLife(s.FileRetention())}
}

// unexpired asks the store for its time only if a tombstone has expired by this machine's.
func (c *Checkpoint) unexpired(ctx context.Context) (kept []Action, err error) {
	for _, remove := range c.tombstones.unpack(c.files) {
		kept = append(kept, Action{Remove: remove})
	}
	cutoff := time.Now().Add(-c.life).UnixMilli()
	isExpired := func(a Action) bool { return a.Remove.DeletionTimestamp <= cutoff }
	if slices.ContainsFunc(kept, isExpired) {
		cutoff, err = tombstoneCutoff(ctx, c.store, c.version, c.life)
	}
	return slices.DeleteFunc(kept, isExpired), err
}

// actions returns what a replay needs to arrive at the snapshot, beside its files and tombstones.
func (s *Snapshot) actions() []Action {
	actions := []Action{{Protocol: s.protocol}, {Metadata: s.Metadata}}
	for _, txn := range s.txns {
		actions = append(actions, Action{Txn: txn})
	}
	for _, domain := range s.domains {
		actions = append(actions, Action{DomainMetadata: domain})
	}
	return actions
}

// Write stores the checkpoint, in the classic form, which a table with v2 checkpoints allows too.
// If it fails, readers only have more commits to replay.
func (c *Checkpoint) Write(ctx context.Context) error {
	removed, err := c.unexpired(ctx)
	if err != nil {
		return err
	}
	actions := slices.Concat(c.actions, removed)
	file, err := c.encode(actions)
	if err != nil {
		return err
	}
	if err := c.store.Put(ctx, logDir+"/"+versionName(c.version)+".checkpoint.parquet", file); err != nil {
		return err
	}
	hint, err := json.Marshal(lastCheckpoint{c.version, len(actions) + len(c.files)})
	if err != nil {
		return err
	}
	return c.store.Put(ctx, lastCheckpointPath, hint)
}

func (c *Checkpoint) encode(actions []Action) ([]byte, error) {
	var file bytes.Buffer
	w := parquet.NewGenericWriter[record](&file,
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.MaxRowsPerRowGroup(checkpointRows), parquet.PageBufferSize(checkpointPage))
	if err := writeRecords(w, actions, Action.record); err != nil {
		return nil, err
	}
	// The first files tell how much room the others need. A buffer that grew by doubling would take up to three times that.
	unpack := func(f *File) record { return Action{Add: f.Add()}.record() }
	first, start := min(len(c.files), 2*checkpointRows), file.Len()
	err := writeRecords(w, c.files[:first], unpack)
	if err == nil && first < len(c.files) {
		err = w.Flush()
		file.Grow((file.Len() - start) / first * (len(c.files) - first) * 21 / 20)
	}
	err = cmp.Or(err, writeRecords(w, c.files[first:], unpack), w.Close())
	return file.Bytes(), err
}

func writeRecords[T any](w *parquet.GenericWriter[record], items []T, convert func(T) record) error {
	var records []record
	for items := range slices.Chunk(items, recordsAtOnce) {
		records = records[:0]
		for _, item := range items {
			records = append(records, convert(item))
		}
		if _, err := w.Write(records); err != nil {
			return err
		}
	}
	return nil
}
