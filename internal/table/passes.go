package table

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// sampleRows is the most that a plan is made from.
const sampleRows = 1 << 17

// Batches yields rows in any schema that fits the table's. A batch is valid until the next.
type Batches = iter.Seq2[*column.Batch, error]

// Source is rows that can be read many times. Columns other than the wanted ones may be left out.
type Source func(wanted *schema.Schema) Batches

// memory is the bytes of rows that the draft may hold. They are borrowed at the first call, which most drafts never make.
func (d *Draft) memory() int64 {
	if options := &d.Table.options; d.batchSize == 0 && options.Borrow != nil {
		d.batchSize, d.giveBack = options.Borrow()
	}
	return d.Base.BatchMemory(min(cmp.Or(d.batchSize, d.Table.options.BatchSize, column.MaxSize), column.MaxSize))
}

// returnMemory ends the loan, if there is one.
func (d *Draft) returnMemory() {
	if d.giveBack != nil {
		d.giveBack()
	}
}

// Collect returns all the rows if they fit in memory. If not, it indexes them, and returns none.
func (d *Draft) Collect(ctx context.Context, rows Source) (*column.Batch, error) {
	batch := column.NewBatch(d.Schema)
	for part, err := range rows(d.Schema) {
		if err == nil {
			err = cmp.Or(ctx.Err(), batch.Append(part))
		}
		if err != nil {
			return nil, err
		}
		if batch.Footprint() >= d.memory() {
			break
		}
	}
	if batch.Footprint() < d.memory() {
		return batch, nil
	}
	indexed, err := d.Index.Columns(d.stored(batch))
	if err != nil {
		return nil, fault.Usage(err)
	}
	p := passes{Draft: d, batch: batch, packing: cmp.Or(d.Packing, NewPacking())}
	// A part's size is known only from a sample, and its rows may be wider than the first.
	p.partRows = batch.Rows() * 7 / 8
	p.keys = d.Schema.Select(func(n *schema.Node) bool {
		return slices.ContainsFunc(indexed, func(c qbeast.Column) bool { return d.Schema.Root.Child(c.Name) == n })
	})
	if d.isPartitioned() {
		return batch, p.indexByPartition(ctx, rows)
	}
	return batch, p.indexInParts(ctx, rows)
}

// passes index more rows than fit in memory.
type passes struct {
	*Draft
	// batch is the memory for them, and is left empty. About partRows fit in it.
	batch    *column.Batch
	partRows int
	// keys has the indexed columns.
	keys    *schema.Schema
	packing string
}

// indexByPartition sorts the rows into their partitions on disk. It then indexes as many of those at a time as fit in memory.
func (p passes) indexByPartition(ctx context.Context, rows Source) error {
	spill, err := newSpill()
	if err != nil {
		return err
	}
	defer spill.file.Close()
	sample, parts, counts := p.newSampler(), map[string]int{}, map[int]int{}
	err = p.fill(ctx, rows(p.Schema), func() error {
		sample.add(p.batch.View(p.keys))
		split := p.partitions.Split(p.batch)
		places := make([]int, len(split))
		for i, rows := range split {
			values, err := p.partitions.Values(p.batch, int(rows[0]))
			if err != nil {
				return fault.Permanent(err)
			}
			if _, isKnown := parts[values.Key()]; !isKnown {
				parts[values.Key()] = len(parts)
			}
			places[i] = parts[values.Key()]
			counts[places[i]] += len(rows)
		}
		return InParallel(ctx, split, func(_ context.Context, i int, rows []uint32) error { return spill.write(places[i], p.batch, rows) })
	})
	if err == nil { // Otherwise each partition might outgrow the revision of the one before.
		err = fault.Usage(p.Index.Fit(sample.rows))
	}
	for first := 0; first < len(parts) && err == nil; {
		end, total := first+1, counts[first]
		for ; end < len(parts) && total+counts[end] <= p.partRows; end++ {
			total += counts[end]
		}
		some := func(wanted *schema.Schema) Batches { return spill.read(first, end, wanted) }
		if total > p.partRows {
			err = p.indexInParts(ctx, some)
		} else {
			err = p.fill(ctx, some(p.Schema), func() error { return p.indexBatch(ctx, p.batch, p.packing) })
		}
		first = end
	}
	return err
}

// indexInParts samples rows of one partition, sorts them into parts on disk, and indexes each part.
func (p passes) indexInParts(ctx context.Context, rows Source) error {
	plan, err := p.plan(ctx, rows)
	if err != nil {
		return err
	}
	spill, err := newSpill()
	if err != nil {
		return err
	}
	defer spill.file.Close()

	batch, parts := p.batch, 0
	err = p.fill(ctx, rows(p.Schema), func() error {
		split, err := plan.Split(batch)
		if err != nil {
			return err
		}
		parts = len(split)
		return InParallel(ctx, split, func(_ context.Context, part int, rows []uint32) error {
			if len(rows) == 0 {
				return nil
			}
			return spill.write(part, batch, rows)
		})
	})
	for part := 0; part < parts && err == nil; part++ {
		err = p.fill(ctx, spill.read(part, part+1, p.Schema), func() error {
			files, err := plan.Index(batch)
			if err != nil {
				return err
			}
			return p.writeIndexed(ctx, batch, files, p.packing)
		})
	}
	return err
}

// fill calls full each time that the batch has taken the memory allowed, and for the rest. It leaves the batch empty.
func (p passes) fill(ctx context.Context, rows Batches, full func() error) error {
	batch := p.batch
	batch.Truncate(0)
	defer batch.Truncate(0)
	for part, err := range rows {
		if err == nil {
			err = cmp.Or(ctx.Err(), batch.Append(part))
		}
		if err == nil && batch.Footprint() >= p.memory() {
			err = full()
			batch.Truncate(0)
		}
		if err != nil {
			return err
		}
	}
	if batch.Rows() == 0 {
		return nil
	}
	return full()
}

func (p passes) plan(ctx context.Context, rows Source) (*qbeast.Plan, error) {
	s, conformed := p.newSampler(), column.NewBatch(p.keys)
	for part, err := range rows(p.keys) {
		conformed.Truncate(0)
		if err == nil {
			err = cmp.Or(ctx.Err(), conformed.Append(part))
		}
		if err != nil {
			return nil, err
		}
		s.add(conformed)
	}
	plan, err := p.Index.Plan(s.rows, s.stride, p.partRows)
	return plan, fault.Usage(err)
}

func (p passes) newSampler() *sampler {
	return &sampler{rows: column.NewBatch(p.keys), stride: 1, memory: p.memory() / 2, random: rand.New(rand.NewPCG(0, 0))}
}

// sampler keeps one row in stride, and doubles that whenever it has too many.
type sampler struct {
	rows   *column.Batch
	stride int
	memory int64
	random *rand.Rand
	// skip is how many rows come before the next one to keep.
	skip int
}

func (s *sampler) add(batch *column.Batch) {
	// The steps are uneven, so that periodic data cannot mislead it.
	for ; s.skip < batch.Rows(); s.skip += 1 + s.random.IntN(2*s.stride-1) {
		s.rows.AppendRow(batch, s.skip)
	}
	s.skip -= batch.Rows()
	for s.rows.Rows() > sampleRows || s.rows.Rows() > 1 && s.rows.Footprint() > s.memory {
		half := column.NewBatch(s.rows.Schema)
		for row := 0; row+1 < s.rows.Rows(); row += 2 {
			half.AppendRow(s.rows, row+s.random.IntN(2))
		}
		s.rows, s.stride = half, 2*s.stride
	}
}
