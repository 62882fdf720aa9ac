package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/icebergtest"
)

func TestCommandsKeepAPublishedTableUpToDate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	succeeds(t, "load", dir, tempFile(t, "rows.json", `{"id":1}`, `{"id":2}`), "--columns-to-index", "id")
	says(t, "with 1 new snapshot", "publish", dir)
	succeeds(t, "load", dir, tempFile(t, "rows.json", `{"id":3,"more":[1]}`))
	succeeds(t, "delete", dir, "--where", "id = 1", "--purge")
	says(t, "with 0 new snapshots", "publish", dir)
	says(t, "has the same rows", "verify", dir)

	manifests, _ := filepath.Glob(filepath.Join(dir, "metadata", "*.manifest.avro"))
	if err := os.Remove(manifests[0]); err != nil {
		t.Fatal(err)
	}
	fails(t, 1, "found 1 fault", "verify", dir)
	succeeds(t, "publish", dir)
	succeeds(t, "verify", dir)
}

func TestCommandsTryTheCatalog(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 3)
	server := httptest.NewServer(&icebergtest.Catalog{Stores: func(location string) store.Store {
		objects, _ := local.New(location)
		return objects
	}})
	defer server.Close()
	catalog, name := "--set=catalog.uri="+server.URL, "--set=iceberg.name=lake.events"
	check := func(table string, flags ...string) []string {
		return append([]string{"config", "check", "--connect", "--brokers", s.Address, "--topic", "events", "--table", table, "--columns-to-index", "seq", name}, flags...)
	}
	fails(t, 2, "iceberg.name needs a catalog", check(s.table)...)
	fails(t, 1, "check catalog.uri", check(s.table, catalog+"/wrong")...)
	succeeds(t, check(s.table, catalog)...)

	succeeds(t, s.catchUp(catalog, name)...)
	says(t, "The Iceberg table lake.events has the same rows.", "verify", s.table, catalog, name)
	says(t, "metadata/rest-lake.events was not compared", "verify", s.table)
	fails(t, 1, "lake.events is another table", check(t.TempDir(), catalog)...)
	fails(t, 2, "give --name", "publish", s.table, catalog)
	fails(t, 1, "give the settings that publish", "delete", s.table, "--where", "seq = 1", "--purge")
	says(t, "Erased", "delete", s.table, "--where", "seq = 1", "--purge", catalog, name)
}
