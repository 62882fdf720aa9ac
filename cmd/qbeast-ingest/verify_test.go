package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVerifyNamesFaultsAndFails(t *testing.T) {
	for name, prepare := range map[string]func(dir string) error{
		"linear_hash": func(string) error { return nil },
		// Before its last commit, this is a plain Delta table.
		"converted": func(dir string) error { return os.Remove(filepath.Join(dir, "_delta_log/00000000000000000003.json")) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS("../../testdata/reference/tables/"+name)); err != nil {
				t.Fatal(err)
			}
			if err := prepare(dir); err != nil {
				t.Fatal(err)
			}
			expect := func(wantCode int, want string) {
				t.Helper()
				var out strings.Builder
				if code := execute(t.Context(), []string{"verify", dir}, &out, &out); code != wantCode || !strings.Contains(out.String(), want) {
					t.Errorf("exit code %d and %q, want %d and %q", code, out.String(), wantCode, want)
				}
			}
			expect(0, "No faults")

			files, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
			if err := os.Truncate(files[0], 10); err != nil {
				t.Fatal(err)
			}
			expect(1, filepath.Base(files[0])+`": it has 10 bytes`)
		})
	}
}
