package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestVacuumDeletesOnlyWhenAsked(t *testing.T) {
	dir := t.TempDir()
	fails(t, 1, "there is no Delta table", "vacuum", dir)
	succeeds(t, "load", dir, tempFile(t, "rows.json", `{"x":1}`), "--columns-to-index", "x")
	orphan, old := filepath.Join(dir, "staged-8a1f0c1e-53f6-4f4b-9c55-0d2f6c1b7a10.parquet"), time.Now().AddDate(0, 0, -8)
	if err := os.Rename(tempFile(t, "upload", "x"), orphan); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(orphan, old, old); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ flag, want string }{
		{"--dry-run", orphan + "\nWould delete 1 file, 2 B."}, {"--dry-run=false", "Deleted 1 file, 2 B."}, {"--dry-run", "Nothing is past"},
	} {
		if got := succeeds(t, "vacuum", dir, step.flag); !strings.HasPrefix(got, step.want) {
			t.Errorf("%s: got %q, want %q", step.flag, got, step.want)
		}
	}
	succeeds(t, "verify", dir)
}
