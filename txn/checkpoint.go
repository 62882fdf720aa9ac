package txn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync/atomic"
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
	s.tombstones.expire(l.tombstonesExpired.Swap(math.MinInt64))
	return l.checkpointIn(l.store)
}

func (l *Log) checkpointIn(store Store) *Checkpoint {
	s := l.snapshot
	return &Checkpoint{store, s.Version, s.actions(), s.fileList(), s.tombstones.clone(), tombstoneLife(s.FileRetention()), &l.tombstonesExpired}
}

// unexpired leaves out the tombstones that are past their retention by both this machine's clock and the store's.
// Without its tombstone a file passes for an old upload, which a vacuum may delete.
func (c *Checkpoint) unexpired(ctx context.Context) (kept []Action, _ error) {
	for _, remove := range c.tombstones.unpack(c.files) {
		kept = append(kept, Action{Remove: remove})
	}
	cutoff := time.Now().Add(-c.retention).UnixMilli()
	isExpired := func(a Action) bool { return a.Remove.DeletionTimestamp <= cutoff }
	if !slices.ContainsFunc(kept, isExpired) {
		return kept, nil
	}
	latest, err := c.store.List(ctx, logDir, versionName(c.version))
	if err != nil || len(latest) == 0 {
		return kept, err
	}
	cutoff = min(cutoff, latest[0].ModTime().Add(-c.retention).UnixMilli())
	c.expired.Store(cutoff)
	return slices.DeleteFunc(kept, isExpired), nil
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
