package txn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	maps.DeleteFunc(s.tombstones, func(_ string, remove *Remove) bool { return remove.DeletionTimestamp <= expired })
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

// Write stores the checkpoint. If it fails, readers only have more commits to replay.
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

// checkpointHint returns a version from which listing should find a checkpoint.
func (l *Log) checkpointHint(ctx context.Context) (int64, error) {
	text, err := l.store.Get(ctx, lastCheckpointPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	var hint lastCheckpoint
	_ = json.Unmarshal(text, &hint) // Without a hint, the whole log is listed.
	return max(hint.Version, 0), nil
}

func (l *Log) readCheckpoint(ctx context.Context, s *Snapshot, part fs.FileInfo) error {
	path := logDir + "/" + part.Name()
	data, err := l.store.Get(ctx, path)
	if err != nil {
		return err
	}
	if err := s.applyCheckpoint(data); err != nil {
		return fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return nil
}

func (s *Snapshot) applyCheckpoint(data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // parquet-go panics on a schema that it cannot convert.
			err = fmt.Errorf("%v", cause)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true))
	if err != nil {
		return err
	}
	r := parquet.NewGenericReader[record](file)
	defer r.Close()
	var withoutStats []*Add
	var theirRows []int
	records := make([]record, min(file.NumRows()+1, checkpointRows))
	for row, atEnd := 0, false; !atEnd; clear(records) {
		n, err := r.Read(records)
		atEnd = errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return err
		}
		for _, stored := range records[:n] {
			stored.dropPlaceholders()
			action := stored.action()
			s.apply(action)
			if action.Add != nil && action.Add.Stats == "" {
				withoutStats, theirRows = append(withoutStats, action.Add), append(theirRows, row)
			}
			row++
		}
	}
	parsed := parsedStatsColumn(file)
	if parsed == nil {
		return nil
	}
	stats, err := columnAsJSON(parsed, theirRows)
	for i, text := range stats {
		withoutStats[i].Stats = text
	}
	return err
}

// dropPlaceholders undoes a habit of parquet-go, which reads a map or list
// that the file has no column for as having one empty entry.
func (r record) dropPlaceholders() {
	switch {
	case r.Add != nil:
		delete(r.Add.PartitionValues, "")
		delete(r.Add.Tags, "")
	case r.Remove != nil:
		delete(r.Remove.PartitionValues, "")
	case r.Metadata != nil:
		delete(r.Metadata.Configuration, "")
		delete(r.Metadata.Format.Options, "")
		r.Metadata.PartitionColumns = withoutPlaceholder(r.Metadata.PartitionColumns)
	case r.Protocol != nil:
		p := r.Protocol
		p.ReaderFeatures, p.WriterFeatures = withoutPlaceholder(p.ReaderFeatures), withoutPlaceholder(p.WriterFeatures)
		// Older protocols have no lists, and readers refuse even empty ones.
		if p.MinReaderVersion < featureReaderVersion && len(p.ReaderFeatures) == 0 {
			p.ReaderFeatures = nil
		}
		if p.MinWriterVersion < featureWriterVersion && len(p.WriterFeatures) == 0 {
			p.WriterFeatures = nil
		}
	}
}

func withoutPlaceholder(list []string) []string {
	return slices.DeleteFunc(list, func(name string) bool { return name == "" })
}
