package buffer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/debezium"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

const unavailable = "__debezium_unavailable_value"

var connectJSON = record.Layout{Format: json.Format{LogicalTypes: true}, Evolves: true}

func enveloped(tb testing.TB, layout record.Layout, isLog bool, key ...string) record.Layout {
	tb.Helper()
	placeholder, err := debezium.NewPlaceholder(unavailable)
	layout = layout.WithEnvelope(record.Envelope{Placeholder: placeholder, IsLog: isLog})
	if err == nil && !isLog {
		layout, err = layout.WithKey(record.Keying{Key: keyed.Key{Columns: key}})
	}
	if err != nil {
		tb.Fatal(err)
	}
	return layout
}

// withTypes takes paths and types in turn.
func withTypes(t *testing.T, layout record.Layout, pairs ...string) record.Layout {
	t.Helper()
	types := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		types[pair[0]] = pair[1]
	}
	rules, err := decode.ParseTypes(types)
	if err != nil {
		t.Fatal(err)
	}
	layout.Format = layout.Format.With(func(o *decode.Options) { o.Rules = rules })
	return layout
}

const source = `{"ts_ms":1767225600123,"sequence":"[\"1\",\"}\"]","lsn":64}`

func event(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":%s,"op":%q,"ts_ms":1}`, before, after, source, op)
}

