package qbeast

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// File is some rows of a batch, to be stored together.
type File struct {
	Placement
	// Runs are row numbers in the order to write them. A run's rows are close in every indexed column.
	Runs [][]uint32
}

// Writer indexes the batches of one commit, and collects the revisions that
// the commit must declare. It is not safe for concurrent use.
type Writer struct {
	// FileRows, if set and below the cube size, is about the rows in a file.
	FileRows int
	// Coverage, if set, returns the share of the table's rows, counting that many new
	// ones, that lie within the range of c. Files are split where they span the most rows.
	Coverage func(c *column.Column, rows int) float64

	// tableRows, if set, are those of a table whose files grow with it.
	tableRows int64

	base     *Index
	table    string
	settings Settings
	// transformers is nil until auto-indexing has chosen, for the reasons in choice.
	transformers []transform.Transformer
	choice       string
	// hints apply to the next batch only.
	hints []transform.Hint

	// used are the revisions that have been given files, and declared those that base lacks.
	used, declared []*Revision
	// revision takes the rows, and tree describes it. Unless it is fixed, a batch may outgrow it.
	revision *Revision
	tree     *Tree
	fixed    bool
}

var errNoColumns = errors.New("a new table needs columns to index; name them, or auto, with --columns-to-index or index.columns")

// Check returns the error that Append would. s may be nil if it is not known yet.
func (ix *Index) Check(s *schema.Schema, changes Settings) (err error) {
	if s != nil {
		_, err = ix.Append("", s, nil, changes)
	} else if ix.LacksColumns(changes) {
		err = errNoColumns
	}
	return err
}

// LacksColumns reports whether, after the changes, there are neither columns to index nor leave to choose them.
func (ix *Index) LacksColumns(changes Settings) bool {
	settings := ix.Settings.with(changes)
	return settings.Columns == nil && settings.Auto == 0
}

// Append returns a writer that adds rows of s to the newest revision, whose
// tree it takes over, and starts a new one when they or the changes need it.
// table is the table's location.
func (ix *Index) Append(table string, s *schema.Schema, tree *Tree, changes Settings) (*Writer, error) {
	w := &Writer{base: ix, table: table, settings: ix.Settings.with(changes), tree: tree}
	stats := w.settings.ColumnStats
	if ix.Newest != Staging {
		w.revision, stats = ix.Revisions[ix.Newest], changes.ColumnStats
	}
	switch {
	case w.settings.Columns != nil:
		return w, w.setUp(s, stats, changes.ColumnStats != "")
	case w.settings.Auto == 0:
		return nil, errNoColumns
	default:
		return w, nil
	}
}

func (w *Writer) setUp(s *schema.Schema, stats string, strict bool) (err error) {
	w.transformers, err = w.settings.Columns.transformers(s)
	if err != nil {
		return err
	}
	w.settings.Columns, w.settings.Auto = columnsOf(w.transformers), 0
	if w.base.Revisions[Staging] == nil {
		staging := Revision{CubeSize: w.settings.CubeSize}
		for _, t := range w.transformers {
			staging.Transformers = append(staging.Transformers, transform.Transformer{Column: t.Column})
		}
		w.addRevision(unclustered(staging, Staging))
	}
	w.hints, err = hints(stats, w.transformers, strict)
	return err
}

// Rewrite returns a writer that puts rows back into their own revision, whose tree it takes over.
func (ix *Index) Rewrite(s *schema.Schema, revision *Revision, tree *Tree) (_ *Writer, err error) {
	w := &Writer{base: ix, settings: ix.Settings, revision: revision, tree: tree, fixed: true}
	w.transformers, err = columnsOf(revision.Transformers).transformers(s)
	return w, err
}

// Forget takes a file that is being rewritten out of the domains, which would count its rows twice.
func (w *Writer) Forget(p Placement) {
	if w.revision != nil && p.Revision == w.revision.ID {
		w.tree.Remove(p.Blocks)
	}
}

// Index places every row of batch in a cube and a file.
func (w *Writer) Index(batch *column.Batch) ([]File, error) {
	if batch.Rows() == 0 {
		return nil, nil
	}
	points, err := w.prepare(batch)
	if err != nil {
		return nil, err
	}
	return w.record(w.indexer(batch, batch.Rows()).Index(points))
}

// IndexApart is [Writer.Index] for rows in groups, such as partitions, of which no file may hold two.
// All of them decide the revision. Then each group is placed as an append of its own would be.
func (w *Writer) IndexApart(batch *column.Batch, groups [][]uint32) (files []File, _ error) {
	if len(groups) <= 1 {
		return w.Index(batch)
	}
	if err := w.Fit(batch); err != nil {
		return nil, err
	}
	keys := batch.View(batch.Schema.Select(w.indexes))
	group := column.NewBatch(keys.Schema)
	for _, rows := range groups {
		group.Truncate(0)
		for _, row := range rows {
			group.AppendRow(keys, int(row))
		}
		placed, err := w.record(w.indexer(group, len(rows)).Index(w.points(group)))
		if err != nil {
			return nil, err
		}
		for _, f := range placed {
			for _, run := range f.Runs {
				for i, row := range run {
					run[i] = rows[row]
				}
			}
		}
		files = append(files, placed...)
	}
	return files, nil
}

