package txn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// mostGroupReaders bounds the memory for reading a checkpoint, since each holds a row group.
const mostGroupReaders = 4

// rowGroup is what one of a checkpoint holds. Its files are packed as they are read.
type rowGroup struct {
	files    []*File
	others   []Action
	sidecars []string
}

// readRowGroups reads those of a checkpoint side by side.
func readRowGroups(source *checkpointSource) (_ []rowGroup, err error) {
	defer recoverError(&err)
	file, err := parquet.OpenFile(source, source.size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	groups := make([]rowGroup, len(file.RowGroups()))
	readers, failed := errgroup.WithContext(context.Background())
	readers.SetLimit(min(runtime.GOMAXPROCS(0), mostGroupReaders))
	for i := 0; i < len(groups) && failed.Err() == nil; i++ {
		readers.Go(func() (err error) {
			defer recoverError(&err)
			release, err := source.hold(extent(&file.Metadata().RowGroups[i]))
			if err != nil {
				return err
			}
			defer release()
			return groups[i].read(file.RowGroups()[i], parsedStatsColumn(file))
		})
	}
	return groups, readers.Wait()
}

// recoverError is for parquet-go, which panics on a schema that it cannot convert.
func recoverError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// read takes the statistics of files that have none as JSON from parsedStats, unless that is nil.
func (g *rowGroup) read(stored parquet.RowGroup, parsedStats *parquet.Column) error {
	var p packer
	var withoutStats, theirRows []int
	take := func(row int, r checkpointRecord) {
		r.dropPlaceholders()
		g.sidecars = r.Sidecar.appendName(g.sidecars)
		action := r.action()
		if action.Add == nil {
			g.others = append(g.others, action)
			return
		}
		if parsedStats != nil && action.Add.Stats == "" {
			withoutStats, theirRows = append(withoutStats, len(g.files)), append(theirRows, row)
		}
		g.files = append(g.files, p.pack(action.Add))
	}
	var err error
	if _, hasSidecars := stored.Schema().Lookup("sidecar", "path"); hasSidecars {
		err = eachRow(stored, take)
	} else { // The rows of our own checkpoints then need no conversion.
		err = eachRow(stored, func(row int, r record) { take(row, checkpointRecord{record: r}) })
	}
	if err != nil || withoutStats == nil {
		return err
	}
	stats, err := columnAsJSON(stored, parsedStats, theirRows)
	for i, text := range stats {
		add := g.files[withoutStats[i]].Add()
		add.Stats = text
		g.files[withoutStats[i]] = p.pack(add)
	}
	return err
}

func eachRow[T any](stored parquet.RowGroup, take func(row int, value T)) error {
	r := parquet.NewGenericRowGroupReader[T](stored)
	defer r.Close()
	values := make([]T, min(stored.NumRows()+1, recordsAtOnce))
	for row := 0; ; clear(values) {
		n, err := r.Read(values)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for _, value := range values[:n] {
			take(row, value)
			row++
		}
		if err != nil {
			return nil
		}
	}
}

// extent returns where in its file a row group starts and ends.
func extent(group *format.RowGroup) (start, end int64) {
	start = math.MaxInt64
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		first := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 {
			first = chunk.DictionaryPageOffset
		}
		start, end = min(start, first), max(end, first+chunk.TotalCompressedSize)
	}
	return min(start, end), end
}

// checkpointSource is the bytes of a checkpoint. It holds the parts that are being read, so that each takes one request.
type checkpointSource struct {
	size  int64
	fetch func(p []byte, offset int64) error

	mu   sync.Mutex
	held []*heldBytes
}

type heldBytes struct {
	offset int64
	data   []byte
}

// wholeSource is for a checkpoint that has been fetched.
func wholeSource(data []byte) *checkpointSource {
	return &checkpointSource{
		size: int64(len(data)), held: []*heldBytes{{0, data}},
		fetch: func([]byte, int64) error { return io.ErrUnexpectedEOF },
	}
}

// hold fetches a part, and keeps it until release.
func (s *checkpointSource) hold(start, end int64) (release func(), _ error) {
	if start < 0 || end > s.size {
		return nil, errors.New("a row group lies outside the file")
	}
	part := &heldBytes{start, s.find(start, end)}
	if part.data == nil {
		part.data = make([]byte, end-start)
		if err := s.fetch(part.data, start); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, part)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held = slices.DeleteFunc(s.held, func(h *heldBytes) bool { return h == part })
	}, nil
}

// find returns the bytes from start to end if they are held, or else nil.
func (s *checkpointSource) find(start, end int64) []byte {
	if start == end {
		return []byte{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.held {
		if h.offset <= start && end <= h.offset+int64(len(h.data)) {
			return h.data[start-h.offset : end-h.offset]
		}
	}
	return nil
}

func (s *checkpointSource) ReadAt(p []byte, offset int64) (int, error) {
	if data := s.find(offset, offset+int64(len(p))); data != nil {
		return copy(p, data), nil
	}
	if err := s.fetch(p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
