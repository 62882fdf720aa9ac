package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const constrainedSchema = `{"type":"struct","fields":[
	{"name":"id","type":"long","metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"id >= 0\"}}"}},
	{"name":"at","type":"timestamp"}, {"name":"price","type":"double"},
	{"name":"day","type":"date","nullable":false,"metadata":{"delta.generationExpression":"CAST(at AS DATE)"}}]}`

// constrain writes a version as Spark would, for a table that is partitioned by a generated column and has a CHECK constraint.
func constrain(t *testing.T, s store.Store, version int, condition string) {
	t.Helper()
	properties := txn.StringMap{"columnsToIndex": "id", "delta.constraints.priced": condition}
	metadata, err := json.Marshal(txn.Action{Metadata: &txn.Metadata{ID: "theirs", SchemaString: constrainedSchema, PartitionColumns: []string{"day"}, Configuration: properties}})
	if err == nil {
		err = s.Create(t.Context(), fmt.Sprintf("_delta_log/%020d.json", version), append(metadata, `{"protocol":{"minReaderVersion":1,"minWriterVersion":4}}`...))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRowsAreHeldToTheTablesConstraints(t *testing.T) {
	s := localFolder(t)
	dir := s.Location()
	constrain(t, s, 0, "price > 0")
	succeeds(t, "load", dir, tempFile(t, "rows.json",
		`{"id":1,"at":"2026-01-31T23:59:59Z","price":1}`, `{"id":2,"at":"2026-02-01T00:00:00Z","price":2,"day":"2026-02-01"}`))
	for _, c := range []struct{ record, reason string }{
		{`{"id":3,"at":"2026-02-01T00:00:00Z","price":0}`, `breaks the constraint "priced"`},
		{`{"id":3,"at":"2026-02-01T00:00:00Z"}`, `breaks the constraint "priced"`},
		{`{"id":-1,"at":"2026-02-01T00:00:00Z","price":1}`, `the invariant of column "id"`},
		{`{"id":3,"at":"2026-02-01T00:00:00Z","price":1,"day":"2026-02-02"}`, `another value for the generated column "day"`},
		{`{"id":3,"price":1}`, `column "day" would get a null`},
	} {
		fails(t, 1, c.reason, "load", dir, tempFile(t, "rows.json", c.record))
	}
	succeeds(t, "optimize", dir, "--all")
	tabletest.Expect(t, dir, []string{`{"id":1,"day":"2026-01-31"}`, `{"id":2,"day":"2026-02-01"}`}, "id", "day")

	fails(t, 2, `needs column "price"`, "schema", "alter", dir, "--rename", "price=cost")
	fails(t, 2, `needs column "at"`, "schema", "alter", dir, "--type", "at=string")
	constrain(t, s, 3, "soundex(price) = 'x'")
	fails(t, 1, `the constraint "priced" (soundex(price) = 'x') cannot be computed`, "optimize", dir, "--all")
	says(t, "2 rows", "load", t.TempDir(), dir, "--columns-to-index", "id")
}
