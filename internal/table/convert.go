package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Conversion is what [Table.Convert] did.
type Conversion struct {
	// Declared means that the table was not a Qbeast table, or had no staging area.
	Declared bool
	// Upgraded counts the files whose tags were from before qbeast-spark 0.6.0.
	Upgraded int
}

// Convert makes a Delta table a Qbeast table of today's format, rewriting no
// data. Files without an index become its staging area.
func (t *Table) Convert(ctx context.Context) (c Conversion, err error) {
	index := t.State().Index
	if !index.IsQbeast() && t.options.Index.Columns == nil && t.options.Index.Auto == 0 {
		return c, fault.Usagef("name the columns to index, or auto, with --columns-to-index")
	}
	if err := t.ApplySettings(); err != nil {
		return c, err
	}
	files, err := t.Files(ctx)
	if err != nil {
		return c, err
	}
	files = slices.DeleteFunc(files, func(f *File) bool { return f.Revision == qbeast.Staging || !qbeast.HasOldTags(f.Tags) })
	c.Upgraded = len(files)
	c.Declared = index.Revisions[qbeast.Staging] == nil && (index.Settings.Auto == 0 || t.changes.Columns != nil)
	if !c.Declared && t.HasNewSettings() {
		return Conversion{}, fault.Usagef("%s is a Qbeast table already, with other index settings; 'load' and 'run' apply new ones", t.Location())
	}
	if !c.Declared && c.Upgraded == 0 {
		return c, nil
	}
	if _, err := t.retag(ctx, "CONVERT TO QBEAST", files); err != nil {
		return c, fmt.Errorf("table %s: %w", t.Location(), err)
	}
	return c, nil
}
