package tune

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

func TestReplicasAreCountedByThePartitionsThatFlushTogether(t *testing.T) {
	entries := make([]offsets.Entry, 4)
	for i := range entries {
		entries[i] = offsets.Entry{App: "app", Partition: offsets.Partition{Topic: "events", Number: int32(i)}}
	}
	// A word is a flush, with a digit for each of its partitions. The latest is first.
	for history, want := range map[string]int{
		"0123 0123 0123":                         1,
		"01 23 1 2 30 0 3 12":                    1, // A producer without keys fills a few partitions at a time.
		"01 23 01 23":                            2,
		strings.Repeat("01 23 ", 20) + "02 13 0": 2,
	} {
		var flushes []flush
		for word := range strings.FieldsSeq(history) {
			f := flush{apps: []string{"app/events/id"}}
			for _, digit := range word {
				f.apps = append(f.apps, "app/events/"+string(digit))
			}
			flushes = append(flushes, f)
		}
		if got := writers(flushes, entries); got != want {
			t.Errorf("%s: got %d replicas, want %d", history, got, want)
		}
	}
}
