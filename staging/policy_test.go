package staging_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

var noon = time.Date(2026, time.January, 31, 12, 0, 0, 0, time.UTC)

// file is a staged file of so many bytes, written so many minutes before noon.
type file [2]int64

func (f file) Bytes() int64       { return f[0] }
func (f file) Written() time.Time { return noon.Add(-time.Duration(f[1]) * time.Minute) }

func TestRounds(t *testing.T) {
	files := []file{{6, 30}, {5, 25}, {10, 20}, {3, 15}, {3, 1}}
	for policy, want := range map[staging.Policy]string{
		{Size: 10}:                           "[[[6 30] [5 25]] [[10 20]]]",
		{Size: 10, MaxAge: 16 * time.Minute}: "[[[6 30] [5 25]] [[10 20]]]",
		{Size: 10, MaxAge: 15 * time.Minute}: "[[[6 30] [5 25]] [[10 20]] [[3 15] [3 1]]]",
		{Size: 28}:                           "[]",
		{Size: 0}:                            fmt.Sprint([][]file{files}),
	} {
		if got := fmt.Sprint(staging.Rounds(policy, files, noon)); got != want {
			t.Errorf("%+v gave %s, want %s", policy, got, want)
		}
	}
}

func TestAnEmptyStagingAreaIsNeverDue(t *testing.T) {
	if (staging.Policy{MaxAge: time.Nanosecond}).IsIndexDue(0, time.Time{}, noon) {
		t.Error("nothing is due to be indexed")
	}
}

func TestAFileFromFarInTheFutureIsDue(t *testing.T) {
	policy := staging.Policy{Size: 10, MaxAge: 15 * time.Minute}
	for minutesAhead, want := range map[int64]int{0: 0, 15: 0, 16: 1, 365 * 24 * 60: 1} {
		if got := staging.Rounds(policy, []file{{1, -minutesAhead}}, noon); len(got) != want {
			t.Errorf("a file from %d minutes ahead gave the rounds %v", minutesAhead, got)
		}
	}
}

func TestABufferIsFullByMemoryOrByParquetSize(t *testing.T) {
	policy := staging.Policy{Size: 10, BufferSize: 100, FlushInterval: time.Hour}
	for b, want := range map[staging.Buffer]bool{
		{}: false,
		{Since: noon, Memory: 99, ParquetSize: 9}: false,
		{Since: noon, Memory: 100}:                true,
		{Since: noon, Memory: 1, ParquetSize: 10}: true,
	} {
		if policy.IsFull(b) != want || policy.IsFlushDue(b, noon) != want || policy.IsDirect(b) != want {
			t.Errorf("%+v is full: %t, want %t", b, policy.IsFull(b), want)
		}
	}
}

func TestAShareOfATableIsOverOnlyOnceItCostsAQuerySomething(t *testing.T) {
	const MiB = 1 << 20
	for _, c := range []struct {
		percent         int
		staged, indexed int64
		want            bool
	}{{1, 4 * MiB, 0, false}, {1, 5 * MiB, 0, true}, {1, 9 * MiB, 991 * MiB, false}, {1, 11 * MiB, 989 * MiB, true}, {0, 500 * MiB, 0, false}} {
		if got := (staging.Policy{MaxPercent: c.percent}).IsOverShare(c.staged, c.indexed); got != c.want {
			t.Errorf("%+v gave %t", c, got)
		}
	}
}
