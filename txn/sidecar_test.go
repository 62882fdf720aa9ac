package txn

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"
)

// v2Checkpoint writes one in JSON for the newest version, with a sidecar of each name. A new sidecar adds a file of its own name.
func v2Checkpoint(t *testing.T, s Store, sidecars ...string) (name string) {
	t.Helper()
	snapshot := open(t, s).snapshot
	text, err := encodeActions(snapshot.actions()[:2])
	must(t, err)
	text = fmt.Appendf(text, `{"checkpointMetadata":{"version":%d}}`, snapshot.Version)
	for _, sidecar := range sidecars {
		var file bytes.Buffer
		must(t, parquet.Write(&file, []record{{Add: &addRecord{Path: sidecar}}}))
		_ = s.Create(t.Context(), sidecarDir+"/"+sidecar, file.Bytes()) // It may be used again.
		text = fmt.Appendf(text, "\n"+`{"sidecar":{"path":"s3://elsewhere/_delta_log/_sidecars/%s"}}`, sidecar)
	}
	name = logDir + "/" + versionName(snapshot.Version) + ".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
	must(t, s.Put(t.Context(), name, text))
	return name
}

func TestAV2CheckpointIsReadWithItsSidecars(t *testing.T) {
	s := newTable(t)
	must(t, try(t, open(t, s), appending("only in the commit")))
	v2Checkpoint(t, s, "a", "b")
	must(t, try(t, open(t, s), appending("c")))
	wantFiles(t, open(t, s), "a", "b", "c")

	must(t, s.Delete(t.Context(), sidecarDir+"/b"))
	_, err := Open(t.Context(), s)
	wantMessage(t, err, "_sidecars/b")
}

func TestASidecarExpiresWithTheLastCheckpointThatUsesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTable(t)
		var checkpoints []string
		for i, sidecars := range [][]string{{"gone", "shared"}, {"shared", "second"}, {"third"}} {
			time.Sleep(day)
			must(t, try(t, open(t, s), appending(fmt.Sprint(i))))
			checkpoints = append(checkpoints, v2Checkpoint(t, s, sidecars...))
		}
		expired, err := ExpiredLog(t.Context(), s, time.Now().Add(-time.Hour))
		must(t, err)
		var got []string
		for _, object := range expired {
			got = append(got, object.Name)
		}
		if want := []string{commitPath(0), checkpoints[0], commitPath(1), sidecarDir + "/gone"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
