package main

import (
	"path/filepath"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func TestARouteIsReplayedAndResetThroughItsTemplate(t *testing.T) {
	s := newStream(t, 1)
	dir := filepath.Dir(s.table)
	s.table = filepath.Join(dir, "{shop}")
	expect := func(shop string, seqs ...string) {
		t.Helper()
		for i, seq := range seqs {
			seqs[i] = `{"seq":` + seq + `}`
		}
		tabletest.Expect(t, filepath.Join(dir, shop), seqs, "seq")
	}
	s.Send(`{"seq":0,"shop":"a","at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"shop":"a","at":1}`, `{"seq":2,"shop":"b","at":1}`, `{"seq":3,"shop":"/"}`)
	succeeds(t, s.catchUp()...)
	expectWords(t, succeeds(t, "dead-letters", "list", s.table), `field "shop"`, `field "at"`)
	for _, want := range []string{"Replayed 2 dead letters. Left 1", "Replayed 0 dead letters. Left 1"} {
		expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"), want)
		expect("a", "0", "1")
		expect("b", "2")
	}

	// The topic is made again, so its offsets are lower than those that the tables have.
	s.Must(s.DeleteTopic(brokertest.Topic))
	s.Must(s.CreateTopic(brokertest.Topic, 1, nil))
	s.Send(`{"seq":4,"shop":"a"}`)
	fails(t, 1, "made again", s.catchUp()...)
	succeeds(t, s.offsets("reset", "--to", "earliest")...)
	succeeds(t, s.catchUp()...)
	expect("a", "0", "1", "4")

	fails(t, 2, "load does not route", "load", s.table, tempFile(t, "rows.json", `{"seq":5,"shop":"a"}`))
	fails(t, 2, "in the place of {topic}", "query", filepath.Join(dir, "{topic}"))
	fails(t, 2, "only one column", s.catchUp("--table", filepath.Join(dir, "{a}_{b}"))...)
	fails(t, 2, "own table of a route", s.catchUp("--table", filepath.Join(dir, ".route"))...)
}

func TestAPurgeOfARoutedTableReachesTheRoutesLetters(t *testing.T) {
	s := newStream(t, 1)
	dir := filepath.Dir(s.table)
	s.table = filepath.Join(dir, "{shop}")
	s.Send(`{"seq":0,"shop":"a","who":"ann","at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"shop":"a","who":"ann","at":1}`, `{"seq":2,"shop":"b","who":"bo","at":1}`)
	succeeds(t, s.catchUp()...)
	expectWords(t, succeeds(t, "delete", filepath.Join(dir, "a"), "--where", "who = 'ann'", "--purge", "--letters-containing", "ann"), "Erased 1 dead letter")
	expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s"), "Replayed 1 dead letter. Left 0")
	fails(t, 2, "of a route", "restore", filepath.Join(dir, "b"), "--version", "0", "--unchecked")
}

func TestARecordCannotChooseAnotherPipelinesTable(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"shop":"a"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"shop":"a"}`, `{"seq":2,"shop":"`+filepath.Base(s.table)+`"}`, `{"seq":3,"shop":"_delta_log"}`)

	routed := s
	routed.table = filepath.Join(filepath.Dir(s.table), "{shop}")
	succeeds(t, routed.catchUp()...)
	expectWords(t, succeeds(t, "dead-letters", "list", routed.table), "cannot be used", "a table's name has")
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, []string{`{"seq":0}`, `{"seq":1}`, `{"seq":2}`, `{"seq":3}`}, "seq")
}
