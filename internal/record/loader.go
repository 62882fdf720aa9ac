package record

import (
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Loader makes a table's rows of files, by the same [Layout] as a [Writer] does of records.
type Loader struct {
	// Source is the schema to read the files with, and Schema that of the rows.
	Source, Schema *schema.Schema
	// Counts are of the files' records so far.
	Counts
	// Changes are those of the batch that [Loader.Shape] has just yielded. They are nil unless the layout is keyed.
	Changes *keyed.Changes

	layout Layout
	table  *schema.Schema
	plan   plan
}

// NewLoader takes the table's schema, which may be nil. infer returns its argument with the columns that the files add.
func (l Layout) NewLoader(table *schema.Schema, infer func(base *schema.Schema) (*schema.Schema, error)) (*Loader, error) {
	l.envelope = nil // Files hold plain rows.
	p, err := l.evolve(table, nil, infer)
	if err == nil && l.Shapes() {
		err = p.conflict
	}
	loader := &Loader{Source: p.decoded, Schema: p.rows, layout: l, table: table, plan: p}
	if l.IsKeyed() {
		loader.Changes = &keyed.Changes{Key: l.Key()}
	}
	return loader, err
}

// Warnings remark on the names in the settings of shape that the files lack. It reads only the first of their JSON records.
func (l *Loader) Warnings(records iter.Seq[[]byte]) []string {
	if !l.layout.Shapes() {
		return nil
	}
	return l.layout.unseen(l.table, l.plan, func(yield func(*kgo.Record) bool) {
		for value := range records {
			if !yield(&kgo.Record{Value: value}) {
				return
			}
		}
	})
}

// Shape turns batches of Source into batches of Schema, each valid until the next. The first misfit is an error.
func (l *Loader) Shape(batches iter.Seq2[*column.Batch, error]) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		rows, rescued := column.NewBatch(l.Schema), l.layout.rescuedLeaf(l.Source)
		for batch, err := range batches {
			if err != nil {
				yield(nil, err)
				return
			}
			if !l.layout.Shapes() {
				l.addWritten(batch, rescued, 0)
				if !yield(batch, nil) {
					return
				}
				continue
			}
			before := l.Written + l.Filtered
			for piece := range l.plan.shaper.Apply(batch, l.layout.pieceBytes()) {
				rows.Truncate(0)
				err := l.plan.appendTo(rows, piece.Rows)
				if len(piece.Failed) > 0 {
					err = inFiles(before+int64(piece.Failed[0].Record), piece.Failed[0].Err)
				} else if err == nil && l.Changes != nil {
					err = l.noteChanges(rows, piece, before)
				}
				l.addShaped(batch, rescued, piece.Records, piece.End-piece.First)
				if (err != nil || rows.Rows() > 0) && !yield(rows, err) || err != nil {
					return
				}
			}
		}
	}
}

// noteChanges sets Changes to those of a piece's rows. Its batch came after so many records.
func (l *Loader) noteChanges(rows *column.Batch, piece shape.Piece, before int64) (err error) {
	l.Changes.List, err = l.plan.key.appendChanges(l.Changes.List[:0], rows, 0, piece, l.layout.pieceBytes())
	if err != nil {
		return inFiles(before+int64(piece.Records[len(l.Changes.List)]), err)
	}
	for i, record := range piece.Records {
		l.Changes.List[i].Record = record - uint32(piece.First)
	}
	return nil
}

func inFiles(record int64, err error) error {
	return fmt.Errorf("record %d of the files: %w", record+1, err)
}
