package txn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/parquet-go/parquet-go"
)

const sidecarDir = logDir + "/_sidecars"

// checkpointRecord is a row of a checkpoint. A v2 checkpoint may leave its adds and removes to sidecar files.
type checkpointRecord struct {
	record
	Sidecar *sidecar `json:"sidecar" parquet:"sidecar,optional"`
}

type sidecar struct {
	Path string `json:"path" parquet:"path"`
}

// appendName adds the name in [sidecarDir], where every sidecar lies however its path is written. s may be nil.
func (s *sidecar) appendName(names []string) []string {
	if s == nil || s.Path == "" {
		return names
	}
	return append(names, path.Base(DecodePath(s.Path)))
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

// readCheckpoint applies one part of a checkpoint, and its sidecars.
func (s *Snapshot) readCheckpoint(ctx context.Context, store Store, part fs.FileInfo) error {
	sidecars, err := s.readCheckpointFile(ctx, store, logDir+"/"+part.Name())
	if err != nil {
		return err
	}
	for _, name := range sidecars {
		if _, err := s.readCheckpointFile(ctx, store, sidecarDir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) readCheckpointFile(ctx context.Context, store Store, name string) (sidecars []string, _ error) {
	data, err := store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	if path.Ext(name) == ".json" {
		err = decodeLines(data, func(r checkpointRecord) {
			s.apply(r.action())
			sidecars = r.Sidecar.appendName(sidecars)
		})
	} else {
		sidecars, err = s.applyCheckpoint(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return sidecars, nil
}

func (s *Snapshot) applyCheckpoint(data []byte) (sidecars []string, err error) {
	defer func() {
		if cause := recover(); cause != nil { // parquet-go panics on a schema that it cannot convert.
			err = fmt.Errorf("%v", cause)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true))
	if err != nil {
		return nil, err
	}
	r := parquet.NewGenericReader[checkpointRecord](file)
	defer r.Close()
	var withoutStats []*Add
	var theirRows []int
	records := make([]checkpointRecord, min(file.NumRows()+1, checkpointRows))
	for row, atEnd := 0, false; !atEnd; clear(records) {
		n, err := r.Read(records)
		atEnd = errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return nil, err
		}
		for _, stored := range records[:n] {
			stored.dropPlaceholders()
			action := stored.action()
			s.apply(action)
			sidecars = stored.Sidecar.appendName(sidecars)
			if action.Add != nil && action.Add.Stats == "" {
				withoutStats, theirRows = append(withoutStats, action.Add), append(theirRows, row)
			}
			row++
		}
	}
	parsed := parsedStatsColumn(file)
	if parsed == nil {
		return sidecars, nil
	}
	stats, err := columnAsJSON(parsed, theirRows)
	for i, text := range stats {
		withoutStats[i].Stats = text
	}
	return sidecars, err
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
