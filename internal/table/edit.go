package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// edit changes rows on their way through a rewrite. Given the columns that are
// wanted, it returns those to read, and what makes the one from the other.
type edit func(wanted *schema.Schema) (reads *schema.Schema, apply editor)

// editor returns rows that are valid until its next call.
type editor func(*column.Batch) (*column.Batch, error)

// without leaves out the rows that pass a filter on the columns of s.
func without(s *schema.Schema, where *filter.Filter) edit {
	return func(wanted *schema.Schema) (*schema.Schema, editor) {
		reads, err := schema.Merge(wanted, cmp.Or(s.Project(where.Columns()), wanted))
		if err != nil {
			return wanted, func(*column.Batch) (*column.Batch, error) { return nil, ErrSchemaChanged }
		}
		kept, matched := column.NewBatch(reads), []bool(nil)
		return reads, func(rows *column.Batch) (*column.Batch, error) {
			matched, err = where.Match(rows, matched)
			if err != nil || !slices.Contains(matched, true) {
				return rows, err
			}
			kept.Truncate(0)
			for row, goes := range matched {
				if !goes {
					kept.AppendRow(rows, row)
				}
			}
			return kept, nil
		}
	}
}

// converted gives rows the columns that a plan leads to.
func converted(plan *alter.Plan) edit {
	return func(wanted *schema.Schema) (*schema.Schema, editor) {
		converter := plan.Converter(wanted)
		return converter.Reads, converter.Convert
	}
}

// readEdited is [Table.Read] after an edit, which may be nil.
func (t *Table) readEdited(ctx context.Context, f *File, wanted *schema.Schema, edit edit) batches {
	if edit == nil {
		return t.Read(ctx, f, wanted)
	}
	reads, apply := edit(wanted)
	return func(yield func(*column.Batch, error) bool) {
		for rows, err := range t.readAs(ctx, f, reads) {
			if err == nil {
				rows, err = apply(rows)
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

// readAs is [Table.Read] in s itself, with nulls for the columns that the file lacks.
func (t *Table) readAs(ctx context.Context, f *File, s *schema.Schema) batches {
	return func(yield func(*column.Batch, error) bool) {
		rows := column.NewBatch(s)
		for part, err := range t.Read(ctx, f, s) {
			if rows.Truncate(0); err == nil {
				err = cmp.Or(ctx.Err(), rows.Append(part))
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}
