package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/tune"
)

func TestTuneReadsTheFlushesInTheLog(t *testing.T) {
	dir := t.TempDir()
	fails(t, 1, "there is no Delta table", "tune", dir)
	succeeds(t, "load", dir, tempFile(t, "rows.json", `{"x":1}`), "--columns-to-index", "x", "--staging-size", "0")
	fails(t, 1, "the history is too short", "tune", dir)

	for version := 1; version <= 13; version++ {
		flush := fmt.Sprintf(`{"commitInfo":{"timestamp":%d,"operation":"STREAMING UPDATE","operationMetrics":{"numOutputRows":"400"}}}
			{"add":{"path":"%d.parquet","size":16000}}`, version*10_000, version)
		if err := os.WriteFile(filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version)), []byte(flush), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text := succeeds(t, "tune", dir, "--staging-size", "1536KiB")
	for _, want := range []string{"12 flushes by 1 replica, in the 2m up to", "40 rows a second", "1.5MiB (configured)", "(recommended)", "staging.flush_interval: 1m "} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	says(t, "by 3 replicas", "tune", dir, "--replicas", "3")
	var advice tune.Advice
	err := json.Unmarshal([]byte(succeeds(t, "tune", dir, "--json", "--flush-interval", "3s")), &advice)
	if err != nil || advice.History.RowsPerSecond != 40 || advice.Configured.FlushInterval != 3 || advice.Configured.CubeSize != 500_000 {
		t.Errorf("got %+v and %v", advice, err)
	}
}
