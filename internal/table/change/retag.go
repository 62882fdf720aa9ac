package change

import (
	"cmp"
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Retag adds files again, with tags that are in today's form and sound alone. No data is rewritten.
// With no files, it only declares the index.
type Retag struct {
	Operation string
	Files     []*table.File
}

// Write implements [table.Change].
func (r Retag) Write(_ context.Context, d *table.Draft) error {
	for _, f := range r.Files {
		add, placement := f.Add(), f.Placement()
		placement.Blocks = append(placement.Blocks, d.Base.Index.MissingCuts(placement.Blocks)...)
		add.Tags = placement.Retag(add.Tags)
		d.Add(&table.File{File: txn.Pack(add), Revision: f.Revision, Rows: f.Rows})
	}
	return d.ToStaging(d.Base.Schema)
}

// Rebase implements [table.Change].
func (r Retag) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := d.Extend(now)
	effect.Kind, effect.Operation, effect.Rearranges, effect.Removes = Amended, r.Operation, true, r.Files
	return effect, cmp.Or(now.CheckHas(r.Files), err)
}
