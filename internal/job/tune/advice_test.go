package tune

import (
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// steady is a stream whose files have 2,000 bytes and rowBytes for each row.
func steady(rowsPerSecond float64, rowBytes int64, writers int) History {
	file := func(rows int64) table.Totals { return table.Totals{Files: 1, Rows: rows, Bytes: 2000 + rows*rowBytes} }
	return History{Writers: writers, RowsPerSecond: rowsPerSecond, Flushed: file(100), Indexed: file(100_000)}
}

func TestAdvice(t *testing.T) {
	defaults := Settings{StagingSize: 256 << 20, MaxAge: 900, FlushInterval: 10, CubeSize: 500_000}
	for name, c := range map[string]struct {
		History
		want Settings
	}{
		"a row an hour":    {steady(1.0/3600, 30, 1), Settings{0, 900, 60, 20_000}},
		"a trickle":        {steady(40, 30, 1), Settings{1 << 20, 900, 60, 500_000}},
		"a busy topic":     {steady(50_000, 30, 1), Settings{512 << 20, 900, 5, 500_000}},
		"sixteen replicas": {steady(50_000, 30, 16), Settings{512 << 20, 900, 30, 500_000}},
		"wide rows":        {steady(100, 4000, 1), Settings{64 << 20, 900, 5, 4000}},
	} {
		a := c.Advise(defaults)
		if got := a.Recommended; got.Settings != c.want || got.MergingLags || !slices.Contains(a.Candidates, got) || len(a.Candidates) < 3 {
			t.Errorf("%s: got %+v among %d candidates, want %+v", name, got, len(a.Candidates), c.want)
		}
	}
}

func TestRowsWaitForTheSizeOrTheAge(t *testing.T) {
	h := steady(100, 98, 1) // A flush every 10 s has 100,000 bytes.
	for s, want := range map[Settings]Seconds{
		{StagingSize: 0}: 10, {StagingSize: 50_000}: 5, {StagingSize: 950_000}: 100, {StagingSize: 950_000, MaxAge: 45}: 55,
	} {
		s.FlushInterval, s.CubeSize = 10, 500_000
		if got := h.Predict(s).UntilIndexed; got != want {
			t.Errorf("%+v: got %v seconds, want %v", s, got, want)
		}
	}
}
