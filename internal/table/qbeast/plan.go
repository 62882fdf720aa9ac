package qbeast

import (
	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Plan is an [indexer.Plan] for batches. It indexes more rows than fit in memory.
type Plan struct {
	writer *Writer
	plan   *indexer.Plan
}

// Plan takes a sample, which needs only the indexed columns, and in which one
// row stands for stride. A part has up to about partRows rows, unless equal rows make it larger.
func (w *Writer) Plan(sample *column.Batch, stride, partRows int) (*Plan, error) {
	points, err := w.prepare(sample)
	if err != nil {
		return nil, err
	}
	ix := w.indexer(sample, sample.Rows()*stride)
	plan, err := ix.Plan(points, stride, partRows)
	ix.Coverage = nil // It has served its purpose, and would keep the sample in memory.
	return &Plan{w, plan}, err
}

// Split returns the rows of batch that belong to each part.
func (p *Plan) Split(batch *column.Batch) ([][]uint32, error) {
	return p.plan.Split(p.writer.points(batch))
}

// Index places the rows of one part in cubes and files.
func (p *Plan) Index(part *column.Batch) ([]File, error) {
	return p.writer.record(p.plan.Index(p.writer.points(part)))
}
