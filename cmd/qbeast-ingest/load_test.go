package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// sales writes a CSV file of that many rows, with ids from first.
func sales(t *testing.T, first, rows int) string {
	t.Helper()
	lines, random := []string{"id,brand,price"}, rand.New(rand.NewPCG(1, 1))
	for id := first; id < first+rows; id++ {
		lines = append(lines, fmt.Sprintf("%d,%c,%d.5", id, 'a'+id%5, random.IntN(1e6)))
	}
	return tempFile(t, "sales.csv", lines...)
}

// inspection is the part of inspect's JSON that tests read.
type inspection struct {
	Version, CubeSize, LastRevisionID int64
	IndexedColumns                    string
	Staged, Indexed                   table.Totals
	Revisions                         []struct {
		RevisionID, Rows int64
		Transformations  []struct{ Histogram []string }
		IndexMetrics     struct{ FileBytesStats struct{ Quartiles [5]int64 } }
	}
}

func inspected(t *testing.T, dir string, flags ...string) (i inspection) {
	t.Helper()
	if err := json.Unmarshal([]byte(succeeds(t, append([]string{"inspect", dir, "--json"}, flags...)...)), &i); err != nil {
		t.Fatal(err)
	}
	return i
}

// wantTable checks a table's version and rows, and that it has no faults.
func wantTable(t *testing.T, dir string, version, staged, indexed int64) {
	t.Helper()
	if got := inspected(t, dir); got.Version != version || got.Staged.Rows != staged || got.Indexed.Rows != indexed {
		t.Errorf("got version %d with %d rows staged and %d indexed, want %d, %d and %d",
			got.Version, got.Staged.Rows, got.Indexed.Rows, version, staged, indexed)
	}
	succeeds(t, "verify", dir)
}

// says runs a command line that must succeed and print text.
func says(t *testing.T, text string, args ...string) {
	t.Helper()
	if got := succeeds(t, args...); !strings.Contains(got, text) {
		t.Errorf("%q printed %q, want %q", args, got, text)
	}
}

func commitText(t *testing.T, dir string, version int) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("_delta_log/%020d.json", version)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLoadStagesUntilTheStagingSize(t *testing.T) {
	dir := t.TempDir()
	fails(t, 2, "--columns-to-index", "load", dir, sales(t, 0, 10))
	says(t, "--revision 0", "load", dir, sales(t, 0, 100), tempFile(t, "more.jsonl", `{"id":100,"note":"new"}`), "--columns-to-index", "id,brand")
	wantTable(t, dir, 0, 101, 0)

	// These rows are below the size, and with the others above it.
	succeeds(t, "load", dir, sales(t, 200, 5), "--staging-size", fmt.Sprint(inspected(t, dir).Staged.Bytes+1))
	wantTable(t, dir, 2, 0, 106)

	files, _ := filepath.Glob(filepath.Join(dir, "staged-*.parquet"))
	succeeds(t, append([]string{"load", dir, "--staging-size", "0"}, files...)...)
	wantTable(t, dir, 3, 0, 212)
}

func TestLoadAppliesNewSettingsHoweverFewTheRows(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "load", dir, sales(t, 0, 10), "--columns-to-index", "id", "--staging-size", "0")
	for range 2 {
		succeeds(t, "load", dir, sales(t, 0, 10), "--cube-size", "7")
	}
	wantTable(t, dir, 2, 10, 20)
	if got := inspected(t, dir); got.CubeSize != 7 || got.LastRevisionID != 2 {
		t.Errorf("got %+v", got)
	}
	fails(t, 2, "indexed on id:linear, not price", "load", dir, sales(t, 0, 1), "--columns-to-index", "price")
}

func TestARepeatedLoadDoesNothing(t *testing.T) {
	dir := t.TempDir()
	load := func(version string) []string {
		return []string{"load", dir, sales(t, 0, 10), "--columns-to-index", "id", "--txn-app-id", "backfill", "--txn-version", version}
	}
	says(t, "Loaded 10 rows", load("0")...)
	says(t, "Nothing loaded", load("0")...)
	says(t, "Loaded 10 rows", load("5")...)
	says(t, `already has version 5 of "backfill"`, load("4")...)
	wantTable(t, dir, 1, 20, 0)
	fails(t, 2, "txn-version", "load", dir, sales(t, 0, 1), "--txn-app-id", "backfill")
}

func TestOverwriteKeepsOffsetsAndTheSchemaUnlessAsked(t *testing.T) {
	dir, other := t.TempDir(), tempFile(t, "other.json", `[{"city":"Oslo"},{"city":"Lima"}]`)
	offset := []string{"load", dir, sales(t, 0, 100), "--txn-app-id", "qbeast-ingest/sales/0", "--txn-version", "99"}
	succeeds(t, append(offset, "--columns-to-index", "id", "--cube-size", "20", "--staging-size", "0")...)
	says(t, "Removed 100 rows", "load", dir, sales(t, 500, 7), "--mode", "overwrite")
	wantTable(t, dir, 1, 7, 0)

	fails(t, 1, "--overwrite-schema", "load", dir, other, "--mode", "overwrite")
	fails(t, 2, `no column "id"`, "load", dir, other, "--mode", "overwrite", "--overwrite-schema")
	succeeds(t, "load", dir, other, "--mode", "overwrite", "--overwrite-schema", "--columns-to-index", "city", "--staging-size", "0")
	says(t, "Nothing loaded", offset...)
	wantTable(t, dir, 2, 0, 2)
	if got := inspected(t, dir); got.IndexedColumns != "city:hashing" || got.CubeSize != 20 || strings.Contains(commitText(t, dir, 2), "price") {
		t.Errorf("got %+v", got)
	}
}

