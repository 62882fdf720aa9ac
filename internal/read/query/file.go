package query

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// A file up to this size is fetched whole: one request takes less time than one for each column.
const wholeFileBytes = 128 << 10

// scratch is the memory for reading a file. It passes from one file to the next.
type scratch struct {
	// stored has the file's own types, and conformed the table's.
	stored, conformed *column.Batch
	keep              []bool
	selected          []uint32
	report            Report
	number            int
	// codes has a place for each of the scan's coded columns, and kept those that the file at hand gives.
	codes []datafile.Codes
	kept  map[*schema.Node]*datafile.Codes
}

// read calls consume with the query's rows in one file.
func (s *scan) read(f *table.File, consume func(Rows) error) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	w := s.acquire()
	defer s.release(w)
	failed := func(err error) error { return fmt.Errorf("data file %q: %w", f.Path, err) }
	reader, err := s.open(f, &w.report.Read)
	if err != nil {
		return failed(err)
	}
	groups := slices.DeleteFunc(reader.Groups(), func(g datafile.Group) bool {
		skip := !s.filter.MayMatch(g.Range)
		if skip {
			w.report.ByGroups.add(Amount{Rows: g.Rows, Bytes: g.Bytes})
		}
		return skip
	})
	if w.stored == nil || !w.stored.Schema.Equal(reader.Schema()) {
		w.stored = column.NewBatch(reader.Schema())
	}
	clear(w.kept)
	for i, n := range s.coded {
		if reader.KeepCodes(n, &w.codes[i]) {
			w.kept[n] = &w.codes[i]
		}
	}
	for batch, err := range reader.BatchesOf(groups, w.stored) {
		if err == nil && !batch.Schema.Equal(s.schema) {
			w.conformed.Truncate(0)
			batch, err = w.conformed, w.conformed.Append(batch)
		}
		if err != nil {
			return failed(err)
		}
		w.keep, err = s.filter.Match(batch, w.keep)
		if err != nil {
			return failed(err)
		}
		if rows := s.choose(batch, w); len(rows.Selected) > 0 {
			if err := consume(rows); err != nil {
				return err
			}
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
	}
	// A small file is fetched whole, with the row groups that are then skipped.
	w.report.ByGroups.Bytes = min(w.report.ByGroups.Bytes, max(f.Size-w.report.Read.Bytes, 0))
	w.report.OtherColumns.Bytes = max(f.Size-w.report.Read.Bytes-w.report.ByGroups.Bytes, 0)
	return nil
}

func (s *scan) open(f *table.File, read *Amount) (*datafile.Reader, error) {
	source, err := s.table.Ranged(s.ctx, f)
	if err != nil {
		return nil, err
	}
	read.Files++
	source = countingReader{source, &read.Bytes}
	if f.Size >= 0 && f.Size <= wholeFileBytes {
		data := make([]byte, f.Size)
		if _, err := source.ReadAt(data, 0); err != nil {
			return nil, err
		}
		source = bytes.NewReader(data)
	}
	return s.table.OpenFrom(s.ctx, source, f, s.schema)
}

// choose applies the sample to the rows that w.keep marks.
func (s *scan) choose(batch *column.Batch, w *scratch) Rows {
	rows := Rows{Batch: batch, Reader: w.number, codes: w.kept}
	if s.Sample != Whole {
		indexed := make([]*column.Column, len(s.indexed))
		for i, n := range s.indexed {
			indexed[i] = rows.Column(n)
		}
		s.Sample.Narrow(w.keep, indexed)
	}
	w.selected = slices.Grow(w.selected[:0], len(w.keep))
	selected, count := w.selected[:len(w.keep)], 0
	for row, keep := range w.keep {
		selected[count] = uint32(row)
		if keep {
			count++
		}
	}
	rows.Selected = selected[:count]
	w.report.Read.Rows += int64(len(w.keep))
	w.report.Matched += int64(count)
	return rows
}

func (s *scan) acquire() (w *scratch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		w, s.idle = s.idle[last], s.idle[:last]
		return w
	}
	s.readers++
	return &scratch{conformed: column.NewBatch(s.schema), number: s.readers - 1, codes: make([]datafile.Codes, len(s.coded)), kept: map[*schema.Node]*datafile.Codes{}}
}

func (s *scan) release(w *scratch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.scanned.addScanned(w.report)
	w.report, s.idle = Report{}, append(s.idle, w)
}

// countingReader counts the bytes that are fetched.
type countingReader struct {
	source io.ReaderAt
	bytes  *int64
}

func (m countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.source.ReadAt(p, offset)
	*m.bytes += int64(n)
	return n, err
}
