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
