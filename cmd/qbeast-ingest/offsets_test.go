package main

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func (s stream) offsets(command string, flags ...string) []string {
	return append([]string{"offsets", command, s.table, "--brokers", s.Address}, flags...)
}

func TestOffsetsShowGivesPositionsAndLag(t *testing.T) {
	s := newStream(t, 2)
	fails(t, 1, "there is no Delta table", s.offsets("show")...)
	s.Fill(0, 1)
	succeeds(t, s.catchUp("--app-id", "shop")...)
	s.Fill(1, 6)
	expectWords(t, succeeds(t, "offsets", "show", s.table), "shop events 0 1 - - -")
	expectWords(t, succeeds(t, s.offsets("show")...), "shop events 0 1 0 3 2", "shop events 1 - 0 3 3")
	expectWords(t, succeeds(t, s.offsets("show", "--json")...), `"partition": 0, "next": 1, "start": 0, "end": 3, "lag": 2`)
}

func TestOffsetsResetSaysWhatItSkipsOrRepeats(t *testing.T) {
	s := newStream(t, 1)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	for i, r := range s.Numbered(brokertest.Topic, 0, 5) {
		r.Timestamp = start.Add(time.Duration(i) * time.Minute)
		s.Produce(r)
	}
	succeeds(t, s.catchUp()...)
	s.Fill(5, 8)
	fails(t, 2, "--to", s.offsets("reset", "--to", "soon")...)
	expectWords(t, succeeds(t, s.offsets("reset", "--to", "earliest", "--dry-run")...), "would skip 0 records and repeat 5 records")
	expectWords(t, succeeds(t, s.offsets("reset", "--to", "latest")...), "skips 3 records and repeats 0 records", "version 1")
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, brokertest.Rows(0, 5))

	expectWords(t, succeeds(t, s.offsets("reset", "--to", start.Add(4*time.Minute).Format(time.RFC3339))...), "repeats 4 records")
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, append(brokertest.Rows(0, 8), `{"seq":4}`))
}

func TestOffsetsResetMendsAJump(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 2)
	succeeds(t, s.catchUp()...)
	s.Fill(2, 6)
	s.Must(s.DeleteRecords(brokertest.Topic, 0, 5))
	fails(t, 1, "retention deleted offsets 2 to 4", s.catchUp()...)
	fails(t, 0, "warning: retention deleted", s.offsets("show")...)
	expectWords(t, succeeds(t, s.offsets("reset", "--to", "earliest")...), "skips 3 records")
	succeeds(t, s.catchUp()...)

	s.Must(s.DeleteTopic(brokertest.Topic))
	s.Must(s.CreateTopic(brokertest.Topic, 1, nil))
	s.Fill(6, 20)
	fails(t, 1, "deleted and made again", s.catchUp()...)
	expectWords(t, succeeds(t, s.offsets("reset", "--to", "earliest")...), "skips 0 records and repeats 0 records")
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, append(brokertest.Rows(0, 2), brokertest.Rows(5, 20)...))
}

func TestOffsetsImportTakesOverFromAGroup(t *testing.T) {
	s := newStream(t, 2)
	s.Fill(0, 6)
	s.Must(s.Admin().CommitAllOffsets(t.Context(), "connect", kadm.Offsets{brokertest.Topic: {0: {Topic: brokertest.Topic, At: 2, LeaderEpoch: -1}}}))
	fails(t, 1, "conect", s.offsets("import", "--topic", brokertest.Topic, "--from-group", "conect")...)
	importing := s.offsets("import", "--topic", brokertest.Topic, "--from-group", "connect")
	expectWords(t, succeeds(t, importing...), "events 0 2 1", "events 1 0 3", "Its first run will start there")
	succeeds(t, s.catchUp("--set", "start=latest")...)
	tabletest.Expect(t, s.table, []string{`{"seq":1}`, `{"seq":3}`, `{"seq":4}`, `{"seq":5}`})
	fails(t, 1, "already has offsets", importing...)
}

func TestOffsetsImportTakesOverFromKafkaDeltaIngest(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 5)
	succeeds(t, "load", s.table, tempFile(t, "rows.json", brokertest.Rows(0, 3)...), "--columns-to-index", "seq")
	_, err := tabletest.Open(t, s.table).Commit(t.Context(), change.Amend{Operation: "WRITE", Progress: change.Progress{change.Fixed{{AppID: "old-0", From: txn.None, To: 2}}}})
	s.Must(err)
	fails(t, 1, "no offsets", s.offsets("import", "--topic", brokertest.Topic, "--from-kafka-delta-ingest", "odd")...)
	succeeds(t, s.offsets("import", "--topic", brokertest.Topic, "--from-kafka-delta-ingest", "old")...)
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, brokertest.Rows(0, 5))
}

func TestOffsetsImportTakesOverFromAnotherAppID(t *testing.T) {
	s := newStream(t, 2)
	s.Fill(0, 5)
	succeeds(t, s.catchUp("--app-id", "old")...)
	s.Fill(5, 10)
	expectWords(t, succeeds(t, s.offsets("import", "--from-app-id", "old", "--dry-run")...), "Nothing was changed")
	fails(t, 1, `under app-id "old"`, s.catchUp()...)
	succeeds(t, s.offsets("import", "--from-app-id", "old")...)
	fails(t, 1, "were imported", s.catchUp("--app-id", "old")...)
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, brokertest.Rows(0, 10))
}
