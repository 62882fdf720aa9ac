package datafile

import (
	"cmp"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
)

const (
	// A page holds at most pageRows rows, and about pageBytes of the widest column.
	pageRows  = 20_000
	pageBytes = 1 << 20
	// A row group ends with the first page that reaches either of these.
	groupRows  = 128_000
	groupBytes = 128 << 20
)

// Body is the encoded columns of a file, which [Encoder.Assemble] puts together.
type Body struct {
	batch  *column.Batch
	runs   [][]uint32
	groups []*rowGroup
}

type rowGroup struct {
	pages  [][]uint32
	rows   int
	chunks []chunk
}

// EncodeBodies encodes files, each of which is runs of batch's rows, on a share of the cores that is theirs of the batch.
// No page holds rows of two runs, so runs of similar rows give pages tight bounds.
//
// A file's rows lie all over the batch. Taking one column through all the files keeps it in the processor's cache.
func EncodeBodies(batch *column.Batch, files [][][]uint32, shortcuts Shortcuts) ([]Body, error) {
	bodies, limits := make([]Body, len(files)), limitsOf(batch)
	var groups []*rowGroup
	var rows int
	for i, runs := range files {
		bodies[i] = Body{batch, runs, limits.paginate(runs)}
		groups = append(groups, bodies[i].groups...)
	}
	for _, g := range groups {
		g.chunks, rows = make([]chunk, len(batch.Columns)), rows+g.rows
	}
	errs := make([]error, len(batch.Columns)*len(groups))
	share := cores.For(batch.Rows()*len(batch.Columns)) * rows / max(batch.Rows(), 1)
	cores.Each(len(errs), share, func(i int) {
		leaf, g := i/len(groups), groups[i%len(groups)]
		g.chunks[leaf], errs[i] = encodeChunk(batch.Columns[leaf], g, shortcuts.of(leaf))
	})
	return bodies, cmp.Or(errs...)
}

func (b Body) size() (bytes int) {
	for _, g := range b.groups {
		for i := range g.chunks {
			bytes += len(g.chunks[i].data)
		}
	}
	return bytes
}

// limits are the most rows of a page and of a row group.
type limits struct{ page, group int }

func limitsOf(batch *column.Batch) limits {
	count, widest := max(batch.Rows(), 1), 1
	for _, c := range batch.Columns {
		widest = max(widest, (len(c.Data)+8*len(c.Words))/count)
	}
	return limits{min(max(pageBytes/widest, 1), pageRows), min(groupBytes/max(int(batch.Size())/count, 1), groupRows)}
}

func (l limits) paginate(runs [][]uint32) (groups []*rowGroup) {
	var last *rowGroup
	for _, run := range runs {
		for page := range slices.Chunk(run, l.page) {
			if last == nil || last.rows >= l.group {
				last = &rowGroup{}
				groups = append(groups, last)
			}
			last.pages, last.rows = append(last.pages, page), last.rows+len(page)
		}
	}
	return groups
}
