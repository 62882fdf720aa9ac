package table_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestATableFollowsItsDefaultsOrRefusesThem(t *testing.T) {
	objects, version := storetest.NewMemory(), int64(0)
	setDefault := func(column, expression string) {
		text, err := json.Marshal(rowtest.WithDefaults(t, "id:long,at:timestamp,tags:array<string>", map[string]string{column: expression}))
		must(t, err)
		plain(t, objects, version,
			txn.Action{Protocol: &txn.Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"allowColumnDefaults"}}},
			txn.Action{Metadata: &txn.Metadata{ID: "theirs", SchemaString: string(text), Configuration: map[string]string{"columnsToIndex": "id"}}})
		version++
	}
	setDefault("id", "1")
	theirs, err := table.OpenDelta(t.Context(), objects, table.Options{})
	must(t, err)
	before := theirs.Constraints()
	late := open(t, objects, table.Options{})
	rows := rowtest.Batch(t, late.Schema(), `{}`)

	setDefault("id", "2")
	if _, err := late.Commit(t.Context(), change.Append{Rows: rows}); !errors.Is(err, table.ErrSchemaChanged) {
		t.Errorf("rows with the earlier default: got %v", err)
	}
	_, err = theirs.Refresh(t.Context())
	must(t, err)
	if got := theirs.Schema().Root.Child("id").Default(); got != "2" || slices.Equal(before, theirs.Constraints()) {
		t.Errorf("the default is %q, and the constraints are %v", got, theirs.Constraints())
	}

	for _, refused := range [][2]string{{"at", "current_timestamp()"}, {"id", "'many'"}, {"id", "rand()"}, {"tags", "split('a', ',')"}} {
		setDefault(refused[0], refused[1])
		_, err := table.OpenDelta(t.Context(), objects, table.Options{})
		wantError(t, err, `the default of column "`+refused[0]+`" (`+refused[1]+`) cannot be computed`)
	}
}
