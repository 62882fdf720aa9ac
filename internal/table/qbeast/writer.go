package qbeast

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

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
	// Coverage, if set, returns the share of the table's rows, with so many new
	// ones, that lie within the range of c. Files are cut where they span the most.
	Coverage func(c *column.Column, rows int) float64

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
	if settings := ix.Settings.with(changes); s != nil {
		_, err = ix.Append("", s, nil, changes)
	} else if settings.Columns == nil && settings.Auto == 0 {
		err = errNoColumns
	}
	return err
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
	if w.transformers, err = w.settings.Columns.transformers(s); err != nil {
		return err
	}
	w.settings.Columns, w.settings.Auto = columnsOf(w.transformers), 0
	if w.base.Revisions[Staging] == nil {
		w.declared = append(w.declared, w.newRevision().unclustered(Staging))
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
	columns, err := w.admit(batch)
	if err != nil {
		return nil, err
	}
	p := locate(columns, w.revision, sharedPrefixes(columns))
	return w.files(p, nil, func(rows []uint32) [][][]uint32 {
		packer, sample := newPacker(p, rows, w.fileRows())
		packer.rulers = w.rulers(columns, p, sample, len(rows))
		packer.grow(sample, tierBounds(len(rows), packer.fileRows))
		return packer.pack(rows)
	}), nil
}

// Columns returns those that are indexed. If that is up to auto-indexing, it chooses from batch.
func (w *Writer) Columns(batch *column.Batch) (_ Columns, err error) {
	if w.transformers == nil {
		if w.settings.Columns, w.choice, err = choose(batch, w.settings.Auto); err == nil {
			err = w.setUp(batch.Schema, "", false)
		}
	}
	return columnsOf(w.transformers), err
}

// admit makes the revision fit batch, and returns its indexed columns.
func (w *Writer) admit(batch *column.Batch) ([]*column.Column, error) {
	if _, err := w.Columns(batch); err != nil {
		return nil, err
	}
	columns := w.columns(batch)
	if !w.fixed {
		w.revise(columns)
	}
	return columns, nil
}

func (w *Writer) columns(batch *column.Batch) []*column.Column {
	columns := make([]*column.Column, len(w.transformers))
	for i, t := range w.transformers {
		columns[i] = batch.Columns[batch.Schema.Root.Child(t.Column).FirstLeaf]
	}
	return columns
}

func (w *Writer) fileRows() int {
	return min(cmp.Or(w.FileRows, w.revision.CubeSize), w.revision.CubeSize)
}

// rulers measures the columns by a sample of that many new rows.
func (w *Writer) rulers(columns []*column.Column, p *space, sample []uint32, rows int) (rulers []ruler) {
	for d, c := range columns {
		coverage := 1.0
		if w.Coverage != nil {
			coverage = w.Coverage(c, rows)
		}
		rulers = append(rulers, newRuler(p.keys[d], sample, coverage))
	}
	return rulers
}

// files appends the points to the revision, and those outside it to the overflow. pack returns the runs of each file.
func (w *Writer) files(p *space, planned map[CubeID]Weight, pack func(rows []uint32) [][][]uint32) (files []File) {
	add := func(r *Revision, placer *placer, rows []uint32) {
		placer.place(rows)
		tally := make([]Block, len(placer.cubes))
		for _, runs := range pack(rows) {
			blocks := placer.blocks(runs, tally)
			placer.old.Add(blocks)
			files = append(files, File{Placement{r.ID, blocks}, runs})
		}
	}
	if w.used = append(w.used, w.revision); len(p.inside) > 0 {
		placer := newPlacer(w.revision, w.tree, p)
		placer.planned = planned
		add(w.revision, placer, p.inside)
	}
	if len(p.outside) > 0 {
		overflow := w.overflow()
		w.used = append(w.used, overflow)
		add(overflow, newPlacer(overflow, NewTree(len(p.cells)), p), p.outside)
	}
	return files
}

// revise starts a new revision if the batch or the settings have outgrown the current one.
func (w *Writer) revise(columns []*column.Column) {
	current, next := cmp.Or(w.revision, &Revision{}), w.newRevision()
	outgrown := current.CubeSize != next.CubeSize || !slices.Equal(current.Transformers, next.Transformers)
	for i, t := range w.transformers {
		var old transform.Transformation
		if w.revision != nil {
			old = current.Transformations[i]
		}
		revised, changed := t.Revise(old, transform.Gather(columns[i], t.Needs(old)), w.hints[i])
		next.Transformations, outgrown = append(next.Transformations, revised), outgrown || changed
	}
	clear(w.hints)
	if outgrown {
		w.declared = append(w.declared, next)
		w.revision, w.tree = next, NewTree(len(columns))
	}
}

func (w *Writer) newRevision() *Revision {
	r := &Revision{CreatedMillis: time.Now().UnixMilli(), Table: w.table, CubeSize: w.settings.CubeSize, Transformers: w.transformers}
	for _, other := range slices.AppendSeq(slices.Clone(w.declared), maps.Values(w.base.Revisions)) {
		if other.ID != Overflow {
			r.ID = max(r.ID, other.ID+1)
		}
	}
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
	w.declared = append(w.declared, w.revision.unclustered(Overflow))
	return w.declared[len(w.declared)-1]
}

// Applied reports whether the changes given to [Index.Append] have taken effect.
func (w *Writer) Applied() bool { return !w.fixed && len(w.used) > 0 }

// Choice returns the columns that auto-indexing chose and why, if it did.
func (w *Writer) Choice() (columns Columns, why string) { return w.settings.Columns, w.choice }

// IsStale reports whether the writer's files and revisions do not fit the index as it now stands.
func (w *Writer) IsStale(now *Index) bool {
	if len(w.declared) > 0 {
		return !maps.EqualFunc(w.base.Revisions, now.Revisions, (*Revision).equal)
	}
	return slices.ContainsFunc(w.used, func(r *Revision) bool { return !r.equal(now.Revisions[r.ID]) })
}

// Declare adds to a table's properties what they lack for the writer's files.
func (w *Writer) Declare(properties map[string]string) error {
	switch _, marked := properties[autoProperty]; {
	case len(w.declared) > 0:
		return declare(properties, w.settings, w.declared)
	case w.transformers == nil && !marked && properties[lastRevisionKey] == "":
		return markAuto(properties, w.settings)
	default:
		return nil
	}
}
