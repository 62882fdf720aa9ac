package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// rewrite is the one way in which files are replaced by others made from their rows.
type rewrite struct {
	files []*File
	// revision takes the rows. Staging stands for the newest, which may be outgrown.
	revision int64
	fileRows int
	packing  string
	// edit, if set, changes the rows on their way.
	edit edit
	// stages sends the rows to the staging area, if they fit in memory.
	stages bool
	// onRead and onWrite, if set, hear of each file, one at a time.
	onRead, onWrite func(*File)
}

// IndexFiles replaces files with indexed ones in the newest revision. It
// fails with [txn.ErrConflict] if another writer gets to one of them first.
func (t *Table) IndexFiles(ctx context.Context, files []*File) (Commit, error) {
	return t.rearrange(ctx, rewrite{files: files})
}

// rearrange commits a rewrite that changes no row.
func (t *Table) rearrange(ctx context.Context, r rewrite) (Commit, error) {
	return t.rewrite(ctx, r, change{transaction: txn.Transaction{Operation: "OPTIMIZE", Rearranges: true}, replaces: r.files, yields: pauseRewrites})
}

// rewrite commits c, with the files that r makes.
func (t *Table) rewrite(ctx context.Context, r rewrite, c change) (Commit, error) {
	if err := t.sitOut(ctx, c.yields); err != nil {
		return Commit{}, err
	}
	c.write = func(ctx context.Context) (*draft, error) {
		d, err := t.newRewrite(ctx, r.revision, c.replaces)
		if err != nil {
			return nil, err
		}
		d.yields, d.packing, d.index.FileRows = c.yields, r.packing, r.fileRows
		for _, f := range c.replaces {
			d.index.Forget(f.Placement)
		}
		return d, d.rewrite(ctx, r)
	}
	commit, err := t.apply(ctx, c)
	if errors.Is(err, ErrSchemaChanged) { // The alteration has replaced these files too.
		err = fmt.Errorf("%w: %w", txn.ErrConflict, err)
	}
	return commit, err
}

func (t *Table) newRewrite(ctx context.Context, revision int64, leaving []*File) (*draft, error) {
	var dependents []*File
	if err := t.withTurn(ctx, func() error { dependents = t.view.dependents(leaving); return t.view.checkHas(leaving) }); err != nil {
		return nil, err
	}
	if len(dependents) > 0 {
		if _, err := t.retag(ctx, "OPTIMIZE", dependents); err != nil {
			return nil, err
		}
	}
	s := t.Schema()
	if revision == qbeast.Staging {
		return t.newAppend(ctx, s, true, leaving...)
	}
	return t.newDraft(ctx, s, func(index *qbeast.Index) (*qbeast.Writer, error) {
		if err := t.view.checkHas(leaving); err != nil {
			return nil, err
		} else if index.Revisions[revision] == nil {
			return nil, fmt.Errorf("%w: revision %d is gone", txn.ErrConflict, revision)
		}
		w, err := index.Rewrite(s, index.Revisions[revision], t.view.tree(revision))
		w.Coverage = t.view.coverage(leaving)
		return w, err
	})
}

// rewrite adds the rows of r's files to the draft.
func (d *draft) rewrite(ctx context.Context, r rewrite) error {
	var rows int64
	var reported int
	before := d.written.Rows
	d.sources, d.onWrite = append(d.sources, r.files...), r.onWrite
	rest, err := d.collect(ctx, func(wanted *schema.Schema) batches {
		return func(yield func(*column.Batch, error) bool) {
			rows = 0
			for i, f := range r.files {
				for part, err := range d.table.readEdited(ctx, f, wanted, r.edit) {
					if !yield(part, err) {
						return
					}
					rows += int64(part.Rows())
				}
				if r.onRead != nil && wanted == d.schema && i == reported {
					reported++
					r.onRead(f)
				}
			}
		}
	})
	if err == nil && r.stages {
		err = d.stage(ctx, rest)
	} else if err == nil {
		err = d.indexBatch(ctx, rest)
	}
	if wrote := d.written.Rows - before; err == nil && rows != wrote {
		return fmt.Errorf("a rewrite read %d rows and wrote %d, so it was not committed; please report this", rows, wrote)
	}
	return err
}

// dependents returns the files that would stay, and may rely on a cut that only the leaving ones record.
func (v *view) dependents(leaving []*File) (files []*File) {
	revisions, paths := map[int64]bool{}, map[string]bool{}
	for _, f := range leaving {
		if f.Revision != qbeast.Staging {
			revisions[f.Revision], paths[f.Path] = true, true
		}
	}
	if len(revisions) == 0 {
		return nil
	}
	for _, f := range v.files {
		if revisions[f.Revision] && !paths[f.Path] && f.Tags[packingTag] == "" && len(v.index.MissingCuts(f.Blocks)) > 0 {
			files = append(files, f)
		}
	}
	return files
}

// retag adds files again with tags that are in today's form and sound alone. No data is rewritten.
func (t *Table) retag(ctx context.Context, operation string, files []*File) (Commit, error) {
	return t.apply(ctx, change{
		transaction: txn.Transaction{Operation: operation, Rearranges: true},
		replaces:    files,
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newAppend(ctx, t.Schema(), false)
			if err != nil {
				return nil, err
			}
			for _, f := range files {
				add, placement := *f.Add, f.Placement
				placement.Blocks = slices.Concat(f.Blocks, d.base.Index.MissingCuts(f.Blocks))
				add.Tags = placement.Retag(add.Tags)
				d.add(&add, f.Rows)
			}
			return d, nil
		},
	})
}
