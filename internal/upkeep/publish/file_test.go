package publish_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func fileOf[Row any](t *testing.T, row Row) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, parquet.Write(&file, []Row{row}))
	return file.Bytes()
}

// addTheirs commits a file of one row as another engine would.
func (f *fixture) addTheirs(file []byte) {
	ctx := f.t.Context()
	add := txn.Add{Path: "part-0.parquet", Size: int64(len(file)), DataChange: true, Stats: `{"numRecords":1}`}
	commit, err := json.Marshal(txn.Action{Add: &add})
	must(f.t, err)
	must(f.t, f.Store().Put(ctx, add.Path, file))
	must(f.t, f.Store().Create(ctx, fmt.Sprintf("_delta_log/%020d.json", f.Snapshot().Version+1), commit))
	_, err = f.Refresh(ctx)
	must(f.t, err)
}

func TestAFileThatWouldBeMisreadStopsPublishingUntilItIsRewritten(t *testing.T) {
	type swapped struct {
		ID   int64  `parquet:"id,id(2)"`
		Shop string `parquet:"shop,id(1)"`
	}
	type halfNumbered struct {
		ID   int64  `parquet:"id,id(1)"`
		Shop string `parquet:"shop"`
	}
	type capitals struct {
		ID int64 `parquet:"ID"`
	}
	for reason, file := range map[string][]byte{
		`column "id" has the field ID 2 in the file, and 1 in the table`: fileOf(t, swapped{2, "theirs"}),
		`column "shop" has no field ID`:                                  fileOf(t, halfNumbered{2, "theirs"}),
		`column "id" is spelled "ID" in the file`:                        fileOf(t, capitals{2}),
	} {
		f := newFixture(t, "path", published)
		f.add(1)
		p := f.publisher()
		must(t, p.Publish(t.Context()))
		f.addTheirs(file)
		err := catchUp(t.Context(), p)
		for _, part := range []string{"part-0.parquet", reason, "qbeast-ingest optimize /memory --all"} {
			if !fault.IsPermanent(err) || !strings.Contains(err.Error(), part) {
				t.Errorf("got %v, want a refusal with %q", err, part)
			}
		}
		f.index()
		must(t, catchUp(t.Context(), p))
		f.expect("0 append, 2 overwrite")
	}
}
