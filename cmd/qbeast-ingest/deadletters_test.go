package main

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func TestDeadLettersAreListedByReasonAndReplayedOnce(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"at":"2026-01-31T00:00:00Z"}`)
	run := s.catchUp("--set", "kafka_columns=offset")
	succeeds(t, run...)
	expectWords(t, succeeds(t, "dead-letters", "list", s.table), "No dead letters")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table), "Replayed 0 dead letters")

	s.Send(`{"seq":1,"at":1}`, "\x1b[2J", `{"seq":3,"at":3}`)
	fails(t, 0, "some records did not fit", run...)
	list := succeeds(t, "dead-letters", "list", s.table)
	if lines := strings.Split(list, "\n"); len(lines) != 4 || !strings.HasPrefix(lines[1], "2 ") {
		t.Errorf("the list is:\n%s", list)
	}
	expectWords(t, list, `events/0@3 field "at"`, "events/0@2 the record is not a JSON object")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table), "Replayed 0 dead letters. Left 3")

	var replays sync.WaitGroup
	for range 3 {
		replays.Go(func() { fails(t, 0, "", "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s") })
	}
	replays.Wait()
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"), "Replayed 0 dead letters. Left 1")
	tabletest.Expect(t, s.table, []string{
		`{"seq":0,"at":"2026-01-31T00:00:00Z","kafka_offset":0}`,
		`{"seq":1,"at":"1970-01-01T00:00:01Z","kafka_offset":1}`,
		`{"seq":3,"at":"1970-01-01T00:00:03Z","kafka_offset":3}`,
	})
	tabletest.Expect(t, filepath.Join(s.table, "_dead_letters"), []string{`{"offset":2}`}, "offset")
	succeeds(t, "verify", s.table)
}

func TestATableRemembersWhereItsDeadLettersAre(t *testing.T) {
	s, elsewhere := newStream(t, 1), t.TempDir()
	s.Send(`{"seq":0}`, "junk")
	succeeds(t, s.catchUp("--set", "dead_letters.table="+elsewhere)...)
	s.Send("junk")
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, elsewhere, []string{`{"offset":1}`, `{"offset":2}`}, "offset")
	expectWords(t, succeeds(t, "dead-letters", "list", s.table, "--json"), `"count": 2`)
	fails(t, 2, "already has dead letters at", s.catchUp("--set", "dead_letters.table="+t.TempDir())...)
}
