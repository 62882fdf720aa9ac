package query

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// ErrEnough is what a consumer returns to end a scan early, and without an error.
var ErrEnough = errors.New("no more rows are wanted")

// Rows are the rows of a batch that a query selects. They are valid during the call that gets them.
type Rows struct {
	// Batch has the columns that were asked for, with the table's types, and maybe others.
	Batch *column.Batch
	// Selected is in ascending order, and not empty.
	Selected []uint32
	// Reader numbers those that run at once, from 0. One gives all the rows of a file.
	Reader int

	codes map[*schema.Node]*datafile.Codes
}

// Codes returns those of a column that [Plan.EachGrouped] groups by, or nil if [Rows.Column] has all its values.
func (r Rows) Codes(n *schema.Node) *datafile.Codes { return r.codes[n] }

// Column returns the values of one of the table's primitive columns.
func (r Rows) Column(n *schema.Node) *column.Column {
	return r.Batch.Columns[r.Batch.Schema.Find(n).FirstLeaf]
}

// cells returns the selected rows' values in the given columns, row after row.
func (r Rows) cells(columns []*schema.Node) []scalar.Cell {
	cells := make([]scalar.Cell, len(r.Selected)*len(columns))
	for i, n := range columns {
		printer := scalar.NewPrinter(r.Batch, r.Batch.Schema.Find(n), scalar.Text)
		for at, row := range r.Selected {
			cells[at*len(columns)+i] = printer.At(int(row))
		}
	}
	return cells
}

// Each open file takes memory. An object store gets more than there are cores, to hide its latency.
const (
	minRemoteFiles = 8
	maxOpenFiles   = 32
)

func (p *Plan) openFiles() int {
	n := min(runtime.GOMAXPROCS(0), maxOpenFiles)
	if !filepath.IsAbs(p.table.Location()) {
		return max(n, minRemoteFiles)
	}
	return n
}

// Each calls consume with all the query's rows, in no order and from several goroutines.
func (p *Plan) Each(ctx context.Context, columns []*schema.Node, consume func(Rows) error) (Report, error) {
	return p.EachGrouped(ctx, nil, columns, consume)
}

// EachGrouped is [Plan.Each] for a consumer that also groups by some columns, and so can take those as [Rows.Codes].
func (p *Plan) EachGrouped(ctx context.Context, by, columns []*schema.Node, consume func(Rows) error) (Report, error) {
	s := p.newScan(ctx, slices.Concat(by, columns))
	inFull := slices.Concat(columns, p.filter.Columns(), p.indexed)
	for _, n := range by {
		leaf := s.schema.Find(n).FirstLeaf
		holds := func(other *schema.Node) bool { // It may be needed as a part of its struct.
			found := s.schema.Find(other)
			return found.FirstLeaf <= leaf && leaf < found.EndLeaf
		}
		if !slices.ContainsFunc(inFull, holds) && !slices.Contains(s.coded, n) {
			s.coded = append(s.coded, n)
		}
	}
	for _, f := range p.files {
		s.group.Go(func() error { return s.read(f, consume) })
	}
	return s.wait()
}

// InOrder calls prepare with the query's rows, from several goroutines. It calls
// consume with the results, one at a time and in the table's order.
func InOrder[T any](ctx context.Context, p *Plan, columns []*schema.Node, prepare func(Rows) T, consume func(T) error) (Report, error) {
	s := p.newScan(ctx, columns)
	previous := make(chan struct{})
	close(previous)
	for _, f := range p.files {
		// A file that is ahead waits with its first result, which bounds the memory.
		start, done := previous, make(chan struct{})
		s.group.Go(func() error {
			err := s.read(f, func(rows Rows) error {
				result := prepare(rows)
				if err := s.await(start); err != nil {
					return err
				}
				return consume(result)
			})
			if err == nil {
				err = s.await(start)
			}
			if err == nil {
				close(done)
			}
			return err
		})
		previous = done
	}
	return s.wait()
}

// Select calls write with the given columns of the query's first rows, up to limit, in the table's order.
func (p *Plan) Select(ctx context.Context, columns []*schema.Node, limit int64, write func(row []scalar.Cell) error) (Report, error) {
	left := limit
	return InOrder(ctx, p, columns, func(rows Rows) []scalar.Cell {
		rows.Selected = rows.Selected[:min(int64(len(rows.Selected)), limit)]
		return rows.cells(columns)
	}, func(cells []scalar.Cell) error {
		rows := min(int64(len(cells)/len(columns)), left)
		for row := range slices.Chunk(cells[:int(rows)*len(columns)], len(columns)) {
			if err := write(row); err != nil {
				return err
			}
		}
		left -= rows
		if left == 0 {
			return ErrEnough
		}
		return nil
	})
}

// Count returns a report whose Matched is the number of the query's rows.
func (p *Plan) Count(ctx context.Context) (Report, error) {
	rest := *p
	if p.filter == filter.All && p.Sample == Whole {
		rest.files = slices.DeleteFunc(slices.Clone(p.files), func(f *table.File) bool {
			if f.Rows > 0 {
				rest.report.FromLog.addFile(f)
				rest.report.Matched += f.Rows
			}
			return f.Rows > 0
		})
	}
	return rest.Each(ctx, nil, func(Rows) error { return nil })
}

// scan is one pass over a plan's files.
type scan struct {
	*Plan
	ctx   context.Context //nolint:containedctx // It is the group's, and ends with the scan.
	group *errgroup.Group
	// schema has the columns to read.
	schema *schema.Schema
	// coded are those of them whose values nothing needs row by row.
	coded []*schema.Node

	mutex   sync.Mutex
	scanned Report
	idle    []*scratch
	readers int
}

func (p *Plan) newScan(ctx context.Context, columns []*schema.Node) *scan {
	s := &scan{Plan: p, scanned: p.report}
	s.group, s.ctx = errgroup.WithContext(ctx)
	s.group.SetLimit(p.openFiles())
	columns = slices.Concat(columns, p.filter.Columns(), p.indexed)
	if len(columns) == 0 {
		columns = p.State.Schema.Root.Children[:1] // A batch needs a column to have rows.
	}
	s.schema = p.State.Schema.Project(columns)
	return s
}

func (s *scan) await(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

func (s *scan) wait() (Report, error) {
	err := s.group.Wait()
	if errors.Is(err, ErrEnough) {
		s.scanned.endEarly()
		err = nil
	}
	return s.scanned, err
}
