package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func (s stream) tombstone(key string) {
	s.Produce(&kgo.Record{Topic: brokertest.Topic, Key: []byte(key)})
}

func TestAKeyIsTurnedOnAndOff(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"id":1,"seq":0}`, `{"id":1,"seq":1}`, `{"id":2,"seq":2}`)
	succeeds(t, s.catchUp()...)
	fails(t, 2, "qbeast-ingest deduplicate "+s.table+" --key id", s.catchUp("--key", "id")...)
	fails(t, 2, `no column "di"`, s.catchUp("--key", "di")...)
	fails(t, 2, "set key.columns in that pipeline first", "load", s.table, tempFile(t, "rows.json", `{"id":5}`), "--key", "id")
	s.Send(`{"id":2,"seq":3}`)
	succeeds(t, s.catchUp()...) // The refusals have stored nothing.

	fails(t, 2, "--keep-any", "deduplicate", s.table, "--key", "id")
	says(t, "Would delete 2 duplicates of 2 keys.", "deduplicate", s.table, "--key", "id", "--order-by", "seq", "--dry-run")
	says(t, "Deleted 2 duplicates of 2 keys.", "deduplicate", s.table, "--key", "id", "--order-by", "seq")
	s.Send(`{"id":3,"seq":4}`, `{"id":2,"seq":5}`, `{"seq":6}`)
	s.tombstone("1")
	if _, log, code := cli(t, s.catchUp("--key", "id")...); code != 0 || !strings.Contains(log, "qbeast-spark ignores") {
		t.Fatal(log)
	}
	s.Send(`{"id":3,"seq":7}`)
	succeeds(t, s.catchUp()...) // It follows the table.
	tabletest.Expect(t, s.table, []string{`{"id":2,"seq":5}`, `{"id":3,"seq":7}`})
	expectWords(t, succeeds(t, "inspect", s.table), "Key id, with 2 updates and 1 delete so far", "Dead 3 rows, 60.0% of those stored")
	succeeds(t, "verify", s.table)

	plain := filepath.Join(t.TempDir(), "plain")
	succeeds(t, "load", plain, s.table, "--mode", "overwrite", "--columns-to-index", "id")
	if tabletest.Expect(t, plain, tabletest.Rows(t, s.table)); strings.Contains(commitText(t, plain, 0), "eletionVector") {
		t.Errorf("the copy has deletion vectors")
	}

	s.Send(`{"id":3,"seq":8}`)
	succeeds(t, s.catchUp("--set", "key.columns=")...)
	tabletest.Expect(t, s.table, []string{`{"id":2,"seq":5}`, `{"id":3,"seq":7}`, `{"id":3,"seq":8}`})
}

func TestKeepFirstNeedsNoVectors(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"id":"a","seq":0}`, `{"id":"a","seq":1}`)
	succeeds(t, s.catchUp("--key", "id", "--keep", "first")...)
	s.tombstone("a")
	s.Send(`{"id":"a","seq":2}`, `{"id":"b","seq":3}`)
	succeeds(t, s.catchUp()...)
	if tabletest.Expect(t, s.table, []string{`{"id":"a","seq":0}`, `{"id":"b","seq":3}`}); strings.Contains(commitText(t, s.table, 0), "eletionVector") {
		t.Errorf("the table has deletion vectors")
	}
}

func TestAReplayedLetterNeverBeatsANewerChange(t *testing.T) {
	for name, c := range map[string]struct {
		flags    []string
		replayed []string
		held     string
	}{
		"by order":   {[]string{"--order-by", "seq"}, []string{`{"id":1,"seq":2}`, `{"id":2,"seq":4}`}, "Held back 1 dead letter,"},
		"by offset":  {[]string{"--set", "kafka_columns=partition,offset"}, []string{`{"id":1,"seq":2}`, `{"id":2,"seq":4}`}, "Held back 1 dead letter,"},
		"by neither": {nil, []string{`{"id":1,"seq":2}`, `{"id":2,"seq":3}`}, "Held back 3 dead letters,"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, 1)
			s.Send(`{"id":1,"seq":1,"n":"x"}`, `{"id":1,"seq":2,"n":1}`, `{"id":2,"seq":3}`, `{"id":2,"seq":4,"n":"x"}`, `{"id":3,"seq":5,"n":"x"}`)
			s.tombstone("3")
			succeeds(t, s.catchUp(append(c.flags, "--key", "id", "--set", "types.n=long")...)...)
			says(t, c.held, "dead-letters", "replay", s.table, "--set", "on_error=rescue")
			tabletest.Expect(t, s.table, c.replayed, "id", "seq")
			says(t, "its key has no row", "dead-letters", "list", s.table)
			succeeds(t, "dead-letters", "replay", s.table, "--set", "on_error=rescue", "--assume-newest")
			says(t, "No dead letters.", "dead-letters", "list", s.table)
			wantCount(t, 3, s.table)
		})
	}
}

func TestLoadObeysTheKey(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	says(t, "2 inserts, 1 update", "load", dir, tempFile(t, "a.csv", "id,v", "1,1", "2,1", "1,2"), "--key", "id")
	succeeds(t, "load", dir, tempFile(t, "b.csv", "id,v", "2,2", "3,1", "1,-1"), "--set", "key.delete_when=v < 0")
	want := []string{`{"id":2,"v":2}`, `{"id":3,"v":1}`}
	tabletest.Expect(t, dir, want)
	fails(t, 2, "the table has the key id, not v", "load", dir, tempFile(t, "c.csv", "id,v", "2,9"), "--key", "v")
	fails(t, 2, "add --key id", "load", dir, tempFile(t, "c.csv", "id,v", "2,9"), "--set", "key.columns=")

	large := []string{"id,v"}
	for i := range 60_000 {
		large = append(large, fmt.Sprint(i%25_000, ",", i))
	}
	fails(t, 1, "record 60001", "load", dir, tempFile(t, "bad.csv", append(large, ",1")...), "--memory-limit", "16MiB")
	tabletest.Expect(t, dir, want)
	before := inspected(t, dir).Version
	succeeds(t, "load", dir, tempFile(t, "large.csv", large...), "--memory-limit", "16MiB")
	wantCount(t, 25_000, dir)
	if wantCount(t, 25_000, dir, "--where", "v >= 35000"); inspected(t, dir).Version < before+2 {
		t.Errorf("the rows took one commit")
	}
	succeeds(t, "load", dir, tempFile(t, "d.csv", "id,v", "7,1", "7,2"), "--mode", "overwrite")
	tabletest.Expect(t, dir, []string{`{"id":7,"v":2}`})
	succeeds(t, "verify", dir)
}
