package table_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/reindex"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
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

func generate(n int, record func(i int) string) []string {
	records := make([]string, n)
	for i := range records {
		records[i] = record(i)
	}
	return records
}

func indexedOn(t *testing.T, spec string, cubeSize int) table.Options {
	t.Helper()
	columns, err := qbeast.ParseColumns(spec)
	must(t, err)
	return table.Options{Index: qbeast.Settings{Columns: columns, CubeSize: cubeSize}}
}

// fixture is a writer of a table, whose failures end the test.
type fixture struct {
	*table.Table
	t *testing.T
}

func open(t *testing.T, s store.Store, options table.Options) fixture {
	t.Helper()
	opened, err := table.Open(t.Context(), s, options)
	must(t, err)
	return fixture{opened, t}
}

// create returns a table in memory, which its first append makes.
func create(t *testing.T, fields string, options table.Options) fixture {
	t.Helper()
	options.Schema = rowtest.Schema(t, fields)
	return open(t, storetest.NewMemory(), options)
}

func inDirectory(t *testing.T, dir string) store.Store {
	t.Helper()
	s, err := local.New(dir)
	must(t, err)
	return s
}

func (f fixture) batch(records ...string) *column.Batch {
	return rowtest.Batch(f.t, f.Schema(), records...)
}

func (f fixture) stage(records ...string) {
	f.t.Helper()
	_, err := f.Commit(f.t.Context(), change.Append{Rows: f.batch(records...)})
	must(f.t, err)
}

func (f fixture) index(records ...string) {
	f.t.Helper()
	_, err := f.Commit(f.t.Context(), change.Append{Rows: f.batch(records...), Direct: true})
	must(f.t, err)
}

func (f fixture) files() []*table.File { return f.Snapshot().Files() }

func (f fixture) optimize(files []*table.File) {
	f.t.Helper()
	_, _, err := optimize.Job{RoundSize: 1 << 30}.Run(f.t.Context(), f.Table, files)
	must(f.t, err)
}

func (f fixture) inspect() inspect.Report { return inspect.Table(f.Table) }

func (f fixture) run(ctx context.Context, job alter.Job) (table.Commit, error) {
	return job.Run(ctx, f.Table)
}

func (f fixture) reindex(ctx context.Context, given qbeast.Settings) (table.Commit, error) {
	return reindex.Run(ctx, f.Table, given, change.Correction{})
}

// mergeOnce reports whether there was anything to merge.
func (f fixture) mergeOnce(ctx context.Context) (found bool, err error) {
	next, found := merge.Next(f.Snapshot())
	if found {
		_, err = f.Commit(ctx, next)
	}
	return found, err
}

func matching(condition string) deletion.Condition {
	return func(s *schema.Schema) (*filter.Filter, error) { return filter.Compile(condition, s) }
}

// rows returns the table's rows as JSON, sorted.
func (f fixture) rows() []string {
	f.t.Helper()
	all := column.NewBatch(f.Schema())
	for batch, err := range f.Scan(f.t.Context(), f.Schema()) {
		must(f.t, err)
		must(f.t, all.Append(batch))
	}
	return slices.Sorted(slices.Values(rowtest.JSON(all)))
}

// wantRows checks that a new reader finds these records and no others, and no fault in the statistics or the index.
func (f fixture) wantRows(records ...string) {
	f.t.Helper()
	reader := open(f.t, f.Store(), table.Options{})
	if got, want := reader.rows(), slices.Sorted(slices.Values(rowtest.JSON(reader.batch(records...)))); !slices.Equal(got, want) {
		f.t.Errorf("got %d rows %.200s, want %d rows %.200s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	reader.wantNoFaults()
}

func (f fixture) wantNoFaults() {
	f.t.Helper()
	faults, err := verify.Table(f.t.Context(), f.Table, verify.Options{})
	if must(f.t, err); len(faults) > 0 {
		f.t.Errorf("%d faults, the first: %s", len(faults), faults[0])
	}
}

// lastCommit returns the actions of the newest commit that the writer knows.
func (f fixture) lastCommit() (actions []txn.Action) {
	f.t.Helper()
	text, err := f.Store().Get(f.t.Context(), fmt.Sprintf("_delta_log/%020d.json", f.Snapshot().Version))
	must(f.t, err)
	for line := range strings.Lines(string(text)) {
		actions = append(actions, txn.Action{})
		must(f.t, json.Unmarshal([]byte(line), &actions[len(actions)-1]))
	}
	return actions
}

// plain commits actions as a writer that knows nothing of Qbeast would.
func plain(t *testing.T, s store.Store, version int64, actions ...txn.Action) {
	t.Helper()
	var lines []byte
	for _, action := range actions {
		line, err := json.Marshal(action)
		must(t, err)
		lines = append(append(lines, line...), '\n')
	}
	must(t, s.Create(t.Context(), fmt.Sprintf("_delta_log/%020d.json", version), lines))
}
