package ingest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func (s *site) expectSchema(fields string) {
	s.t.Helper()
	if got := s.state().Schema; !got.Equal(rowtest.Schema(s.t, fields)) {
		s.t.Errorf("the schema is %s, want %s", got.Root.Type, fields)
	}
}

func (s *site) expectLetters(columns string, rows ...string) {
	s.t.Helper()
	tabletest.Expect(s.t, s.letters(), rows, strings.Split(columns, ",")...)
}

func (s *site) schemaFile(fields string) string {
	s.t.Helper()
	text, err := rowtest.Schema(s.t, fields).MarshalJSON()
	s.Must(err)
	return s.file(string(text))
}

func TestTheSchemaIsInferredFromAllOfTheFirstFlush(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0,"price":1,"Order Id":null}`, `{"seq":1,"price":1.5,"order id":"12","at":"2026-01-31 10:00:00+01","user":{"vip":true},"tags":[]}`)
	s.Must(s.catchUp("staging.flush_interval=1h"))
	s.expectSchema("seq:long,price:double,Order_Id:string,at:timestamp,user:struct<vip:boolean>")
	s.expect(`{"seq":0,"price":1,"Order_Id":null,"at":null,"user":null}`,
		`{"seq":1,"price":1.5,"Order_Id":"12","at":"2026-01-31T09:00:00Z","user":{"vip":true}}`)
}

func TestTheSchemaIsTheTablesOrElseTheFiles(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0,"price":1}`)
	s.Must(s.catchUp("schema=" + s.schemaFile("seq:integer,price:decimal(5,2)")))
	s.Send(`{"seq":"1","price":2.5}`)
	s.Must(s.catchUp("schema=" + s.schemaFile("seq:string")))
	s.expectSchema("seq:integer,price:decimal(5,2)")
	s.expect(`{"seq":0,"price":1.00}`, `{"seq":1,"price":2.50}`)
}

func TestRecordsThatGiveNoSchemaWaitForOne(t *testing.T) {
	s := newSite(t, 1)
	s.Send("not JSON")
	s.expectError(s.catchUp(), "not a JSON object", "--format")
	r := s.start()
	r.awaitReadiness(http.StatusServiceUnavailable, "there is no schema yet")
	s.Fill(0, 1)
	s.await(numbered(0, 1)...)
	r.awaitReadiness(http.StatusOK, "ok")
	s.Must(r.stop())
	s.expectLetters("offset", `{"offset":0}`)
}

