package bench

import (
	"flag"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var liveFiles = flag.Int("files", 0, "number of files to grow the table's log to")

// TestInflateLog ruins a table, for timing start-up: it repeats the entries of its files under names that do not exist.
func TestInflateLog(t *testing.T) {
	if *liveFiles == 0 {
		t.Skip("this prepares a benchmark, and needs -files and -table")
	}
	objects, err := local.New(*location)
	check(t, err)
	log, err := txn.Open(t.Context(), objects)
	check(t, err)
	models := slices.Collect(log.Snapshot().Files())
	inflation := &txn.Transaction{Operation: "WRITE"}
	for i := len(models); i < *liveFiles; i++ {
		add := *models[i%len(models)]
		add.Path = uuid.NewString() + ".parquet"
		inflation.Adds = append(inflation.Adds, &add)
	}
	for ; ; inflation.Adds = nil { // Empty commits follow, up to the next checkpoint.
		_, err := log.Commit(t.Context(), func(*txn.Snapshot) (*txn.Transaction, error) { return inflation, nil })
		check(t, err)
		if checkpoint := log.Checkpoint(); checkpoint != nil {
			check(t, checkpoint.Write(t.Context()))
			return
		}
	}
}