func expectRows(t *testing.T, b *buffer.Batch, want ...string) {
	t.Helper()
	if got := rowtest.JSON(b.Rows); !slices.Equal(got, want) {
		t.Errorf("the rows are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

var notices = []string{
	`{"s":"db"}`, `{"ts_ms":1}`,
	`{"id":"7"}`, `{"status":"BEGIN","id":"7","event_count":null,"data_collections":null,"ts_ms":1}`,
	`{"databaseName":"d"}`, `{"source":{},"databaseName":"d","ddl":"CREATE TABLE t (id int)","tableChanges":[]}`,
	`{"prefix":"p"}`, `{"op":"m","ts_ms":1,"source":{},"message":{"prefix":"p","content":""}}`,
}

func TestEachEventMakesItsChange(t *testing.T) {
	layout := enveloped(t, connectJSON, false)
	f := newFeed(t, layout, "")
	f.addPairs(layout, notices...)
	if b, err := f.Seal(nil); b != nil || err != nil || f.HoldsRows() || f.Measure(0).Memory != 0 {
		t.Fatalf("notices alone gave %v and %v, or stayed in memory", b, err)
	}
	f.addPairs(layout,
		`{"id":1}`, event("r", "null", `{"id":1,"v":"a"}`),
		`{"id":2}`, `{"schema":null,"payload":`+event("c", "null", `{"id":2,"v":"b"}`)+`}`,
		`{"id":1}`, event("u", `{"id":1,"v":"a"}`, `{"id":1,"v":"c"}`),
		`{"id":2}`, event("d", "null", "null"), `{"id":2}`, "", `{"id":2}`, `{"schema":null,"payload":null}`,
		`{"s":"db"}`, `{"ts_ms":1}`,
		`{"id":3}`, event("x", "null", `{"id":3}`), `{"id":3}`, `{"id":3}`, `{"id":3}`, event("u", "null", `"{}"`),
		`{"id":3,"v":"a"}`, event("c", "null", `{"id":3}`), `{"v":"a"}`, event("d", `{"id":1}`, "null"), `{"id":1,"v":"a"}`, "",
		`{"id":3}`, event("c", "null", `{"id":3}`)[:60])
	b := f.expectChanges("4:put a0, 5:put b1, 6:put a2, 7:tombstone b, 8:tombstone b, 9:tombstone b",
		"none of r, c, u", "has no op", "not a struct", "other fields", "lacks a field", "other fields", "not valid JSON")
	expectRows(t, b, `{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":1,"v":"c"}`)
	if want := (record.Counts{Written: 3, Deletes: 1, Tombstones: 2, Notices: 5}); b.Counts != want || b.Read() != 18 || b.Changes.Key.String() != "id" {
		t.Errorf("the counts are %+v, and the key is %q", b.Counts, b.Changes.Key)
	}
	f.addPairs(layout, `{"id":1}`, event("u", "null", `{"id":1,"v":"d"}`), "", event("t", "null", "null"), `{"id":1}`, event("c", "null", `{"id":1,"added":true}`))
	expectRows(t, f.expectChanges("0:put a0, 1:truncate b, 2:put a1"), `{"id":1,"v":"d","added":null}`, `{"id":1,"v":null,"added":true}`)
}

func TestAKeyOfOtherColumnsIsTakenFromBefore(t *testing.T) {
	layout := enveloped(t, connectJSON, false, "mail")
	f := newFeed(t, layout, "")
	a, b := `{"id":1,"mail":"a"}`, `{"id":1,"mail":"b"}`
	f.addPairs(layout, `{"id":1}`, event("c", "null", a), `{"id":1}`, event("u", a, a), "", event("u", a, b), `{"id":1}`, event("u", `{"id":1,"mail":null}`, b),
		`{"id":1}`, event("d", b, "null"), `{"id":1}`, "", `{"id":1}`, event("d", `{"id":1}`, "null"), `{"id":1}`, event("d", "null", "null"))
	f.expectChanges("0:put a0, 1:put a1, 2:tombstone a, 2:put b2, 3:put b3, 4:tombstone b", "REPLICA IDENTITY FULL", "its before is null")

	layout = enveloped(t, connectJSON, false)
	f = newFeed(t, layout, "")
	f.addPairs(layout, "", event("c", "null", a))
	if _, err := f.Seal(nil); err == nil || !strings.Contains(err.Error(), "key.columns is not set") {
		t.Errorf("a table without a primary key gave %v", err)
	}
}

func TestADeleteAfterARestartShowsTheFieldsOfItsKey(t *testing.T) {
	layout := enveloped(t, shaped(t, connectJSON, shape.Settings{Drop: []string{"mail"}}, "k", "concat(n, coalesce(mail, ''))"), false, "k")
	f := newFeed(t, layout, "n:string,k:string")
	f.addPairs(layout, notices...)
	f.expectChanges("")
	f.addPairs(layout, `{"n":"x","mail":"y"}`, event("d", "null", "null"))
	deleted := f.expectChanges("0:tombstone a").Changes.List[0].ID
	f.addPairs(layout, "", event("c", "null", `{"n":"xy"}`))
	if put := f.expectChanges("0:put a0").Changes.List[0].ID; put != deleted {
		t.Errorf("the delete has the ID %v, and its row %v", deleted, put)
	}
}

func TestUnavailableValuesAreUnchanged(t *testing.T) {
	quoted, numbers := `"`+unavailable+`"`, strings.ReplaceAll(fmt.Sprintf("%d", []byte(unavailable)), " ", ",")
	const encoded = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	for _, c := range [][2]string{
		{"string", quoted},
		{"json", quoted},
		{"binary", encoded},
		{"string", encoded},
		{"decimal(9,2)", quoted},
		{"decimal(9,2,base64)", quoted},
		{"array<string>", "[" + quoted + "]"},
		{"array<binary>", "[" + encoded + "]"},
		{"array<timestamp>", "[" + quoted + "]"},
		{"array<string>", `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{"array<long>", numbers},
		{"array<double>", numbers},
		{"array<decimal(30,2)>", numbers},
		{"json", numbers},
		{"map<string,string>", "{" + quoted + ":" + quoted + "}"},
		{"string", fmt.Sprintf("%q", "{"+quoted+":"+quoted+"}")},
	} {
		layout := enveloped(t, withTypes(t, connectJSON, "v", c[0]), false)
		f := newFeed(t, layout, "")
		f.addPairs(layout, `{"id":1}`, event("u", "null", `{"id":1,"v":null,"n":[95]}`), `{"id":1}`, event("u", "null", `{"id":1,"v":`+c[1]+`}`))
		if got := f.expectChanges("0:put a0, 1:put a1").Changes.Unchanged; !slices.Equal(got, []keyed.Cell{{Row: 1, Column: "v"}}) {
			t.Errorf("%s as %s left %v unchanged", c[1], c[0], got)
		}
	}

	layout := enveloped(t, shaped(t, connectJSON, shape.Settings{Drop: []string{"a"}, Where: "id > 0 and c <> ''"}, "n", "cast(a as long)", "m", "n + 1", "both", "concat(b, c)"), false)
	f := newFeed(t, layout, "")
	update := func(id int, a, b, c string) string {
		return event("u", "null", fmt.Sprintf(`{"id":%d,"a":%q,"b":%q,"c":%q}`, id, a, b, c))
	}
	f.addPairs(layout, `{"id":0}`, update(0, unavailable, "b", "c"), `{"id":1}`, update(1, "1", unavailable, "c"), `{"id":1}`, update(1, "1", "b", unavailable),
		`{"id":1}`, update(1, "1", "b", "c"), `{"id":1}`, update(1, unavailable, "b", "c"))
	b := f.expectChanges("1:put a0, 2:put a1", `shape.columns.both needs "b" together with`, `shape.where needs "c"`)
	expectRows(t, b, `{"id":1,"b":"b","c":"c","n":1,"m":2,"both":"bc"}`, `{"id":1,"b":"b","c":"c","n":null,"m":null,"both":"bc"}`)
	if !slices.Equal(b.Changes.Unchanged, []keyed.Cell{{Row: 1, Column: "n"}, {Row: 1, Column: "m"}}) {
		t.Errorf("the unchanged cells are %v", b.Changes.Unchanged)
	}
}

func TestATypeThatIsDeclaredUnderAfterIsRemarkedOn(t *testing.T) {
	for row, remarks := range map[string]int{`{"id":1,"price":"BNI="}`: 1, `{"id":1,"after":{"price":"BNI="}}`: 0} {
		layout := enveloped(t, withTypes(t, evolving, "after.price", "decimal(12,2,base64)"), false)
		f := newFeed(t, layout, "")
		f.addPairs(layout, `{"id":1}`, event("c", "null", row))
		if b := f.expectChanges("0:put a0"); strings.Count(strings.Join(b.Warnings, " "), "not after.price") != remarks {
			t.Errorf("%s: got %q", row, b.Warnings)
		}
	}
}

func TestAChangeLogHasARowForEachChange(t *testing.T) {
	base := record.Layout{Format: json.Format{LogicalTypes: true, RescueMisfits: true}, Evolves: true, Parts: []kafkacolumn.Part{kafkacolumn.Offset}}
	layout := enveloped(t, withTypes(t, base, "n", "long"), true)
	f := newFeed(t, layout, "")
	f.addPairs(layout, `{"id":1}`, event("c", "null", `{"id":1,"n":"x"}`), `{"id":1}`, event("d", `{"id":1,"n":2}`, "null"), `{"id":1}`, "",
		`{"id":2}`, `{"op":"d","source":{"ts_us":1767225600123456,"ts_ms":1767225600123}}`, "", `{"op":"t"}`, "", `{"ts_ms":1}`, "", `{"op":"t","source":{"a":tru}}`)
	escaped := fmt.Sprintf("%q", source)
	b := f.seal(nil,
		`{"id":1,"n":null,"_rescued_data":"{\"n\":\"x\"}","kafka_offset":0,"_change_op":"insert","_change_time":"2026-01-01T00:00:00.123Z","_change_source":`+escaped+`}`,
		`{"id":1,"n":2,"_rescued_data":null,"kafka_offset":1,"_change_op":"delete","_change_time":"2026-01-01T00:00:00.123Z","_change_source":`+escaped+`}`,
		`{"id":2,"n":null,"_rescued_data":null,"kafka_offset":3,"_change_op":"delete","_change_time":"2026-01-01T00:00:00.123456Z","_change_source":"{\"ts_us\":1767225600123456,\"ts_ms\":1767225600123}"}`,
		`{"id":null,"n":null,"_rescued_data":null,"kafka_offset":4,"_change_op":"truncate","_change_time":null,"_change_source":null}`)
	if b.Changes != nil || b.Counts != (record.Counts{Written: 4, Rescued: 1, Tombstones: 1, Notices: 1}) || len(b.Misfits) != 1 {
		t.Errorf("the batch is %+v", b)
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(`{"id":1}`, event("u", `{"id":1}`, `{"id":2,"v":"`+unavailable+`","d":"AQ=="}`))
	f.Add(`{"schema":{"type":"int32"},"payload":1}`, event("d", `{"id":1}`, "null"))
	f.Add("", describedEvent(describedColumns, describedRow))
	layouts := []record.Layout{enveloped(f, connectJSON, false), enveloped(f, connectJSON, false, "id"), enveloped(f, connectJSON, true)}
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, layout := range layouts {
			feed := newFeed(t, layout, "id:long")
			feed.addPairs(layout, `{"id":1}`, event("c", "null", `{"id":1}`), key, value, key, "")
			b, err := feed.Seal(rowtest.Schema(t, "id:long"))
			if err != nil || b.Read() != 3 || len(rowtest.JSON(b.Rows)) != int(b.Written) {
				t.Fatalf("sealing gave %+v and %v", b, err)
			}
			if b.Changes != nil && len(slices.DeleteFunc(b.Changes.List, func(c keyed.Change) bool { return c.Op != keyed.Put })) != b.Rows.Rows() {
				t.Fatalf("the rows and the changes of %+v differ", b)
			}
		}
	})
}

// BenchmarkEnvelope reads the same events as changes, and as plain records with their envelopes as columns.
func BenchmarkEnvelope(b *testing.B) {
	var sent []kgo.Record
	for i := range 10_000 {
		const envelope = `{"before":%s,"after":%s,"source":{"connector":"postgresql","ts_ms":%[3]d,"db":"shop","table":"orders","lsn":%[4]d},"op":%[5]q,"ts_ms":%[3]d}`
		key, millis := fmt.Appendf(nil, `{"id":%d}`, i*97), 1_767_225_600_000+i*20
		row := fmt.Sprintf(`{"id":%d,"user_id":%d,"price":%d.25,"status":"packed","updated_at":"2026-01-01T00:00:%02d.020Z","seq":%d}`, i*97, 500_000_000+i, i%1000, i%60, 1_000_000+i)
		if i%12 == 11 {
			sent = append(sent, kgo.Record{Key: key, Value: fmt.Appendf(nil, envelope, key, "null", millis, 64_000_000+i, "d")}, kgo.Record{Key: key})
		} else {
			sent = append(sent, kgo.Record{Key: key, Value: fmt.Appendf(nil, envelope, "null", row, millis, 64_000_000+i, "u")})
		}
	}
	records := make([]*kgo.Record, len(sent))
	for i := range sent {
		records[i] = &sent[i]
	}
	for name, layout := range map[string]record.Layout{"plain": evolving, "debezium": enveloped(b, connectJSON, false)} {
		b.Run(name, func(b *testing.B) {
			w, _, err := layout.Evolve(nil, nil, slices.Values(records))
			var changes keyed.Changes
			b.ReportAllocs()
			for b.Loop() {
				for rest, taken := records, 0; len(rest) > 0 && err == nil; rest = rest[taken:] {
					taken, err = w.Write(rest, false, 1<<30, new(record.Counts), &changes)
				}
				if err != nil {
					b.Fatal(err)
				}
				w.Rows().Truncate(0)
				changes.List = changes.List[:0]
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
		})
	}
}