func TestReplicasThatMeetDifferentNewFieldsAtOnceKeepBoth(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, second string }{
		"at the top": {`"a":1`, `"b":"x"`},
		"nested":     {`"user":{"a":1}`, `"user":{"b":"x"}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 2)
			s.Fill(0, 1)
			gate := newGate(t)
			s.Must(s.catchUp())
			for range 2 {
				s.start("hooks.gate.url="+gate.URL, "kafka.group_protocol=consumer")
			}
			s.awaitGroup(2, 2)
			s.Produce(&kgo.Record{Partition: 0, Value: []byte(`{"seq":1,` + c.first + `}`)}, &kgo.Record{Partition: 1, Value: []byte(`{"seq":2,` + c.second + `}`)})
			s.eventually("both have written their files", func() bool { return gate.arrivals.Load() == 2 })
			gate.open()
			s.eventually("both have committed", func() bool { return s.state().Staged.Rows >= 3 })
			// Which column comes first is up to the race.
			tabletest.Expect(t, s.table, numbered(0, 3), "seq")
			if rows := tabletest.Rows(t, s.table); !strings.Contains(rows[1], `"a":1`) || !strings.Contains(rows[2], `"b":"x"`) {
				t.Errorf("a new field is missing from %s", rows)
			}
		})
	}
}

func TestReplicasThatGiveANewFieldTwoTypesLoseNothing(t *testing.T) {
	s := newSite(t, 1)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Fill(0, 1)
	s.Must(s.catchUp())
	gate := newGate(t)
	s.Send(`{"seq":1,"a":7}`)
	s.start("hooks.gate.url=" + gate.URL)
	s.eventually("a long is on its way", gate.isReached)
	s.Produce(&kgo.Record{Topic: "other", Value: []byte(`{"seq":2,"a":"x"}`)})
	s.Must(s.catchUp("topics=other", "group=other"))
	gate.open()
	s.await(`{"seq":0,"a":null}`, `{"seq":1,"a":"7"}`, `{"seq":2,"a":"x"}`)
}

func TestWithoutEvolution(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 1)
	s.Must(s.catchUp("unknown_fields=reject"))
	s.Send(`{"seq":1,"a":1}`)
	s.Must(s.catchUp("unknown_fields=reject"))
	s.expectLetters("offset,detail", `{"offset":1,"detail":"a field is unknown: it has no column in the table (\"a\")"}`)

	s.Send(`{"seq":2,"a":1,"b":2}`)
	r := s.start("unknown_fields=ignore")
	r.awaitMetric(2, "ignored_fields_total")
	s.await(`{"seq":0}`, `{"seq":2}`)
}

func TestKafkasOwnFieldsAreStoredAndIndexed(t *testing.T) {
	s := newSite(t, 2)
	at := time.Date(2026, time.January, 31, 1, 2, 3, 4e6, time.UTC)
	s.Produce(
		&kgo.Record{Partition: 1, Value: []byte(`{"seq":0}`), Timestamp: at, Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}, {Key: "h"}}},
		&kgo.Record{Partition: 1, Value: []byte(`{"seq":1}`), Timestamp: at, Key: []byte{0xff}},
		&kgo.Record{Partition: 1, Value: []byte(`{"seq":2}`), Timestamp: at},
		&kgo.Record{Partition: 1, Value: []byte(`{"seq":3,"kafka_offset":9}`)})
	s.Must(s.catchUp("kafka_columns=topic,partition,offset,time,key,headers", "index.columns=kafka_time,kafka_offset,kafka_key", "staging.size=0"))
	const row = `{"seq":%d,"kafka_topic":"events","kafka_partition":1,"kafka_offset":%[1]d,"kafka_time":"2026-01-31T01:02:03.004Z","kafka_key":%s,"kafka_headers":%s}`
	s.expect(fmt.Sprintf(row, 0, `"k"`, `[{"key":"h","value":"dg=="},{"key":"h","value":null}]`), fmt.Sprintf(row, 2, "null", "[]"))
	s.expectLetters("offset", `{"offset":1}`, `{"offset":3}`)
	if indexed := s.state().Indexed.Rows; indexed != 2 {
		t.Errorf("%d rows are indexed", indexed)
	}
}

func TestAMisfitBecomesADeadLetterWithAllThatWasSent(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 2)
	s.Must(s.catchUp())
	s.Produce(&kgo.Record{
		Partition: 1, Key: []byte{0xff}, Value: []byte(`{"seq":1.5}`), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
		Timestamp: time.Date(2026, time.January, 31, 0, 0, 0, 0, time.UTC),
	})
	s.Fill(2, 4)
	r := s.start("until_caught_up=true")
	s.Must(r.end())
	r.awaitMetric(1, "dead_letters_total")
	s.Must(s.catchUp())
	s.expect(numbered(0, 4)...)
	s.expectLetters("topic,partition,offset,time,key,headers,value",
		`{"topic":"events","partition":1,"offset":1,"time":"2026-01-31T00:00:00Z","key":"/w==","headers":[{"key":"h","value":"dg=="}],"value":"eyJzZXEiOjEuNX0="}`)
	if reason := tabletest.Rows(t, s.letters(), "reason")[0]; !strings.Contains(reason, `field \"seq\": the value does not fit type long`) {
		t.Errorf("the letter has %s", reason)
	}
}

