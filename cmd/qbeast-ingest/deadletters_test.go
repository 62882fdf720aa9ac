package main

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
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

func TestAReplayAndALoadMakeRowsAsTheDaemonDoes(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"at":1,"email":"private"}`)
	succeeds(t, s.catchUp("--set", "unknown_fields=ignore")...)
	succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s")
	succeeds(t, "load", s.table, tempFile(t, "rows.json", `{"seq":2,"email":"private"}`))
	tabletest.Expect(t, s.table, []string{`{"seq":0,"at":"2026-01-31T00:00:00Z"}`, `{"seq":1,"at":"1970-01-01T00:00:01Z"}`, `{"seq":2,"at":null}`})
}

func TestAResetGivesNoRecordASecondDeadLetter(t *testing.T) {
	for policy, letters := range map[string]int{"delete": 1, "compact": 2} {
		t.Run(policy, func(t *testing.T) {
			s := newStream(t, 1)
			s.Must(s.DeleteTopic(brokertest.Topic))
			s.Must(s.CreateTopic(brokertest.Topic, 1, map[string]string{"cleanup.policy": policy}))
			s.Produce(kgo.KeyStringRecord("a", `{"seq":0,"at":"2026-01-31T00:00:00Z"}`))
			succeeds(t, s.catchUp()...)
			s.Produce(kgo.KeyStringRecord("b", `{"seq":1,"at":1}`))
			succeeds(t, s.catchUp()...)

			succeeds(t, s.offsets("reset", "--to", "earliest")...)
			succeeds(t, s.catchUp()...)
			tabletest.Expect(t, filepath.Join(s.table, "_dead_letters"), slices.Repeat([]string{`{"offset":1}`}, letters), "offset")
			expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"), "Replayed 1 dead letter. Left 0")
			tabletest.Expect(t, s.table, []string{`{"seq":0}`, `{"seq":0}`, `{"seq":1}`}, "seq")
		})
	}
}

func TestTopicsThatShareATableKeepTheirOwnRules(t *testing.T) {
	s := newStream(t, 1)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Send(`{"seq":0,"at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp("--set", "unknown_fields=ignore", "--set", "shape.where=seq < 5")...)
	s.Send(`{"seq":1,"at":1,"email":"private"}`)
	succeeds(t, s.catchUp()...)

	s.Produce(&kgo.Record{Topic: "other", Value: []byte(`{"seq":7}`)}, &kgo.Record{Topic: "other", Value: []byte(`{"seq":8,"at":8}`)})
	succeeds(t, "run", "--brokers", s.Address, "--topic", "other", "--table", s.table, "--until-caught-up", "--listen", "127.0.0.1:0")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"), "Replayed 2 dead letters. Left 0")
	tabletest.Expect(t, s.table, []string{
		`{"seq":0,"at":"2026-01-31T00:00:00Z"}`, `{"seq":1,"at":"1970-01-01T00:00:01Z"}`, `{"seq":7,"at":null}`, `{"seq":8,"at":"1970-01-01T00:00:08Z"}`,
	})

	load := []string{"load", s.table, tempFile(t, "rows.json", `{"seq":4}`, `{"seq":9}`)}
	fails(t, 2, "different rules", load...)
	succeeds(t, append(load, "--set", "topics=events")...)
	says(t, "5", "query", s.table, "--count")
}

func TestAReplayTellsApartTwoRecordsAtOneOffsetOfATopicMadeAgain(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"p":1}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"p":1.5}`)
	succeeds(t, s.catchUp()...)
	s.Must(s.DeleteTopic(brokertest.Topic))
	s.Must(s.CreateTopic(brokertest.Topic, 1, nil))
	s.Send(`{"seq":2,"p":2}`, `{"seq":3,"p":"zz"}`)
	succeeds(t, s.offsets("reset", "--to", "earliest")...)
	succeeds(t, s.catchUp()...)

	succeeds(t, "schema", "alter", s.table, "--type", "p=double")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table), "Replayed 1 dead letter. Left 1")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table), "Replayed 0 dead letters. Left 1")
	tabletest.Expect(t, s.table, []string{`{"seq":0}`, `{"seq":1}`, `{"seq":2}`}, "seq")
}

func TestALetterWithoutItsRecordHoldsNoValue(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":"private"}`)
	succeeds(t, s.catchUp("--set", "dead_letters.omit_record=true")...)
	if letters := succeeds(t, "query", filepath.Join(s.table, "_dead_letters"), "--output", "json"); strings.Contains(letters, "private") || !strings.Contains(letters, "seq") {
		t.Errorf("the letter is %s", letters)
	}
}

func TestAPurgeErasesLettersOrHoldsThemBack(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"who":"zoë","at":"2026-01-31T00:00:00Z"}`, `{"seq":1,"who":"bo","at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":2,"who":"zo\u00eb","at":2}`, `{"seq":3,"who":"bo","at":3}`, `{"who":"zoë"`)
	succeeds(t, s.catchUp()...)
	purge := []string{"delete", s.table, "--where", "who = 'zoë'", "--purge"}
	replay := []string{"dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"}

	fails(t, 0, "3 dead letters", purge...)
	expectWords(t, succeeds(t, replay...), "Replayed 0 dead letters", "Held back 3 dead letters")

	expectWords(t, succeeds(t, append(purge, "--letters-containing", "zoë")...), "2 dead letters")
	expectWords(t, succeeds(t, append(replay, "--include-unsearched")...), "Replayed 1 dead letter. Left 0")
	tabletest.Expect(t, s.table, []string{`{"seq":1}`, `{"seq":3}`}, "seq")
	fails(t, 1, "", "query", filepath.Join(s.table, "_dead_letters"), "--version", "0")
}
