package change

import (
	"context"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// RowEdit changes rows on their way from old files to new ones. Given the columns
// that are wanted, it returns those to read, and what makes the one from the other.
type RowEdit func(wanted *schema.Schema) (reads *schema.Schema, apply RowEditor)

// RowEditor returns rows that are valid until its next call.
type RowEditor func(*column.Batch) (*column.Batch, error)

// Read yields a file's rows after the edit, which may be nil.
func (edit RowEdit) Read(ctx context.Context, t *table.Table, f *table.File, wanted *schema.Schema) table.Batches {
	if edit == nil {
		return t.Read(ctx, f, wanted)
	}
	reads, apply := edit(wanted)
	return func(yield func(*column.Batch, error) bool) {
		for rows, err := range t.ReadAs(ctx, f, reads) {
			if err == nil {
				rows, err = apply(rows)
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

// rowCopy is the rows of some files, on their way into a draft.
type rowCopy struct {
	files []*table.File
	edit  RowEdit
	// stages sends the rows to the staging area, if they fit in memory.
	stages bool
	// onRead, if set, hears of each file once.
	onRead func(*table.File)
}

func (c rowCopy) into(ctx context.Context, d *table.Draft) error {
	var read int64
	var reported int
	before := d.Written().Rows
	d.CopiesRows = true
	rest, err := d.Collect(ctx, func(wanted *schema.Schema) table.Batches {
		return func(yield func(*column.Batch, error) bool) {
			read = 0
			for i, f := range c.files {
				for part, err := range c.edit.Read(ctx, d.Table, f, wanted) {
					if !yield(part, err) {
						return
					}
					read += int64(part.Rows())
				}
				if c.onRead != nil && wanted == d.Schema && i == reported {
					reported++
					c.onRead(f)
				}
			}
		}
	})
	if err == nil && c.stages {
		err = d.Stage(ctx, rest)
	} else if err == nil {
		err = d.IndexBatch(ctx, rest)
	}
	if wrote := d.Written().Rows - before; err == nil && read != wrote {
		return fmt.Errorf("a rewrite read %d rows and wrote %d, so it was not committed; please report this", read, wrote)
	}
	return err
}
