package reference

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// refusals has the golden tables that must be refused, each with a word of the reason.
var refusals = map[string]string{
	"delta-tables/versions-not-contiguous": "gap",
}

// Golden returns the path of a table that another writer made, which is kept in the folder "shared"
// beside the checkout. It skips the test if that folder is absent, and fails it if only the table is.
func Golden(tb testing.TB, name string) string {
	tb.Helper()
	shared := path("../../../shared")
	if _, err := os.Stat(shared); errors.Is(err, fs.ErrNotExist) {
		tb.Skip("there is no ../shared beside the checkout")
	}
	dir := filepath.Join(shared, name)
	_, err := os.Stat(dir)
	must(tb, err)
	return dir
}

// GoldenTables returns the names of all the golden tables.
func GoldenTables(tb testing.TB) []string {
	tb.Helper()
	names := slices.Collect(maps.Keys(refusals))
	for _, folder := range []string{"delta-tables", "reference/tables"} {
		entries, err := os.ReadDir(Golden(tb, folder))
		must(tb, err)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, folder+"/"+entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsRefused takes the error from opening a golden table, and fails the test unless that is the expected outcome.
func IsRefused(tb testing.TB, name string, err error) bool {
	tb.Helper()
	reason, refused := refusals[name]
	if !refused {
		must(tb, err)
	} else if err == nil || !strings.Contains(err.Error(), reason) {
		tb.Fatalf("got %v, want a refusal that says %q", err, reason)
	}
	return refused
}
