package publish_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/icebergtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func TestMain(m *testing.M) { storetest.RunOnLoopback(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// meddler stands between a publisher and the catalog.
type meddler func(w http.ResponseWriter, r *http.Request, catalog http.Handler)

// fixture is a Delta table in memory, and a catalog on loopback.
type fixture struct {
	*table.Table
	t       *testing.T
	config  config.Config
	name    string
	catalog *icebergtest.Catalog
	meddler atomic.Pointer[meddler]
}

// inEachCatalog runs a test by path, and with each kind of catalog.
func inEachCatalog(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range []string{"path", "rest", "glue"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func newFixture(t *testing.T, kind string, options table.Options) *fixture {
	t.Helper()
	options.Schema, options.Index = cmp.Or(options.Schema, rowtest.Schema(t, "id:long,shop:string")), qbeast.Settings{Columns: qbeast.Columns{{Name: "id"}}}
	delta, err := table.Open(t.Context(), storetest.NewMemory(), options)
	must(t, err)
	f := &fixture{Table: delta, t: t}
	if kind == "path" {
		return f
	}
	f.name, f.catalog = "lake.events", &icebergtest.Catalog{Stores: func(string) store.Store { return delta.Store() }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := f.meddler.Load(); m != nil {
			(*m)(w, r, f.catalog)
		} else {
			f.catalog.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.config, err = config.LoadFor("/memory", config.Sources{Overrides: []config.Override{
		{Key: "catalog.type", Value: kind},
		{Key: "catalog.uri", Value: server.URL},
		{Key: "s3.region", Value: "test"},
		{Key: "s3.access_key_id", Value: "key"},
		{Key: "s3.secret_access_key", Value: "secret"},
	}})
	must(t, err)
	return f
}

// publisherOn returns that of another process, which reaches the table through objects.
func (f *fixture) publisherOn(objects store.Store) *publish.Publisher {
	f.t.Helper()
	delta, err := table.OpenDelta(f.t.Context(), objects, table.Options{})
	must(f.t, err)
	publishers, err := wiring.NewIceberg(f.config, config.Iceberg{Name: f.name, MaxSnapshots: 100}, nil)
	must(f.t, err)
	return publishers.Publisher(delta, nil)
}

func (f *fixture) publisher() *publish.Publisher { return f.publisherOn(f.Store()) }

func catchUp(ctx context.Context, p *publish.Publisher) error {
	if _, err := p.Table.Refresh(ctx); err != nil {
		return err
	}
	return p.Publish(ctx)
}

func (f *fixture) commit(c table.Change) {
	f.t.Helper()
	_, err := f.Commit(f.t.Context(), c)
	must(f.t, err)
}

func (f *fixture) rows(ids ...int) change.Append {
	var records []string
	for _, id := range ids {
		records = append(records, fmt.Sprintf(`{"id":%d,"shop":"shop %d"}`, id, id%2))
	}
	return change.Append{Rows: rowtest.Batch(f.t, f.Schema(), records...)}
}

func (f *fixture) add(ids ...int) { f.commit(f.rows(ids...)) }

func (f *fixture) index() { f.commit(change.Rewrite{Files: f.Snapshot().StagedFiles()}) }

func (f *fixture) upsert(ids ...int) {
	rows, changes := f.rows(ids...), &keyed.Changes{Key: keyed.Key{Columns: []string{"id"}}}
	binding, err := changes.Key.Bind(rows.Rows.Schema)
	must(f.t, err)
	for row := range ids {
		id, _ := binding.ID(rows.Rows, row)
		changes.List = append(changes.List, keyed.Change{ID: id, Row: uint32(row)})
	}
	f.commit(change.NewUpsert(rows, changes, keyed.Rule{}))
}

func (f *fixture) delete(condition string) *filter.Filter {
	matching := func(s *schema.Schema) (*filter.Filter, error) { return filter.Compile(condition, s) }
	_, err := deletion.Deletion{Where: matching, RoundSize: 1 << 20}.Run(f.t.Context(), f.Table)
	must(f.t, err)
	where, err := matching(f.Schema())
	must(f.t, err)
	return where
}

// head returns the Iceberg table, of which every snapshot must equal its Delta version, and be whole.
func (f *fixture) head() *iceberg.Table {
	f.t.Helper()
	ctx, p, reader := f.t.Context(), f.publisher(), icebergtest.Reader{Store: f.Store()}
	head, err := p.Catalog.Load(ctx)
	must(f.t, err)
	if head == nil {
		f.t.Fatal("there is no Iceberg table")
	}
	for _, s := range head.Snapshots {
		must(f.t, reader.Compare(ctx, p.Table, head.Metadata, s))
		contents, _ := reader.Read(ctx, s)
		for _, name := range contents.Needed {
			_, err := f.Store().Get(ctx, name)
			must(f.t, err)
		}
	}
	return head
}

// expect checks the version and the operation of each snapshot, and that the Iceberg table is up to date.
func (f *fixture) expect(want string) {
	f.t.Helper()
	var got []string
	for _, s := range f.head().Snapshots {
		got = append(got, fmt.Sprint(s.Version(), " ", s.Operation()))
	}
	if strings.Join(got, ", ") != want {
		f.t.Errorf("got the snapshots %q, want %s", got, want)
	}
	if problems, err := f.publisher().Verify(f.t.Context(), 0); err != nil || len(problems) > 0 {
		f.t.Errorf("verify says %q and %v", problems, err)
	}
}

// names returns those of the objects in a folder that end in suffix.
func (f *fixture) names(folder, suffix string) (names []string) {
	objects, err := f.Store().List(f.t.Context(), folder, "")
	must(f.t, err)
	for _, o := range objects {
		names = append(names, strings.TrimPrefix(folder+"/"+o.Name(), "/"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}
