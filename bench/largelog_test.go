package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var liveFiles = flag.Int("files", 100_000, "number of files to grow the table's log to")

// TestLargeLog times a daemon from its start to its first commit, on a table of very many files. It needs Linux.
func TestLargeLog(t *testing.T) {
	r := newRig(t)
	var record [][]byte
	for lines := range readEvents(t, 10_000) {
		r.produce(brokertest.Topic, lines)
		record = lines[:1]
	}
	cmd, dir := r.run(brokertest.Topic, "--until-caught-up")
	check(t, cmd.Run())
	version := inflate(t, dir)
	commit := func() {
		r.produce(brokertest.Topic, record)
		version++
	}

	var took []time.Duration
	for run := range 5 {
		cmd, _ := r.run(brokertest.Topic, "--table", dir, "--flush-interval", "1ms")
		commit()
		started := time.Now()
		check(t, cmd.Start())
		awaitLogFile(t, dir, version)
		took = append(took, time.Since(started))
		time.Sleep(time.Second) // Upkeep looks through the files too.
		t.Logf("first commit after %v, with a peak of %s", took[run], statusOf(t, cmd, "VmHWM"))
		if run == 4 {
			for hint := readHint(t, dir); readHint(t, dir) == hint; awaitLogFile(t, dir, version) {
				commit()
			}
			t.Logf("through the next checkpoint, a peak of %s", statusOf(t, cmd, "VmHWM"))
		}
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
	}
	t.Logf("median %v", median(took))
}

func awaitLogFile(t *testing.T, dir string, version int64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version))); err == nil {
			return
		}
	}
	t.Fatalf("version %d was not committed", version)
}

func readHint(t *testing.T, dir string) string {
	t.Helper()
	hint, err := os.ReadFile(filepath.Join(dir, "_delta_log", "_last_checkpoint"))
	check(t, err)
	return string(hint)
}

// inflate ruins a table: it repeats the entries of its files under names that do not exist. Their
// packings become too large to be merged. It returns the last version, which has a checkpoint.
func inflate(t *testing.T, dir string) int64 {
	t.Helper()
	objects, err := local.New(dir)
	check(t, err)
	log, err := txn.Open(t.Context(), objects)
	check(t, err)
	models := slices.DeleteFunc(slices.Collect(log.Snapshot().Files()), func(add *txn.Add) bool { return add.Tags["blocks"] == "" })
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
			return log.Snapshot().Version
		}
	}
}
