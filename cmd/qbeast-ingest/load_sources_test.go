package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// putRows writes a file with one row for each of the names.
func putRows(t *testing.T, s store.Store, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := s.Put(t.Context(), name, fmt.Appendf(nil, `{"file":%q}`, name)); err != nil {
			t.Fatal(err)
		}
	}
}

func localFolder(t *testing.T) store.Store {
	t.Helper()
	s, err := local.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// s3Folder also points the commands at the server that holds it.
func s3Folder(t *testing.T) store.Store {
	t.Helper()
	o := storetest.StartS3(t, "raw")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": o.Endpoint, "AWS_REGION": o.Region, "AWS_ACCESS_KEY_ID": o.AccessKeyID, "AWS_SECRET_ACCESS_KEY": o.SecretAccessKey,
	} {
		t.Setenv(name, value)
	}
	return folderAt(t, "s3://raw/events")
}

func adlsFolder(t *testing.T) store.Store {
	t.Helper()
	endpoint := storetest.StartADLS(t, "raw")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
	t.Setenv("AZURE_STORAGE_ENDPOINT", endpoint)
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", storetest.AzureAccount)
	t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", storetest.AzureKey)
	return folderAt(t, "az://raw/events")
}

func gcsFolder(t *testing.T) store.Store {
	t.Helper()
	t.Setenv("STORAGE_EMULATOR_HOST", storetest.StartGCS(t, "raw"))
	return folderAt(t, "gs://raw/events")
}