func TestAMisfitCommitsNothing(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "load", dir, sales(t, 0, 10), "--columns-to-index", "id")
	bad := tempFile(t, "bad.csv", "id,price", "1,2.5", "2,cheap")
	for _, mode := range []string{"append", "overwrite"} {
		fails(t, 1, `bad.csv": line 3`, "load", dir, sales(t, 0, 10), bad, "--mode", mode)
	}
	wantTable(t, dir, 0, 10, 0)
	if files, _ := filepath.Glob(filepath.Join(dir, "*.parquet")); len(files) != 1 {
		t.Errorf("the table's directory has %q", files)
	}
}

func TestLoadSaysWhatAutoChose(t *testing.T) {
	dir := t.TempDir()
	_, stderr, _ := cli(t, "load", dir, sales(t, 0, 500), "--columns-to-index", "auto", "--set", "index.auto_max=2", "--staging-size", "0")
	if got := inspected(t, dir).IndexedColumns; got != "id:linear,price:linear" || !strings.Contains(stderr, "price correlates at most") {
		t.Errorf("chose %s, and said %q", got, stderr)
	}
	// An overwrite chooses anew.
	succeeds(t, "load", dir, tempFile(t, "other.csv", "city", "Oslo", "Lima"), "--columns-to-index", "auto", "--mode", "overwrite", "--overwrite-schema")
	succeeds(t, "optimize", dir)
	says(t, "city:hashing", "inspect", dir)
}

func TestTheTableFormatIsDelta(t *testing.T) {
	dir := t.TempDir()
	load := []string{"load", dir, sales(t, 0, 10), "--columns-to-index", "id", "--set"}
	fails(t, 2, "delta", append(load, "table_format=iceberg")...)
	succeeds(t, append(load, "table_format=qbeast", "--set", "table_properties.delta.logRetentionDuration=interval 9 days")...)
	for _, want := range []string{`"tableFormat":"delta"`, `"delta.logRetentionDuration":"interval 9 days"`, `"minReaderVersion":1,"minWriterVersion":2`} {
		if got := commitText(t, dir, 0); !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestLoadRunsTheHooksOfTheConfig(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/allow" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"ticket":"42"}`)
	}))
	defer server.Close()
	dir := t.TempDir()
	load := func(path string) []string {
		return []string{"load", dir, sales(t, 0, 10), "--columns-to-index", "id", "--set", "hooks.audit.url=" + server.URL + path}
	}
	fails(t, 1, `hook "audit" aborted the commit: it answered with status 403`, load("/deny")...)
	succeeds(t, load("/allow")...)
	if got := commitText(t, dir, 0); !strings.Contains(got, `"tags":{"ticket":"42"}`) {
		t.Errorf("got the commit %s", got)
	}
}

func TestLoadSaysWhatToDoWithFilesThatItCannotRead(t *testing.T) {
	fails(t, 2, "unpack it first", "load", t.TempDir(), tempFile(t, "rows.csv.bz2", "x"), "--columns-to-index", "x")
	fails(t, 2, "pass --format", "load", t.TempDir(), "-", "--columns-to-index", "x")
}

func TestAnOverwriteWithNoRowsNeedsAFlag(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "load", dir, sales(t, 0, 10), "--columns-to-index", "id")
	overwrite := []string{"load", dir, tempFile(t, "empty.json"), sales(t, 0, 0), "--mode", "overwrite"}
	fails(t, 2, "--allow-empty", overwrite...)
	wantTable(t, dir, 0, 10, 0)
	says(t, "Removed 10 rows", append(overwrite, "--allow-empty")...)
	wantTable(t, dir, 1, 0, 0)
}

func TestANewTimeWithoutAZoneLoadsOnceTheZoneIsGiven(t *testing.T) {
	type row struct {
		ID   int64 `parquet:"id"`
		Seen int64 `parquet:"seen,timestamp(microsecond:local)"`
	}
	file := func(month time.Month, day, hour int) string {
		path := filepath.Join(t.TempDir(), "seen.parquet")
		if err := parquet.WriteFile(path, []row{{1, time.Date(2026, month, day, hour, 30, 0, 0, time.UTC).UnixMicro()}}); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for zone, want := range map[string]string{"Europe/Madrid": "2026-07-01T10:30:00Z", "Etc/UTC": "2026-07-01T12:30:00Z"} {
		dir, remedy := t.TempDir(), "decode.time_zone="+zone
		succeeds(t, "load", dir, sales(t, 0, 1), "--columns-to-index", "id")
		fails(t, 2, "--set "+remedy, "load", dir, file(time.July, 1, 12))
		succeeds(t, "load", dir, file(time.July, 1, 12), "--set", remedy)
		says(t, want, "query", dir)
		fails(t, 1, "skip that time", "load", dir, file(time.March, 29, 2), "--set", "decode.time_zone=Europe/Madrid")
	}
	dir := t.TempDir()
	succeeds(t, "load", dir, file(time.July, 1, 12), "--columns-to-index", "id")
	if !strings.Contains(commitText(t, dir, 0), "timestamp_ntz") {
		t.Error("a new table did not keep the column's type")
	}
}
