package txn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

const (
	sidecarDir = logDir + "/_sidecars"
	// A checkpoint up to this size is fetched in one request.
	wholeCheckpointBytes = 4 << 20
)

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
	sidecars, err := s.readCheckpointFile(ctx, store, logDir+"/"+part.Name(), part.Size())
	if err != nil {
		return err
	}
	for _, name := range sidecars {
		if _, err := s.readCheckpointFile(ctx, store, sidecarDir+"/"+name, 0); err != nil {
			return err
		}
	}
	return nil
}

// readCheckpointFile fetches a large Parquet file a row group at a time. Its size is 0 if it is not known.
func (s *Snapshot) readCheckpointFile(ctx context.Context, store Store, name string, size int64) (sidecars []string, err error) {
	isJSON := path.Ext(name) == ".json"
	source := &checkpointSource{size: size, fetch: func(p []byte, offset int64) error { return store.ReadAt(ctx, name, p, offset) }}
	var data []byte
	if isJSON || size <= wholeCheckpointBytes {
		if data, err = store.Get(ctx, name); err != nil {
			return nil, err
		}
		source = wholeSource(data)
	}
	if isJSON {
		err = decodeLines(data, func(r checkpointRecord) {
			s.apply(r.action())
			sidecars = r.Sidecar.appendName(sidecars)
		})
	} else {
		sidecars, err = s.applyCheckpoint(source)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return sidecars, nil
}

func (s *Snapshot) applyCheckpoint(source *checkpointSource) (sidecars []string, _ error) {
	groups, err := readRowGroups(source)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		for _, action := range group.others {
			s.apply(action)
		}
		for _, file := range group.files {
			s.add(file)
		}
		sidecars = append(sidecars, group.sidecars...)
	}
	return sidecars, nil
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
