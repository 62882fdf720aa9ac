package main

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
)

func TestInspectPrintsTheTableAndOneRevisionsTree(t *testing.T) {
	dir, _ := reference.Table(t, "staging")
	text := strings.Join(strings.Fields(succeeds(t, "inspect", dir)), " ")
	for _, want := range []string{
		"Indexed on user_id:linear,price:linear", "Cube size 150 rows", "Staged 1,000 rows in 2 files (73 KiB)", "1 (newest)",
		"height: 7 (4 if balanced)", "avgFanout: 3.42", "rows in a cube 49 71 71 1 12 33 164 188", "inner 2 4 8 176 9 164 164 176 177 188 0.478001",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
	if got := inspected(t, dir, "--revision", "0"); len(got.Revisions) != 1 || got.Revisions[0].Rows != 1000 || got.Staged.Bytes != 74829 {
		t.Errorf("got %+v", got)
	}
	fails(t, 2, "no revision 7", "inspect", dir, "--revision", "7")
}
