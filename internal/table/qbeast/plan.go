package qbeast

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Plan indexes more rows than fit in memory, with the layout that they would
// have had if they did. From a sample of them all it fixes the cuts and the
// first splits. The rows are then sorted into parts, and each part is indexed alone.
type Plan struct {
	writer   *Writer
	fileRows int
	prefixes [][]byte
	rulers   []ruler
	cuts     map[CubeID]Weight
	tree     kdTree
}

// Plan takes a sample, which needs only the indexed columns, and in which one
// row stands for stride. A part has up to about partRows rows, unless equal rows make it larger.
func (w *Writer) Plan(sample *column.Batch, stride, partRows int) (*Plan, error) {
	columns, err := w.admit(sample)
	if err != nil {
		return nil, err
	}
	const slack = 2 // The packer's largest file, against the rows that it aims at.
	plan := &Plan{writer: w, fileRows: min(w.fileRows(), max(partRows/slack, 1)), prefixes: sharedPrefixes(columns), cuts: map[CubeID]Weight{}}
	p := locate(columns, w.revision, plan.prefixes)
	rows := sample.Rows() * stride

	placer := newPlacer(w.revision, w.tree, p)
	placer.stride = float64(stride)
	placer.place(p.inside)
	for _, cube := range placer.cubes {
		plan.cuts[cube.id] = cube.cut
	}

	plan.rulers = w.rulers(columns, p, column.Sequence(sample.Rows()), rows)
	packer := packer{space: p, stride: stride, rulers: plan.rulers, fileRows: plan.fileRows, partRows: partRows}
	packer.grow(p.inside, tierBounds(rows, plan.fileRows))
	plan.tree = packer.tree
	return plan, nil
}

// Split returns the rows of batch that belong to each part.
func (plan *Plan) Split(batch *column.Batch) [][]uint32 {
	p := locate(plan.writer.columns(batch), plan.writer.revision, plan.prefixes)
	return append(plan.tree.route(p, p.inside), p.outside)
}

// Index places the rows of one part in cubes and files.
func (plan *Plan) Index(part *column.Batch) []File {
	w := plan.writer
	p := locate(w.columns(part), w.revision, plan.prefixes)
	return w.files(p, plan.cuts, func(rows []uint32) [][][]uint32 {
		packer, sample := newPacker(p, rows, plan.fileRows)
		packer.rulers = plan.rulers
		packer.grow(sample, nil)
		return packer.pack(rows)
	})
}
