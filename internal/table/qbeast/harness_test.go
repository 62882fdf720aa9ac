package qbeast

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got the error %v, want %q", err, reason)
	}
}

func on(t *testing.T, spec string) Columns {
	t.Helper()
	columns, err := ParseColumns(spec)
	must(t, err)
	return columns
}

func generate(n int, record func(i int) string) []string {
	records := make([]string, n)
	for i := range records {
		records[i] = record(i)
	}
	return records
}

// model is a table without storage: its properties, and the records of each file.
type model struct {
	t          *testing.T
	schema     *schema.Schema
	properties map[string]string
	files      []modelFile
}

type modelFile struct {
	Placement
	records []string
}

func newModel(t *testing.T, fields string) *model {
	t.Helper()
	return &model{t: t, schema: rowtest.Schema(t, fields), properties: map[string]string{}}
}

func (m *model) index() *Index {
	index, err := Load(m.properties)
	must(m.t, err)
	return index
}

func (m *model) batch(records ...string) *column.Batch {
	return rowtest.Batch(m.t, m.schema, records...)
}

func (m *model) tree(r *Revision) *Tree {
	if r == nil {
		return nil
	}
	tree := NewTree(len(r.Transformers))
	for _, f := range m.files {
		if f.Revision == r.ID {
			tree.Add(f.Blocks)
		}
	}
	return tree
}

func (m *model) writer(given Settings) (*Writer, error) {
	index := m.index()
	changes, err := index.Changes(given)
	if err != nil {
		return nil, err
	}
	return index.Append("/table", m.schema, m.tree(index.Revisions[index.Newest]), changes)
}

func (m *model) append(given Settings, records ...string) []modelFile {
	m.t.Helper()
	w, err := m.writer(given)
	must(m.t, err)
	return m.commit(w, records)
}

// rewrite replaces the chosen files of a revision.
func (m *model) rewrite(revision int64, chosen func(modelFile) bool) {
	m.t.Helper()
	index := m.index()
	w, err := index.Rewrite(m.schema, index.Revisions[revision], m.tree(index.Revisions[revision]))
	must(m.t, err)
	var records []string
	m.files = slices.DeleteFunc(m.files, func(f modelFile) bool {
		leaves := f.Revision == revision && chosen(f)
		if leaves {
			w.Forget(f.Placement)
			records = append(records, f.records...)
		}
		return leaves
	})
	m.commit(w, records)
}

// commit checks that each row is in one file, and that each file is sound alone.
func (m *model) commit(w *Writer, records []string) (added []modelFile) {
	t := m.t
	t.Helper()
	files, err := w.Index(m.batch(records...))
	must(t, err)
	must(t, w.Declare(m.properties))
	index := m.index()
	var written []uint32
	for _, file := range files {
		var f modelFile
		f.Placement, err = ParseTags(lookUp(file.AsTags()))
		must(t, err)
		for _, row := range slices.Concat(file.Runs...) {
			f.records, written = append(f.records, records[row]), append(written, row)
		}
		if faults := m.faults(index, f); len(faults) > 0 {
			t.Fatalf("a file of revision %d, with the blocks %v: %q", f.Revision, f.Blocks, faults)
		}
		added = append(added, f)
	}
	slices.Sort(written)
	if !slices.Equal(written, column.Sequence(len(records))) {
		t.Fatalf("%d rows were not each written once", len(records))
	}
	m.files = append(m.files, added...)
	return added
}

// faults judges a file for a reader that has no other.
func (m *model) faults(index *Index, f modelFile) []string {
	cuts := Cuts{}
	cuts.Add(f.Blocks)
	checker, err := Check(index.Revisions[f.Revision], m.schema, f.Blocks, cuts)
	must(m.t, err)
	checker.Add(m.batch(f.records...))
	return checker.Faults()
}

func (m *model) metrics(revision int64) Metrics {
	var files []FileLayout
	for _, f := range m.files {
		if f.Revision == revision {
			files = append(files, FileLayout{1, f.Blocks})
		}
	}
	return Measure(m.index().Revisions[revision], files)
}

// wantRows compares the rows of each declared revision, as "0:0 1:20".
func (m *model) wantRows(want string) {
	m.t.Helper()
	rows := map[int64]int64{}
	for id := range m.index().Revisions {
		rows[id] = m.metrics(id).Rows
	}
	if got := fmt.Sprint(rows); got != "map["+want+"]" {
		m.t.Errorf("got the rows %s, want %s", got, want)
	}
}

func lookUp(tags map[string]string) Tags {
	return func(name string) (string, bool) {
		value, found := tags[name]
		return value, found
	}
}
