package inputfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// deltaRows are the rows of some files of a Delta table. They are a [typedRows].
type deltaRows struct {
	ctx   context.Context //nolint:containedctx // The rows are read as a file's bytes are, with no place for one.
	table *table.Table
	files []*table.File
	// plain is the table's schema without what means something only in that table.
	plain *schema.Schema
}

func (fs *Files) addTable(ctx context.Context, at place, folder string) error {
	location := at.locate(folder)
	if location == fs.options.Table {
		return fault.Usagef("a table cannot be loaded from itself; give a new table's location first")
	}
	s, err := fs.options.OpenStore(location)
	if err != nil {
		return err
	}
	t, err := table.OpenDelta(ctx, s, table.Options{ReadOnly: true})
	if err == nil {
		err = t.RequireExists()
	}
	if err != nil {
		return err
	}
	now := t.Snapshot()
	rows := &deltaRows{ctx: ctx, table: t, files: now.Files()}
	rows.plain, err = schema.New(plainFields(now.Schema.Root.Type))
	origin := Origin{Path: folder, Location: location + "#" + now.ID(), Size: now.Totals().Bytes, IsTable: true, Version: now.Version}
	fs.files = append(fs.files, file{Origin: origin, delta: rows})
	return err
}

// plainFields keeps the comments, and gives the fields names that need no column mapping.
func plainFields(t schema.Type) (fields []schema.Field) {
	for _, f := range t.Fields {
		plain := schema.Field{Name: schema.ColumnName(f.Name), Type: f.Type, Nullable: f.Nullable}
		plain.Type.Fields = plainFields(f.Type)
		if comment := f.Metadata["comment"]; comment != nil {
			plain.Metadata = map[string]json.RawMessage{"comment": comment}
		}
		plain.SetTakesJSON(f.TakesJSON())
		fields = append(fields, plain)
	}
	return fields
}

func (d *deltaRows) Schema() *schema.Schema { return d.plain }

func (d *deltaRows) IsUntyped(*schema.Node) bool { return false }

func (d *deltaRows) Rows() int64 { return table.TotalsOf(d.files...).Rows }

func (d *deltaRows) Batches() iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		for _, f := range d.files {
			for rows, err := range d.table.ReadAs(d.ctx, f, d.table.Schema()) {
				if !yield(rows.View(d.plain), err) || err != nil {
					return
				}
			}
		}
	}
}

// dataFiles returns the files with each Delta table taken apart, so that its files too are read at once.
func (fs *Files) dataFiles() (files []file) {
	for _, f := range fs.files {
		if f.delta == nil {
			files = append(files, f)
			continue
		}
		for _, data := range f.delta.files {
			one := *f.delta
			one.files = []*table.File{data}
			files = append(files, file{Origin: Origin{Path: f.Path, Size: data.Size, IsTable: true}, delta: &one})
		}
	}
	return files
}

// KeepAppendedSince leaves of a Delta table only the rows that were appended after a version, and reports whether there are any.
// It fails if rows were deleted or changed too, since a load could not do the same.
func (fs *Files) KeepAppendedSince(o Origin, version int64) (hasRows bool, _ error) {
	f := &fs.files[slices.IndexFunc(fs.files, func(f file) bool { return f.Location == o.Location })]
	appended, err := f.delta.appendedSince(version)
	if err != nil {
		return false, f.named(err)
	}
	f.delta.files, f.Size = appended, table.TotalsOf(appended...).Bytes
	return len(appended) > 0, nil
}

func (d *deltaRows) appendedSince(loaded int64) (files []*table.File, _ error) {
	refuse := func(why string) error {
		return fmt.Errorf("its version %d was loaded before, and %s, so its new rows cannot be told from the old; load it whole with --mode overwrite", loaded, why)
	}
	now := d.table.Snapshot().Version
	if now < loaded {
		return nil, refuse("it is at an earlier version now")
	}
	for version := loaded + 1; version <= now; version++ {
		actions, err := txn.ReadCommit(d.ctx, d.table.Store(), version)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, refuse("its log has been cleaned up since")
		} else if err != nil {
			return nil, err
		}
		for _, a := range actions {
			if a.Remove != nil && a.Remove.DataChange {
				return nil, refuse(fmt.Sprintf("version %d deletes or changes rows", version))
			} else if a.Add != nil && a.Add.DataChange {
				files = append(files, &table.File{File: txn.Pack(a.Add)})
			}
		}
	}
	return files, nil
}
