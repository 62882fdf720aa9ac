package shape

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
)

// Piece is what became of the records of a batch from First up to End. Each of them
// is in Failed, or counted in Empty, or else each of its rows is in Rows or counted in Filtered.
type Piece struct {
	First, End int
	// Rows may share memory with the records and with the next piece. Copy them, and do not change them. There may be none.
	Rows *column.Batch
	// Records has the record that each row came from, in ascending order.
	Records []uint32
	// Failed is in ascending order too.
	Failed []Failure
	// Filtered counts the rows that the condition left out, and Empty the records that had no element to explode.
	Filtered, Empty int
}

// Failure is a record that gives no rows, because one of them could not be made.
type Failure struct {
	Record int
	Err    *decode.Error
}

// Apply shapes a batch of the schema that was bound, a row of which is a record. The pieces cover it in order.
//
// To make a piece, exploding copies at most budget bytes, and the expressions compute about as many again.
// The rows that pass are then copied once more, unless all do. A record that alone needs more fails.
func (sh *Shaper) Apply(records *column.Batch, budget int64) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		r := &run{Shaper: sh, records: records, budget: min(budget, column.MaxSize), yield: yield}
		if sh.explosion == nil {
			r.shape(0, records.Rows())
			return
		}
		r.elements = sh.explosion.find(records)
		sizes := r.elements.sizes()
		for first, end := 0, 0; first < len(sizes); first = end {
			size := sizes[first]
			for end = first + 1; end < len(sizes) && size+sizes[end] <= r.budget; end++ {
				size += sizes[end]
			}
			if size > r.budget && !r.refuse(first) || size <= r.budget && !r.shape(first, end) {
				return
			}
		}
	}
}

// run is one call of [Shaper.Apply]. Its methods that yield report whether to go on.
type run struct {
	*Shaper
	records  *column.Batch
	elements *elements
	budget   int64
	yield    func(Piece) bool
}

func (r *run) refuse(record int) bool {
	r.filtered.Truncate(0)
	err := fmt.Errorf("shaping the record would take more than the limit of %d bytes of memory; raise memory_limit to take it", r.budget)
	return r.yield(Piece{First: record, End: record + 1, Rows: r.filtered, Failed: []Failure{{record, &decode.Error{Reason: err}}}})
}

// shape halves the records until what their expressions compute fits the budget, since nothing foretells its size.
func (r *run) shape(first, end int) bool {
	if first == end {
		return true
	}
	piece := Piece{First: first, End: end}
	r.expand(&piece)
	if err := r.compute(&piece); err == nil {
		return r.yield(piece)
	}
	if end-first == 1 {
		return r.refuse(first)
	}
	return r.shape(first, (first+end)/2) && r.shape((first+end)/2, end)
}

// expand gives a piece the rows that the expressions start from.
func (r *run) expand(p *Piece) {
	if r.elements != nil {
		p.Rows, p.Records, p.Empty = r.exploded, r.elements.copyTo(r.exploded, p.First, p.End), p.End-p.First
		for row, record := range p.Records {
			if row == 0 || record != p.Records[row-1] {
				p.Empty--
			}
		}
		return
	}
	p.Rows, p.Records = r.records, make([]uint32, p.End-p.First)
	for row := range p.Records {
		p.Records[row] = uint32(p.First + row)
	}
	if len(p.Records) < r.records.Rows() {
		p.Rows = column.NewBatch(r.records.Schema)
		for leaf, c := range p.Rows.Columns {
			gather(c, r.records.Columns[leaf], p.Records)
		}
	}
}

