package ingest_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/icebergtest"
)

// catalog starts a REST catalog, which answers nothing while it is stalled. It returns the setting that names it.
func (s *site) catalog(isStalled *atomic.Bool) (*icebergtest.Catalog, string) {
	catalog := &icebergtest.Catalog{Stores: func(location string) store.Store {
		objects, _ := local.New(location)
		return objects
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		s.eventually("the catalog goes on", func() bool { return !isStalled.Load() })
		catalog.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return catalog, "catalog.uri=" + server.URL
}

func TestACatalogThatStallsIsOnlyALag(t *testing.T) {
	s := newSite(t, 1)
	var isStalled atomic.Bool
	catalog, setting := s.catalog(&isStalled)
	r := s.start(setting, "iceberg.name=lake.events")
	s.Send(`{"seq":0}`)
	s.eventually("the table is in the catalog", func() bool { return len(catalog.Files("lake.events")) == 2 })

	isStalled.Store(true)
	s.Send(`{"seq":1}`)
	s.eventually("the lag shows", func() bool { return s.state().Totals().Rows == 2 && r.metric("iceberg_lag_seconds") > 0 })
	s.Send(`{"seq":2}`)
	s.await(`{"seq":0}`, `{"seq":1}`, `{"seq":2}`)
	r.awaitReadiness(http.StatusOK, "")
	if _, page := r.get("/"); !strings.Contains(page, "</b> behind") {
		t.Errorf("the page shows no lag: %s", page)
	}

	isStalled.Store(false)
	s.eventually("the lag is gone", func() bool { return len(catalog.Files("lake.events")) == 4 && r.metric("iceberg_lag_seconds") == 0 })
}

func TestEachRoutedTableGetsItsName(t *testing.T) {
	s := newSite(t, 1)
	catalog, setting := s.catalog(&atomic.Bool{})
	s.Send(`{"seq":0,"shop":"north-1"}`, `{"seq":1,"shop":"south"}`)
	s.Must(s.catchUp(setting, "table="+filepath.Join(s.table, "{shop}"), "iceberg.name=lake.of_{shop}"))
	s.Must(s.catchUp(setting, "table="+filepath.Join(s.table, "{topic}"), "iceberg.name=lake.of_{topic}", "group=other"))
	for name, folder := range map[string]string{"lake.of_north_1": "north-1", "lake.of_south": "south", "lake.of_events": "events"} {
		if files := catalog.Files(name); len(files) < 2 || !strings.HasPrefix(files[0], "file://"+filepath.Join(s.table, folder, "metadata")) {
			t.Errorf("%s has the metadata files %q", name, files)
		}
	}
}
