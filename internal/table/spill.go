package table

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// spill keeps rows in a temporary file, sorted into numbered parts.
type spill struct {
	file *os.File

	mu    sync.Mutex
	size  int64
	parts map[int][]segment
}

// segment is a Parquet file within the spill.
type segment struct{ offset, size int64 }

func newSpill() (*spill, error) {
	file, err := os.CreateTemp("", "qbeast-ingest-")
	if err != nil {
		return nil, spillError(err)
	}
	// Without a name it cannot outlive the process, however that ends.
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(spillError(err), file.Close())
	}
	return &spill{file: file, parts: map[int][]segment{}}, nil
}

func spillError(err error) error {
	return fmt.Errorf("these rows do not fit in memory_limit, and a temporary file failed: %w; point TMPDIR at a disk with room for them", err)
}

// write adds rows to a part. Calls for different parts may be concurrent.
func (s *spill) write(part int, batch *column.Batch, rows []uint32) error {
	encoder, _ := encoders.Get().(*datafile.Encoder)
	defer encoders.Put(encoder)
	encoded, err := encoder.Encode(batch, [][]uint32{rows})
	if err != nil {
		return err
	}
	s.mu.Lock()
	at := segment{s.size, int64(len(encoded.Data))}
	s.parts[part], s.size = append(s.parts[part], at), s.size+at.size
	s.mu.Unlock()
	if _, err := s.file.WriteAt(encoded.Data, at.offset); err != nil {
		return spillError(err)
	}
	return nil
}

// read yields some columns of the parts from first up to end, each in the order that it was written.
func (s *spill) read(first, end int, wanted *schema.Schema) Batches {
	return func(yield func(*column.Batch, error) bool) {
		var data []byte
		var segments []segment
		for part := first; part < end; part++ {
			segments = append(segments, s.parts[part]...)
		}
		for _, at := range segments {
			data = slices.Grow(data[:0], int(at.size))[:at.size]
			if _, err := s.file.ReadAt(data, at.offset); err != nil {
				yield(nil, spillError(err))
				return
			}
			reader, err := datafile.Entry{Mapping: datafile.ByPhysicalName}.Open(bytes.NewReader(data), at.size, wanted)
			if err != nil {
				yield(nil, spillError(err))
				return
			}
			for batch, err := range reader.Batches() {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}