// compute derives, filters and drops. Its only error is [expr.ErrOverBudget].
func (r *run) compute(p *Piece) error {
	// The leaves of a shared column tell only its levels and type, which no step changes.
	rows, room, count := &column.Batch{Schema: p.Rows.Schema, Columns: p.Rows.Columns}, r.budget, len(p.Records)
	for i, step := range r.steps {
		var leaves []*column.Column
		if step.expression != nil {
			var failures []expr.Failure
			var err error
			leaves, failures, err = step.expression.Evaluate(rows, count, step.after.Root.Child(step.name), room)
			if err != nil {
				return err
			}
			if len(r.gaps) > 0 {
				leaves, failures = r.leaveOutGaps(i, p, leaves, failures)
			}
			p.fail("shape.columns."+step.name, failures)
			for _, c := range leaves {
				room -= int64(len(c.Data))
			}
		}
		rows = &column.Batch{Schema: step.after, Columns: slices.Concat(rows.Columns[:step.first], leaves, rows.Columns[step.end:])}
	}
	r.keep = slices.Grow(r.keep[:0], count)[:count]
	if r.where != nil {
		failures, err := r.where.Match(rows, r.keep, room)
		if err != nil {
			return err
		}
		p.fail("shape.where", failures)
	}
	r.finish(p, rows)
	return nil
}

func (p *Piece) fail(key string, failures []expr.Failure) {
	for _, f := range failures {
		record := int(p.Records[f.Row])
		if last := len(p.Failed) - 1; last < 0 || p.Failed[last].Record != record {
			p.Failed = append(p.Failed, Failure{record, &decode.Error{Reason: fmt.Errorf("%s: %w", key, f.Err)}})
		}
	}
}

// finish leaves a piece the columns that are not dropped, of the rows that pass, of the records that have not failed.
func (r *run) finish(p *Piece, rows *column.Batch) {
	slices.SortStableFunc(p.Failed, func(a, b Failure) int { return cmp.Compare(a.Record, b.Record) })
	p.Failed = slices.CompactFunc(p.Failed, func(a, b Failure) bool { return a.Record == b.Record })
	passed, failed := make([]uint32, 0, len(p.Records)), p.Failed
	for row, record := range p.Records {
		for len(failed) > 0 && failed[0].Record < int(record) {
			failed = failed[1:]
		}
		switch {
		case len(failed) > 0 && failed[0].Record == int(record):
		case r.where != nil && !r.keep[row]:
			p.Filtered++
		default:
			passed = append(passed, uint32(row))
		}
	}
	if len(passed) == len(p.Records) {
		p.Rows = &column.Batch{Schema: r.output}
		for leaf, source := range r.kept {
			shared := *rows.Columns[source]
			shared.Leaf = r.output.Leaves[leaf]
			p.Rows.Columns = append(p.Rows.Columns, &shared)
		}
		return
	}
	for leaf, source := range r.kept {
		gather(r.filtered.Columns[leaf], rows.Columns[source], passed)
	}
	for i, row := range passed {
		passed[i] = p.Records[row]
	}
	p.Rows, p.Records = r.filtered, passed
}

// gather sets a column to some rows of another with the same levels.
func gather(c, from *column.Column, rows []uint32) {
	c.Truncate(0)
	if c.Leaf.Rep > 0 {
		for _, row := range rows {
			c.AppendRow(from, int(row))
		}
		return
	}
	c.Def = pick(c.Def, from.Def, rows)
	if c.Offsets == nil {
		c.Words = pick(c.Words, from.Words, rows)
		return
	}
	// Neighbouring rows are copied together.
	var first, end, size uint32
	for _, row := range rows {
		if from.Offsets[row] != end {
			c.Data, first = append(c.Data, from.Data[first:end]...), from.Offsets[row]
		}
		end = from.Offsets[row+1]
		size += end - from.Offsets[row]
		c.Offsets = append(c.Offsets, size)
	}
	c.Data = append(c.Data, from.Data[first:end]...)
}

func pick[T any](scratch, from []T, rows []uint32) []T {
	picked := slices.Grow(scratch[:0], len(rows))[:len(rows)]
	for i, row := range rows {
		picked[i] = from[row]
	}
	return picked
}
