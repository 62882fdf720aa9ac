package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func TestAnEarlierVersionIsListedAndQueried(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "load", dir, tempFile(t, "a.json", `{"x":1}`, `{"x":2}`), "--columns-to-index", "x")
	time.Sleep(20 * time.Millisecond) // Commit times have milliseconds.
	between := time.Now().Format("2006-01-02T15:04:05.000Z07:00")
	time.Sleep(20 * time.Millisecond)
	succeeds(t, "load", dir, tempFile(t, "b.json", `{"x":3,"y":1}`))

	if lines := strings.Split(succeeds(t, "history", dir), "\n"); len(lines) != 4 || !strings.HasPrefix(lines[1], "1 ") || !strings.Contains(lines[2], "WRITE") {
		t.Errorf("the history is %q", lines)
	}
	expectWords(t, succeeds(t, "query", dir, "--version", "0", "--output", "json", "--where", "x > 1"), `{"x":2}`)
	says(t, "2", "query", dir, "--at", between, "--count")
	says(t, "3", "query", dir, "--count")
	fails(t, 2, "version", "query", dir, "--version", "2")
	fails(t, 1, "no version from 2001", "query", dir, "--at", "2001-01-01")
}

func TestARestoreBringsBackRowsOffsetsAndLetters(t *testing.T) {
	s := newStream(t, 1)
	letters := filepath.Join(s.table, "_dead_letters")
	s.Send(`{"seq":0,"at":"2026-01-31T00:00:00Z"}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1,"at":1}`)
	succeeds(t, s.catchUp()...)
	good := strconv.FormatInt(tabletest.Open(t, s.table).Snapshot().Version, 10)

	s.Send(`{"seq":2,"new":1}`, "junk")
	succeeds(t, s.catchUp()...)
	succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=ms")
	succeeds(t, "delete", s.table, "--where", "seq = 0")

	restore := []string{"restore", s.table, "--version", good}
	fails(t, 2, "--unchecked", restore...)
	restore = append(restore, "--brokers", s.Address)
	expectWords(t, succeeds(t, append(restore, "--dry-run")...), "2 records would be read again")
	tabletest.Expect(t, s.table, []string{`{"seq":1}`, `{"seq":2}`}, "seq")

	expectWords(t, succeeds(t, restore...), "Took out 1 dead letter, and put back 1", "Undid 1 commit of DELETE")
	tabletest.Expect(t, s.table, []string{`{"seq":0,"at":"2026-01-31T00:00:00Z"}`})
	tabletest.Expect(t, letters, []string{`{"offset":1}`}, "offset")

	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, []string{`{"seq":0}`, `{"seq":2}`}, "seq")
	tabletest.Expect(t, letters, []string{`{"offset":1}`, `{"offset":3}`}, "offset")
	succeeds(t, "verify", s.table)
}

func TestARestoreIsRefusedIfWhatItNeedsIsGone(t *testing.T) {
	for reason, spoil := range map[string]func(t *testing.T, s stream){
		"retention has deleted offsets 1 to 1": func(_ *testing.T, s stream) { s.Must(s.DeleteRecords(brokertest.Topic, 0, 2)) },
		"purged": func(t *testing.T, s stream) {
			t.Helper()
			succeeds(t, "delete", s.table, "--where", "seq = 0", "--purge")
		},
		"needs the file": func(t *testing.T, s stream) {
			t.Helper()
			first := tabletest.Open(t, s.table).Snapshot().Files()[0]
			succeeds(t, "delete", s.table, "--where", "seq >= 0")
			s.Must(os.Remove(filepath.Join(s.table, first.Path)))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newStream(t, 1)
			s.Send(`{"seq":0}`)
			succeeds(t, s.catchUp()...)
			good := strconv.FormatInt(tabletest.Open(t, s.table).Snapshot().Version, 10)
			s.Send(`{"seq":1}`)
			succeeds(t, s.catchUp()...)
			spoil(t, s)
			before := tabletest.Open(t, s.table).Snapshot().Version
			fails(t, 1, reason, "restore", s.table, "--version", good, "--brokers", s.Address)
			if now := tabletest.Open(t, s.table).Snapshot().Version; now != before {
				t.Errorf("the table went from version %d to %d", before, now)
			}
		})
	}
}

func TestARunEndsAtTheGivenTime(t *testing.T) {
	s := newStream(t, 1)
	for seq := range 5 {
		s.Produce(&kgo.Record{Value: fmt.Appendf(nil, `{"seq":%d}`, seq), Timestamp: time.Now().Add(time.Duration(seq-5) * time.Hour)})
	}
	ago := func(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339) }
	for range 2 {
		succeeds(t, s.catchUp("--set", "start="+ago(270*time.Minute), "--until", ago(150*time.Minute))...)
		tabletest.Expect(t, s.table, []string{`{"seq":1}`, `{"seq":2}`})
	}
	fails(t, 2, "not after start", s.catchUp("--set", "start="+ago(time.Hour), "--until", ago(2*time.Hour))...)
}

func TestARestoreBringsBackTheRulesOfItsVersion(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0}`)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":1}`, `{"seq":2}`)
	succeeds(t, s.catchUp("--set", "shape.where=seq % 2 = 0")...)
	succeeds(t, "restore", s.table, "--version", "0", "--brokers", s.Address)
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, []string{`{"seq":0}`, `{"seq":1}`, `{"seq":2}`})
}

func TestARestoreKeepsTheOffsetsThatATableWasGiven(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0}`)
	succeeds(t, "load", s.table, tempFile(t, "rows.json", `{"seq":0}`), "--columns-to-index", "seq")
	succeeds(t, s.offsets("reset", "--topic", brokertest.Topic, "--to", "latest")...)
	fails(t, 2, "got its offsets in version 1", "restore", s.table, "--version", "0", "--brokers", s.Address)
}
