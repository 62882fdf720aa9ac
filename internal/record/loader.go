package record

import (
	"iter"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Loader makes a table's rows of files, by the same [Layout] as a [Writer] does of records.
type Loader struct {
	// Source is the schema to read the files with, and Schema that of the rows.
	Source, Schema *schema.Schema
	// Counts are of the files' rows so far.
	Counts
	Warnings []string
}

// NewLoader takes the table's schema, which may be nil. infer returns its argument with the columns that the files add.
func (l Layout) NewLoader(table *schema.Schema, infer func(base *schema.Schema) (*schema.Schema, error)) (*Loader, error) {
	s, err := l.Complete(table)
	if err == nil && (s == nil || l.Evolves) {
		s, err = infer(s)
	}
	if err == nil {
		s, err = l.Complete(s)
	}
	return &Loader{Source: s, Schema: s}, err
}

// Shape turns batches of Source into batches of Schema.
func (l *Loader) Shape(batches iter.Seq2[*column.Batch, error]) iter.Seq2[*column.Batch, error] {
	rescued := l.Source.Root.Child(decode.RescuedColumn)
	return func(yield func(*column.Batch, error) bool) {
		for batch, err := range batches {
			for row := 0; err == nil && row < batch.Rows(); row++ {
				l.Written++
				if rescued != nil && !batch.Columns[rescued.FirstLeaf].IsNull(row) {
					l.Rescued++
				}
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}
