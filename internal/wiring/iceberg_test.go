package wiring

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/icebergtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
)

// publisherOf makes a table of one row in objects. Its settings are written as for --set.
func publisherOf(t *testing.T, objects store.Store, settings ...string) *publish.Publisher {
	t.Helper()
	var sources config.Sources
	for _, setting := range append(settings, "index.columns=id", "iceberg.enabled=true", "s3.region=test", "s3.access_key_id=key", "s3.secret_access_key=hush") {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	c, err := config.LoadFor("/memory", sources)
	if err != nil {
		t.Fatal(err)
	}
	options, _ := TableOptions(c, c.Pipelines[0], nil)
	options.Schema = rowtest.Schema(t, "id:long")
	delta, err := table.Open(t.Context(), objects, options)
	if err == nil {
		_, err = delta.Commit(t.Context(), change.Append{Rows: rowtest.Batch(t, options.Schema, `{"id":1}`)})
	}
	if err != nil {
		t.Fatal(err)
	}
	publishers, err := NewIceberg(c, c.Pipelines[0].Iceberg, nil)
	if err != nil {
		t.Fatal(err)
	}
	return publishers.Publisher(delta, nil)
}

func TestEachWayToSignInToACatalog(t *testing.T) {
	for name, c := range map[string]struct {
		settings     []string
		want, advice string
	}{
		"token": {[]string{"catalog.token=hush"}, "Bearer hush", "*** has expired; check catalog.token"},
		"OAuth": {[]string{"catalog.client_id=client", "catalog.client_secret=secret"}, "Bearer hush", "*** has expired; check catalog.scopes"},
		"SigV4": {[]string{"catalog.signing_name=s3tables", "catalog.region=other"}, "/other/s3tables/aws4_request", "check the AWS credentials"},
		"Glue":  {[]string{"catalog.type=glue"}, "/test/glue/aws4_request", "check the AWS credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := storetest.NewMemory()
			catalog := &icebergtest.Catalog{Stores: func(string) store.Store { return objects }}
			var refuses atomic.Bool
			var tokens atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch id, secret, _ := r.BasicAuth(); {
				case r.URL.Path == "/v1/oauth/tokens" && id+secret == "clientsecret" && r.FormValue("scope") == "catalog":
					tokens.Add(1)
					_, _ = w.Write([]byte(`{"access_token":"hush","expires_in":3600}`))
				case refuses.Load() || !strings.Contains(r.Header.Get("Authorization"), c.want):
					w.WriteHeader(http.StatusUnauthorized)
					_, _ = w.Write([]byte(`{"error":{"message":"` + strings.Fields(r.Header.Get("Authorization") + " none none")[1] + ` has expired"}}`))
				default:
					catalog.ServeHTTP(w, r)
				}
			}))
			defer server.Close()
			p := publisherOf(t, objects, append(c.settings, "catalog.uri="+server.URL, "iceberg.name=lake.events")...)
			refuses.Store(true)
			refusal := p.Publish(t.Context())
			storetest.WantFailure(t, refusal, "the catalog answers 401", true)
			storetest.WantFailure(t, refusal, c.advice, true)
			refuses.Store(false)
			if err := p.Publish(t.Context()); err != nil || p.Added != 1 || name == "OAuth" && tokens.Load() != 2 {
				t.Errorf("got %v, after %d snapshots and %d tokens", err, p.Added, tokens.Load())
			}
		})
	}
}

// relocated keeps its objects in memory, under the location of another store.
type relocated struct {
	store.Store
	location string
}

func (r relocated) Location() string { return r.location }

func TestIcebergNamesFilesAsQueryEnginesDo(t *testing.T) {
	c, err := config.LoadFor("/memory", config.Sources{Overrides: []config.Override{
		{Key: "azure.account", Value: "account"}, {Key: "azure.account_key", Value: "a2V5"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for location, want := range map[string]string{
		"/lake/a b":              "file:///lake/a b",
		"s3a://bucket/events/":   "s3://bucket/events",
		"gs://bucket/events":     "gs://bucket/events",
		"az://container/events/": "abfss://container@account.dfs.core.windows.net/events",
		"abfss://container@account.dfs.core.windows.net/events": "abfss://container@account.dfs.core.windows.net/events",
	} {
		named, err := Store(c, location, nil)
		if err != nil {
			t.Fatal(err)
		}
		p := publisherOf(t, relocated{storetest.NewMemory(), named.Location()})
		if err := p.Publish(t.Context()); err != nil {
			t.Fatal(err)
		}
		tree, err := p.Files.ReadTree(t.Context(), p.Head().Current())
		file := want + "/" + p.Table.Snapshot().Files()[0].Path
		if err != nil || p.Head().Location != want || !strings.HasPrefix(p.Head().Current().ManifestList, want+"/metadata/") || !tree.Has(file) {
			t.Errorf("%s gave %v, the location %s and the snapshot %v", location, err, p.Head().Location, p.Head().Current())
		}
	}
}
