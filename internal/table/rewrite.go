package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// rewrite is a rearrangement of some files.
type rewrite struct {
	files []*File
	// revision takes the rows. Staging stands for the newest, which may be outgrown.
	revision int64
	fileRows int
	packing  string
	// progress, if set, hears of each file that has been read.
	progress func(*File)
}

// IndexFiles replaces files with indexed ones in the newest revision. It
// fails with [txn.ErrConflict] if another writer gets to one of them first.
func (t *Table) IndexFiles(ctx context.Context, files []*File) (Commit, error) {
	return t.rewrite(ctx, rewrite{files: files})
}

func (t *Table) rewrite(ctx context.Context, r rewrite) (Commit, error) {
	commit, err := t.apply(ctx, change{
		transaction: txn.Transaction{Operation: "OPTIMIZE", Rearranges: true},
		replaces:    r.files,
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newRewrite(ctx, r)
			if err != nil {
				return nil, err
			}
			d.packing, d.index.FileRows = r.packing, r.fileRows
			return d, d.rewrite(ctx, r)
		},
	})
	if errors.Is(err, ErrSchemaChanged) {
		err = fmt.Errorf("%w: %w", txn.ErrConflict, err)
	}
	return commit, err
}

func (t *Table) newRewrite(ctx context.Context, r rewrite) (*draft, error) {
	var dependents []*File
	if err := t.withTurn(ctx, func() error { dependents = t.view.dependents(r.files); return nil }); err != nil {
		return nil, err
	}
	if len(dependents) > 0 {
		if _, err := t.retag(ctx, "OPTIMIZE", dependents); err != nil {
			return nil, err
		}
	}
	s := t.Schema()
	if r.revision == indexer.Staging {
		return t.newAppend(ctx, s, true, r.files...)
	}
	return t.newDraft(ctx, s, func(index *indexer.Index) (*indexer.Writer, error) {
		if index.Revisions[r.revision] == nil {
			return nil, fmt.Errorf("%w: revision %d is gone", txn.ErrConflict, r.revision)
		}
		w, err := index.Rewrite(s, index.Revisions[r.revision], t.view.tree(r.revision))
		w.Coverage = t.view.coverage(r.files)
		return w, err
	})
}

func (d *draft) rewrite(ctx context.Context, r rewrite) error {
	for _, f := range r.files {
		d.index.Forget(f.Placement)
	}
	var rows int64
	var reported int
	rest, err := d.collect(ctx, func(wanted *schema.Schema) batches {
		return func(yield func(*column.Batch, error) bool) {
			rows = 0
			for i, f := range r.files {
				for part, err := range d.table.Read(ctx, f, wanted) {
					if !yield(part, err) {
						return
					}
					rows += int64(part.Rows())
				}
				if r.progress != nil && wanted == d.schema && i == reported {
					reported++
					r.progress(f)
				}
			}
		}
	})
	if err == nil {
		err = d.indexBatch(ctx, rest)
	}
	if err == nil && rows != d.written.Rows {
		return fmt.Errorf("a rewrite read %d rows and wrote %d, so it was not committed; please report this", rows, d.written.Rows)
	}
	return err
}

// dependents returns the files that would stay, and may rely on a cut that only the leaving ones record.
func (v *view) dependents(leaving []*File) (files []*File) {
	revisions, paths := map[int64]bool{}, map[string]bool{}
	for _, f := range leaving {
		if f.Revision != indexer.Staging {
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