func TestOnErrorStopCommitsUpToTheMisfit(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0}`, `{"seq":1}`, `{"seq":`, `{"seq":2}`)
	for range 2 {
		s.expectError(s.catchUp("on_error=stop"), "topic events, partition 0, offset 2", "not valid JSON")
		s.expect(numbered(0, 2)...)
	}
	s.expectLetters("offset")
	s.expectError(s.catchUp(), "set on_error to dead_letter") // A default does not override the table.
	s.Must(s.catchUp("on_error=dead_letter"))
	s.expect(numbered(0, 3)...)
	s.expectLetters("offset", `{"offset":2}`)
}

func TestTheBreakerStopsAFloodOfDeadLetters(t *testing.T) {
	s := newSite(t, 1)
	r := s.start("schema=" + s.schemaFile("seq:long"))
	// One batch of Kafka's is never split between flushes, unless it is longer than a poll.
	producer := s.Client(kgo.ManualFlushing())
	var letters int
	flood := func(records int) {
		for range records {
			producer.Produce(t.Context(), kgo.StringRecord("junk"), nil)
		}
		s.Must(producer.Flush(t.Context()))
		letters += records
		r.awaitMetric(float64(letters), "dead_letters_total")
	}
	for _, records := range []int{1000, 1000, 999, 1000, 1000} {
		flood(records)
	}
	r.awaitMetric(0, "pipeline_stopped")
	flood(1000)
	r.awaitReadiness(http.StatusServiceUnavailable, "most records became dead letters in 3 flushes")
	if kept := len(tabletest.Rows(t, s.letters(), "offset")); kept != letters {
		t.Errorf("%d of %d letters were kept", kept, letters)
	}
}

func TestARecordPastALimitIsADeadLetter(t *testing.T) {
	t.Parallel()
	var wide strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&wide, `,"c%d":1`, i)
	}
	for limit, c := range map[string]struct{ setting, record string }{
		"limits.record_size": {"limits.record_size=64KiB", `{"text":"` + strings.Repeat("x", 640<<10) + `"}`},
		"limits.nesting":     {"limits.nesting=64", strings.Repeat(`{"a":`, 640) + "1" + strings.Repeat("}", 640)},
		"limits.columns":     {"limits.columns=1000", `{"seq":9` + wide.String() + "}"},
	} {
		t.Run(limit, func(t *testing.T) {
			s := newSite(t, 1)
			for _, row := range numbered(0, 2) { // Before there is a schema, and after.
				s.Send(c.record, row)
				s.Must(s.catchUp(c.setting))
			}
			s.expect(numbered(0, 2)...)
			reasons := tabletest.Rows(t, s.letters(), "reason")
			if len(reasons) != 2 || slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(reason, limit) }) {
				t.Errorf("the reasons are %s", reasons)
			}
		})
	}
}

func TestARegistryOutageMakesNoDeadLetter(t *testing.T) {
	s := newSite(t, 1)
	registry := registrytest.New(t)
	var down atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); down.Load() || user+":"+password != "ingest:secret" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	})
	first := registry.Add(sr.TypeAvro, `{"type":"record","name":"e","fields":[{"name":"seq","type":"long"}]}`)
	second := registry.Add(sr.TypeAvro, `{"type":"record","name":"e","fields":[{"name":"seq","type":"long"},{"name":"ok","type":"boolean"}]}`)
	s.Send(string(first.Frame(0)))
	r := s.start("format=avro", "schema_registry.url="+registry.URL(), "schema_registry.username=ingest", "schema_registry.password=secret")
	s.await(`{"seq":0}`)

	down.Store(true)
	s.Send(string(second.Frame(2, 1)), string(first.Frame(4)))
	r.awaitReadiness(http.StatusServiceUnavailable, "cannot read the schema registry")
	down.Store(false)
	s.await(`{"seq":0,"ok":null}`, `{"seq":1,"ok":true}`, `{"seq":2,"ok":null}`)
	r.awaitReadiness(http.StatusOK, "ok")
	s.expectLetters("offset")
}
