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

func (d *Draft) memory() int64 {
	return min(cmp.Or(d.Table.options.BatchSize, column.MaxSize), column.MaxSize)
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
	return batch, d.indexInPasses(ctx, rows, batch)
}

// indexInPasses samples the rows, sorts them into parts on disk, and indexes each
// part. batch holds as many of them as fit in memory, and is left empty.
func (d *Draft) indexInPasses(ctx context.Context, rows Source, batch *column.Batch) error {
	plan, err := d.plan(ctx, rows, batch)
	if err != nil {
		return err
	}
	spill, err := newSpill()
	if err != nil {
		return err
	}
	defer spill.file.Close()

	var parts int
	err = d.fill(ctx, batch, rows(d.Schema), func() error {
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
	packing := cmp.Or(d.Packing, NewPacking())
	for part := 0; part < parts && err == nil; part++ {
		err = d.fill(ctx, batch, spill.read(part), func() error {
			files, err := plan.Index(batch)
			if err != nil {
				return err
			}
			return d.writeIndexed(ctx, batch, files, packing)
		})
	}
	return err
}

// fill calls full each time that batch has taken the memory allowed, and for the rest. It leaves batch empty.
func (d *Draft) fill(ctx context.Context, batch *column.Batch, rows Batches, full func() error) error {
	batch.Truncate(0)
	defer batch.Truncate(0)
	for part, err := range rows {
		if err == nil {
			err = cmp.Or(ctx.Err(), batch.Append(part))
		}
		if err == nil && batch.Footprint() >= d.memory() {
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

func (d *Draft) plan(ctx context.Context, rows Source, first *column.Batch) (*qbeast.Plan, error) {
	indexed, err := d.Index.Columns(first)
	if err != nil {
		return nil, fault.Usage(err)
	}
	keys := d.Schema.Select(func(n *schema.Node) bool {
		return slices.ContainsFunc(indexed, func(c qbeast.Column) bool { return d.Schema.Root.Child(c.Name) == n })
	})
	s := sampler{rows: column.NewBatch(keys), stride: 1, memory: d.memory() / 2, random: rand.New(rand.NewPCG(0, 0))}
	conformed := column.NewBatch(keys)
	for part, err := range rows(keys) {
		conformed.Truncate(0)
		if err == nil {
			err = cmp.Or(ctx.Err(), conformed.Append(part))
		}
		if err != nil {
			return nil, err
		}
		s.add(conformed)
	}
	// A part's size is known only from the sample, and its rows may be wider than the first.
	plan, err := d.Index.Plan(s.rows, s.stride, first.Rows()*7/8)
	return plan, fault.Usage(err)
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