func (w *Writer) indexes(n *schema.Node) bool {
	return slices.ContainsFunc(w.transformers, func(t transform.Transformer) bool { return n.Parent.Child(t.Column) == n })
}

// Fit starts a new revision if these rows, or a sample of those to come, have outgrown the current one.
func (w *Writer) Fit(batch *column.Batch) error {
	_, err := w.prepare(batch)
	return err
}

// Columns returns those that are indexed. If that is up to auto-indexing, it chooses from batch.
func (w *Writer) Columns(batch *column.Batch) (_ Columns, err error) {
	if w.transformers == nil {
		w.settings.Columns, w.choice, err = choose(batch, w.settings.Auto)
		if err == nil {
			err = w.setUp(batch.Schema, "", false)
		}
	}
	return columnsOf(w.transformers), err
}

// prepare starts a new revision if batch or the settings have outgrown the current one, and returns its points.
func (w *Writer) prepare(batch *column.Batch) (indexer.Points, error) {
	if _, err := w.Columns(batch); err != nil {
		return indexer.Points{}, err
	}
	points := w.points(batch)
	if !w.fixed {
		next, err := indexer.Settings{Transformers: w.transformers, Hints: w.hints, CubeSize: w.settings.CubeSize}.Revise(w.revision, points)
		if err != nil {
			return points, err
		}
		if next != w.revision {
			next.ID = w.nextID()
			w.revision, w.tree = w.addRevision(next), NewTree(len(w.transformers))
		}
		w.hints = nil
	}
	return points, nil
}

// indexer returns one for batch, which stands for that many rows.
func (w *Writer) indexer(batch *column.Batch, rows int) *indexer.Indexer {
	// An old revision may name another type than its column has now.
	revision := *w.revision
	revision.Transformers = w.transformers
	ix := &indexer.Indexer{Revision: &revision, Tree: w.tree, FileRows: w.fileRows(rows)}
	if columns := indexedColumns(batch, w.transformers); w.Coverage != nil {
		ix.Coverage = func(dimension, rows int) float64 { return w.Coverage(columns[dimension], rows) }
	}
	return ix
}

func (w *Writer) points(batch *column.Batch) indexer.Points {
	return indexer.Points{Columns: valuesOf(indexedColumns(batch, w.transformers))}
}

// record notes the revisions that the indexer's files are in.
func (w *Writer) record(indexed []indexer.File, err error) (files []File, _ error) {
	w.used = append(w.used, w.revision)
	for _, f := range indexed {
		if f.Revision != w.revision.ID {
			w.used = append(w.used, w.overflow())
		}
		files = append(files, File{Placement{f.Revision, f.Blocks}, f.Runs})
	}
	return files, err
}

func (w *Writer) nextID() (id int64) {
	for _, r := range slices.AppendSeq(slices.Clone(w.declared), maps.Values(w.base.Revisions)) {
		if r.ID != Overflow {
			id = max(id, r.ID+1)
		}
	}
	return id
}

// addRevision makes r a new revision of the table.
func (w *Writer) addRevision(r *Revision) *Revision {
	r.CreatedMillis, r.Table = time.Now().UnixMilli(), w.table
	w.declared = append(w.declared, r)
	return r
}

// overflow returns the overflow revision, declaring it if need be.
func (w *Writer) overflow() *Revision {
	if r := w.base.Revisions[Overflow]; r != nil {
		return r
	}
	if i := slices.IndexFunc(w.declared, func(r *Revision) bool { return r.ID == Overflow }); i >= 0 {
		return w.declared[i]
	}
	w.declared = append(w.declared, unclustered(*w.revision, Overflow))
	return w.declared[len(w.declared)-1]
}

// Applied reports whether the changes given to [Index.Append] have taken effect.
func (w *Writer) Applied() bool { return !w.fixed && len(w.used) > 0 }

// Choice returns the columns that auto-indexing chose and why, if it did.
func (w *Writer) Choice() (columns Columns, why string) { return w.settings.Columns, w.choice }

// IsStale reports whether the writer's files and revisions do not fit the index as it now stands.
func (w *Writer) IsStale(now *Index) bool {
	if len(w.declared) > 0 {
		return !maps.EqualFunc(w.base.Revisions, now.Revisions, sameRevision)
	}
	return slices.ContainsFunc(w.used, func(r *Revision) bool { return !sameRevision(r, now.Revisions[r.ID]) })
}

// Declare adds to a table's properties what they lack for the writer's files.
func (w *Writer) Declare(properties map[string]string) error {
	switch _, hasAuto := properties[autoProperty]; {
	case len(w.declared) > 0:
		return declare(properties, w.settings, w.declared)
	case w.transformers == nil && !hasAuto && properties[lastRevisionKey] == "":
		return declareAuto(properties, w.settings)
	default:
		return nil
	}
}