// folderAt opens a location as a command would.
func folderAt(t *testing.T, location string) store.Store {
	t.Helper()
	c, err := config.LoadFor(location, config.Sources{Getenv: os.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	s, err := wiring.Store(c, location, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// On ADLS a folder is an object, which stays when its files go.
func TestAPurgeOnADLSLeavesNoFileOfADeletedPartition(t *testing.T) {
	s := adlsFolder(t)
	succeeds(t, "load", s.Location(), sales(t, 0, 20), "--columns-to-index", "id", "--partition-by", "brand")
	succeeds(t, "delete", "az://raw/events", "--where", "id >= 0", "--purge")
	succeeds(t, "vacuum", s.Location())
	succeeds(t, "verify", s.Location())
	entries, err := s.List(t.Context(), "", "brand")
	if err != nil || len(entries) == 0 {
		t.Fatalf("listed no partition, with error %v", err)
	}
	for _, entry := range entries {
		if files, err := s.List(t.Context(), entry.Name(), ""); err != nil || len(files) > 0 || !entry.IsDir() {
			t.Errorf("%s has %v, with error %v", entry.Name(), files, err)
		}
	}
}

func wantCount(t *testing.T, want int, args ...string) {
	t.Helper()
	if got := strings.TrimSpace(succeeds(t, append([]string{"query", "--count"}, args...)...)); got != fmt.Sprint(want) {
		t.Errorf("%q counts %s rows, want %d", args, got, want)
	}
}

func notes(t *testing.T, text string, args ...string) {
	t.Helper()
	if _, stderr, code := cli(t, args...); code != 0 || !strings.Contains(stderr, text) {
		t.Errorf("%q exited with %d and %q, want the note %q", args, code, stderr, text)
	}
}

func TestASecondLoadAddsOnlyTheNewFiles(t *testing.T) {
	for _, raw := range []store.Store{localFolder(t), s3Folder(t), adlsFolder(t), gcsFolder(t)} {
		dir, from := t.TempDir(), raw.Location()
		putRows(t, raw, "day=1/a.json", "day=1/_SUCCESS", "day=1/.a.json.crc", "_temporary/x.json", "day=2/b.json")
		succeeds(t, "load", dir, from+"/day=1/a.json", "--columns-to-index", "day")
		notes(t, "1 of 2 files were loaded before", "load", dir, from, from+"/**/*.json")
		says(t, "Nothing loaded", "load", dir, from+"/")
		wantCount(t, 2, dir)

		putRows(t, raw, "day=2/c.json", "day=3/d.json")
		succeeds(t, "load", dir, from+"/day=[12]/*")
		wantCount(t, 2, dir, "--where", "day = 2")
		wantCount(t, 3, dir)
		notes(t, "gets their rows again", "load", dir, from+"/day=1/a.json", from+"/day=1/a.json")
		wantCount(t, 5, dir)

		if err := raw.Put(t.Context(), "day=1/a.json", []byte("{}")); err != nil {
			t.Fatal(err)
		}
		notes(t, `a.json" has changed since it was loaded`, "load", dir, from+"/day=1")
		succeeds(t, "load", dir, from+"/day=2", "--mode", "overwrite")
		wantCount(t, 2, dir)
		succeeds(t, "load", dir, from)
		wantCount(t, 4, dir)

		fails(t, 2, "no file matches", "load", dir, from+"/*.csv")
		fails(t, 1, "missing.json", "load", dir, from+"/missing.json")
	}
}

func TestRacingLoadsAddEachFileOnce(t *testing.T) {
	dir, raw := t.TempDir(), localFolder(t)
	putRows(t, raw, "first.json")
	succeeds(t, "load", dir, raw.Location(), "--columns-to-index", "file")
	const rounds = 12
	for round := range rounds {
		putRows(t, raw, fmt.Sprint("a/", round, ".json"), fmt.Sprint("b/", round, ".json"))
		var loads sync.WaitGroup
		for _, folder := range []string{"", "/a", "/b"} {
			loads.Go(func() { notes(t, "", "load", dir, raw.Location()+folder) })
		}
		loads.Wait()
	}
	wantCount(t, 1+2*rounds, dir)
}

func TestALostLedgerStopsOnlyTheLoadsThatNeedIt(t *testing.T) {
	raw := localFolder(t)
	dir := filepath.Join(raw.Location(), "table")
	putRows(t, raw, "a.json")
	succeeds(t, "load", dir, raw.Location(), "--columns-to-index", "file")
	says(t, "Nothing loaded", "load", dir, raw.Location())
	fails(t, 2, "is a Delta table", "load", t.TempDir(), raw.Location(), "--columns-to-index", "file")

	if err := os.RemoveAll(filepath.Join(dir, "_qbeast_ingest")); err != nil {
		t.Fatal(err)
	}
	succeeds(t, "load", dir, raw.Location()+"/a.json")
	fails(t, 1, "cannot tell which files it has", "load", dir, raw.Location())
}

func TestLoadFromADeltaTableTakesOnlyWhatWasAppendedSince(t *testing.T) {
	from, to := s3Folder(t).Location(), t.TempDir()
	succeeds(t, "load", from, sales(t, 0, 20), "--columns-to-index", "id", "--partition-by", "brand")
	succeeds(t, "load", to, from, "--columns-to-index", "price")
	succeeds(t, "optimize", from, "--revision", "0")
	says(t, "Nothing loaded", "load", to, from)

	succeeds(t, "load", from, sales(t, 20, 10))
	succeeds(t, "optimize", from, "--revision", "0")
	notes(t, "only the rows appended since", "load", to, from+"/")
	wantCount(t, 30, to)
	wantCount(t, 6, to, "--where", "brand = 'a'")

	succeeds(t, "delete", from, "--where", "id = 3")
	fails(t, 1, "deletes or changes rows", "load", to, from)
	succeeds(t, "load", to, from, "--mode", "overwrite")
	wantCount(t, 29, to)
	fails(t, 2, "from itself", "load", to, to)
}

func TestATableThatCannotBeWrittenCanBeCopied(t *testing.T) {
	from := localFolder(t)
	succeeds(t, "load", from.Location(), sales(t, 0, 5), "--columns-to-index", "id")
	protocol := `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking"]}}`
	if err := from.Put(t.Context(), "_delta_log/00000000000000000001.json", []byte(protocol)); err != nil {
		t.Fatal(err)
	}
	fails(t, 1, "load NEW_TABLE THIS_TABLE", "load", from.Location(), sales(t, 5, 1))
	says(t, "5 rows", "load", t.TempDir(), from.Location(), "--columns-to-index", "id")
}
