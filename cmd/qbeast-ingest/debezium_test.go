package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// changeEvent is one of Debezium's, without a schema. An empty key is none.
func changeEvent(topic, key, op, after string) *kgo.Record {
	r := &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, `{"before":null,"after":%s,"source":{"ts_ms":1},"op":%q}`, after, op)}
	if key != "" {
		r.Key = []byte(key)
	}
	return r
}

// rowEvent changes the row of an id in the stream's own topic.
func rowEvent(op string, id int, fields string) *kgo.Record {
	return changeEvent(brokertest.Topic, fmt.Sprintf(`{"id":%d}`, id), op, fmt.Sprintf(`{"id":%d,%s}`, id, fields))
}

func truncateEvent() *kgo.Record { return changeEvent(brokertest.Topic, "", "t", "null") }

func (s stream) mirror(flags ...string) []string {
	return s.catchUp(append([]string{"--envelope", "debezium"}, flags...)...)
}

func TestADatabaseIsMirrored(t *testing.T) {
	s, lake := newStream(t, 1), t.TempDir()
	for _, topic := range []string{"shop", "shop.orders", "shop.lines", "shop.files", "shop.transaction", "heartbeat.shop"} {
		s.Must(s.CreateTopic(topic, 1, nil))
	}
	const fileKey = `{"schema":{"type":"struct","fields":[{"field":"id","type":"bytes"}]},"payload":{"id":"AQ=="}}`
	const file = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"bytes"}]}]},"payload":{"op":"c","after":{"id":"AQ=="}}}`
	s.Produce(
		&kgo.Record{Topic: "shop", Value: []byte(`{"source":{},"ddl":"CREATE TABLE orders (id int)","tableChanges":[]}`)},
		&kgo.Record{Topic: "shop.transaction", Value: []byte(`{"status":"BEGIN","id":"7","event_count":null}`)},
		&kgo.Record{Topic: "heartbeat.shop", Value: []byte(`{"ts_ms":1}`)},
		&kgo.Record{Topic: "shop.files", Key: []byte(fileKey), Value: []byte(file)},
		changeEvent("shop.orders", `{"id":1}`, "r", `{"id":1,"note":"long"}`), changeEvent("shop.orders", `{"id":2}`, "r", `{"id":2,"note":"b"}`),
		changeEvent("shop.lines", `{"of":1,"n":1}`, "r", `{"n":1,"of":1}`), changeEvent("shop.lines", `{"of":1,"n":2}`, "r", `{"n":2,"of":1}`))
	run := []string{
		"run", "--brokers", s.Address, "--set", "topic_pattern=.*shop.*", "--table", filepath.Join(lake, "{topic}"),
		"--envelope", "debezium", "--listen", "127.0.0.1:0", "--until-caught-up",
	}
	succeeds(t, run...)
	s.Produce(
		changeEvent("shop.orders", `{"id":2}`, "d", "null"), &kgo.Record{Topic: "shop.orders", Key: []byte(`{"id":2}`)}, changeEvent("shop.orders", `{"id":3}`, "c", `{"id":3,"note":"b"}`),
		changeEvent("shop.orders", `{"id":1}`, "u", `{"id":1,"note":"__debezium_unavailable_value","paid":true}`),
		changeEvent("shop.lines", "", "t", "null"), changeEvent("shop.lines", `{"of":1,"n":3}`, "c", `{"n":3,"of":1}`))
	succeeds(t, run...)

	tabletest.Expect(t, filepath.Join(lake, "shop.orders"), []string{`{"id":1,"note":"long","paid":true}`, `{"id":3,"note":"b","paid":null}`})
	tabletest.Expect(t, filepath.Join(lake, "shop.lines"), []string{`{"n":3,"of":1}`})
	tabletest.Expect(t, filepath.Join(lake, "shop.files"), []string{`{"id":"AQ=="}`})
	logs, err := filepath.Glob(filepath.Join(lake, "*", "_delta_log", "*0.json"))
	if err != nil || len(logs) != 3 {
		t.Errorf("the tables are %v: %v", logs, err)
	}
	for _, log := range logs {
		succeeds(t, "verify", filepath.Dir(filepath.Dir(log)))
	}
}

func TestATruncateAmongPartitionsStopsThePipelineUntilItsAdviceIsTaken(t *testing.T) {
	s, start := newStream(t, 2), time.Now().Truncate(time.Second)
	records := []*kgo.Record{rowEvent("c", 0, `"seq":0`), rowEvent("c", 1, `"seq":1`), truncateEvent(), rowEvent("c", 3, `"seq":3`), rowEvent("c", 4, `"seq":4`)}
	for i, r := range records {
		r.Partition, r.Timestamp = int32(i%2), start.Add(time.Duration(i)*time.Millisecond)
	}
	s.Produce(records...)
	reset := []string{"offsets", "reset", s.table, "--brokers", s.Address, "--topic", brokertest.Topic, "--to", start.UTC().Format("2006-01-02T15:04:05") + ".003Z"}
	for range 2 { // A restart does not get past it.
		fails(t, 1, "run 'qbeast-ingest delete "+s.table+" --where TRUE', then run 'qbeast-ingest "+strings.Join(reset, " ")+"'", s.mirror()...)
		if rows := tabletest.Rows(t, s.table); !slices.Contains(rows, `{"id":0,"seq":0}`) || slices.Contains(rows, `{"id":4,"seq":4}`) {
			t.Errorf("the rows are %v", rows)
		}
	}
	succeeds(t, "delete", s.table, "--where", "TRUE")
	succeeds(t, reset...)
	succeeds(t, s.mirror()...)
	tabletest.Expect(t, s.table, []string{`{"id":3,"seq":3}`, `{"id":4,"seq":4}`})
}

func TestATruncateSparesTheRowsOfAnotherPipeline(t *testing.T) {
	s := newStream(t, 1)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Produce(changeEvent("other", `{"id":1}`, "c", `{"id":1,"seq":1}`), truncateEvent())
	other := s.mirror()
	other[slices.Index(other, brokertest.Topic)] = "other"
	succeeds(t, other...)
	fails(t, 1, "take that topic's rows out", s.mirror()...)
	tabletest.Expect(t, s.table, []string{`{"id":1,"seq":1}`})
}

func TestAChangeLogPassesATruncateAmongPartitions(t *testing.T) {
	s := newStream(t, 2)
	s.Produce(rowEvent("c", 1, `"seq":1`), truncateEvent(), rowEvent("c", 1, `"seq":2`))
	succeeds(t, s.mirror("--keep", "all")...)
	tabletest.Expect(t, s.table, []string{`{"seq":1}`, `{"seq":null}`, `{"seq":2}`}, "seq")
}

func TestAMirrorIsPreviewedLoadedAndReplayed(t *testing.T) {
	s := newStream(t, 1)
	s.Produce(rowEvent("r", 1, `"seq":1,"n":1`), rowEvent("u", 1, `"seq":2,"n":"x"`), rowEvent("c", 2, `"seq":3`), rowEvent("d", 2, `"seq":3`),
		rowEvent("x", 3, `"seq":4`), changeEvent(brokertest.Topic, `{"id":null}`, "c", `{"id":null}`), changeEvent(brokertest.Topic, `{"id":"a"}`, "c", `{"id":"a"}`),
		kgo.StringRecord(`{"ts_ms":1}`))
	types := []string{"--set", "types.n=long", "--set", "types.id=long"}
	expectWords(t, succeeds(t, append([]string{"preview", "--brokers", s.Address, "--topic", brokertest.Topic, "--envelope", "debezium"}, types...)...),
		"By the key id, the records make 2 upserts, 1 delete and 0 truncates.", "notices are skipped: 1 record.", "4 misfits")

	succeeds(t, s.mirror(append(types, "--order-by", "seq")...)...)
	expectWords(t, succeeds(t, "dead-letters", "list", s.table), "none of r, c, u", "the row's key needs it")
	succeeds(t, "dead-letters", "replay", s.table, "--set", "on_error=rescue")
	tabletest.Expect(t, s.table, []string{`{"id":1,"seq":2}`}, "id", "seq")
	succeeds(t, "load", s.table, tempFile(t, "rows.json", `{"id":1,"seq":5}`, `{"id":6,"seq":6}`))
	tabletest.Expect(t, s.table, []string{`{"id":1,"seq":5}`, `{"id":6,"seq":6}`}, "id", "seq")
}
