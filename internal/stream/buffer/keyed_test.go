package buffer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

func keyedBy(t *testing.T, layout record.Layout, k record.Keying, columns ...string) record.Layout {
	t.Helper()
	k.Key.Columns = columns
	layout, err := layout.WithKey(k)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

// addPairs takes keys and values in turn, with "" for a null one.
func (f *feed) addPairs(layout record.Layout, pairs ...string) {
	f.t.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(pairs, 2) {
		r := &kgo.Record{Topic: first.Topic, Offset: f.next[first], Key: append([]byte(nil), pair[0]...), Value: append([]byte(nil), pair[1]...)}
		if err := layout.Prepare(f.t.Context(), r); err != nil {
			f.t.Fatal(err)
		}
		f.next[first]++
		records = append(records, r)
	}
	if err := f.Add(first, records, f.next[first]-1); err != nil {
		f.t.Fatal(err)
	}
}

// changesOf spells each change as its record, its op, a letter for its key in the order first seen, and its row.
func changesOf(b *buffer.Batch) string {
	var ids []keyed.ID
	var words []string
	for _, c := range b.Changes.List {
		if !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
		}
		word := fmt.Sprintf("%d:%s %c", c.Record, []string{"put", "delete", "tombstone", "truncate"}[c.Op], 'a'+slices.Index(ids, c.ID))
		if c.Op <= keyed.Delete {
			word += fmt.Sprint(c.Row)
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// expectChanges seals the buffer. Each misfit is given by a part of its cause.
func (f *feed) expectChanges(want string, misfits ...string) *buffer.Batch {
	f.t.Helper()
	b, err := f.Seal(nil)
	if err != nil {
		f.t.Fatal(err)
	}
	if changesOf(b) != want {
		f.t.Errorf("the changes are\n%s, want\n%s", changesOf(b), want)
	}
	if !slices.EqualFunc(b.Misfits, misfits, func(m buffer.Misfit, part string) bool { return strings.Contains(m.Cause.Error(), part) }) {
		f.t.Errorf("the misfits are %v, want %q", b.Misfits, misfits)
	}
	return b
}

func TestEachRecordMakesItsChangeInOrder(t *testing.T) {
	layout := keyedBy(t, shaped(t, evolving, shape.Settings{Where: "v <> 9"}), record.Keying{Key: keyed.Key{OrderBy: "v"}, DeleteWhen: "gone"}, "id")
	f := newFeed(t, layout, "id:long,v:long")
	f.addPairs(layout, "", `{"id":1,"v":5}`)
	f.expectChanges("0:put a0")
	f.addPairs(layout, "", `{"id":1,"v":6}`, "1", "", "", `{"v":1}`, "", `{"id":2,"v":9}`, "", `{"id":"x"}`, "x", "", "", "",
		"", `{"id":2,"v":7,"gone":true}`, `{"id":2}`, "", "", `{"id":1,"v":8,"gone":false}`)
	b := f.expectChanges("0:put a0, 1:tombstone a, 3:delete b1, 4:tombstone b, 5:put a2",
		"the row's key needs it", "does not fit type long", "its key cannot be read: the value does not fit", "has no key")
	if b.Read() != 10 || b.Rows.Rows() != 3 || b.Changes.List[2].Order != 7 || !b.Changes.Key.Equal(layout.Key()) {
		t.Errorf("the batch is %+v with %+v", b, b.Changes)
	}
	f.addPairs(layout, "1", "")
	if b := f.expectChanges("0:tombstone a"); b.Rows.Rows() != 0 || b.Read() != 1 {
		t.Errorf("the batch is %+v", b)
	}
}

func TestATombstoneHasTheKeyOfItsRow(t *testing.T) {
	withKey := evolving
	withKey.Parts = []kafkacolumn.Part{kafkacolumn.Key, kafkacolumn.Topic}
	for _, c := range []struct {
		layout  record.Layout
		columns []string
		value   string
		keys    []string
	}{
		{evolving, []string{"id"}, `{"id":42}`, []string{`42`, `"42"`, ` {"ID": 42, "x": {"a": "}"}}`, `{"schema":null,"payload":{"id":42}}`, `{"payload":42,"schema":{"type":"int32"}}`, "\x00\x00\x00\x00\x01{\"id\":42}"}},
		{evolving, []string{"id"}, `{"id":"a\"b"}`, []string{`a"b`, `"a\"b"`, `{"\u0069d":"a\"b","\u0078":"\u0079"}`}},
		{evolving, []string{"b", "a"}, `{"a":"2026-01-01","b":"x","c":1}`, []string{`{"a":"2026-01-01","b":"x"}`, `{"b":"x","a":"2026-01-01"}`}},
		{shaped(t, evolving, shape.Settings{Drop: []string{"user"}}, "n", "10 div m", "l", "lower(user.mail)", "k", "sha2(l, 256)"), []string{"k"}, `{"m":1,"user":{"mail":"A","age":3}}`, []string{`a`, `{"user":{"mail":"A"}}`}},
		{shaped(t, evolving, shape.Settings{Explode: "l"}, "id", "l.id"), []string{"id"}, `{"l":[{"id":7}]}`, []string{`7`}},
		{withKey, []string{"kafka_key"}, `{"n":1}`, []string{`{k`}},
		{withKey, []string{"kafka_topic", "n"}, `{"n":1}`, []string{`1`, `{"n":1}`}},
	} {
		for _, key := range c.keys {
			layout := keyedBy(t, c.layout, record.Keying{}, c.columns...)
			f := newFeed(t, layout, "")
			f.addPairs(layout, key, c.value, key, "")
			f.expectChanges("0:put a0, 1:tombstone a")
		}
	}
}

func TestABinaryIntegerDeletesNoOtherRow(t *testing.T) {
	layout := keyedBy(t, evolving, record.Keying{}, "id")
	f := newFeed(t, layout, "id:long")
	const long3224115, integer6, framed123 = "\x00\x00\x00\x00\x00123", "\x00\x00\x00\x06", "\x00\x00\x00\x00\x01123"
	f.addPairs(layout, "", `{"id":123}`, long3224115, "", integer6, "", framed123, "")
	f.expectChanges("0:put a0, 1:tombstone a", "binary_key", "binary_key")
}

func TestAKeyWithoutItsColumnNamesTheLikelyFix(t *testing.T) {
	for _, c := range []struct{ column, value, want string }{
		{"di", `{"id":1}`, "correct the name"},
		{"user.id", `{"user":{"id":1}}`, "shape.columns"},
		{"id", event("c", "null", `{"id":1}`), "envelope: debezium"},
	} {
		layout := keyedBy(t, evolving, record.Keying{}, c.column)
		f := newFeed(t, layout, "")
		f.addPairs(layout, "", c.value)
		if _, err := f.Seal(nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.column, err, c.want)
		}
	}
}

func TestKeysOfARegistry(t *testing.T) {
	r := registrytest.New(t)
	row := r.Add(sr.TypeAvro, `{"type":"record","name":"V","fields":[{"name":"id","type":"long"},{"name":"n","type":"long"}]}`)
	record1 := r.Add(sr.TypeAvro, `{"type":"record","name":"K","fields":[{"name":"id","type":"int"}]}`)
	layout := keyedBy(t, record.Layout{Format: avro.New(r.Client, decode.Options{})}, record.Keying{}, "id")
	f := newFeed(t, layout, "")
	f.addPairs(layout, "", string(row.Frame(14, 2)), string(record1.Frame(14)), "", string(r.Add(sr.TypeAvro, `"long"`).Frame(14)), "", "7", "", "\x00\x00\x00\x01\x00\x02", "")
	f.expectChanges("0:put a0, 1:tombstone a, 2:tombstone a, 3:tombstone a", "is not in the registry")

	const text = `syntax = "proto3"; message M { int64 id = 1; }`
	message := string(r.Add(sr.TypeProtobuf, text).Protobuf(t, registrytest.Message(t, text), `{"id":7}`))
	layout = keyedBy(t, record.Layout{Format: protobuf.New(r.Client, decode.Options{})}, record.Keying{}, "id")
	f = newFeed(t, layout, "")
	f.addPairs(layout, "", message, message, "")
	f.expectChanges("0:put a0, 1:tombstone a")
}

func TestRecordsWithoutAGoodKey(t *testing.T) {
	rescuing := record.Layout{Format: json.Format{RescueMisfits: true, RescueUnknown: true}}
	layout := keyedBy(t, shaped(t, rescuing, shape.Settings{}, "k", "coalesce(10 div id, 0)"), record.Keying{}, "k", "b")
	f := newFeed(t, layout, "id:long,b:long,n:long")
	f.addPairs(layout, "", `{"id":"x","b":1}`, `{"id":0,"b":1}`, "", "", `{"id":1,"b":1,"n":"x"}`, `{"b":1}`, "", `{"id":null,"b":1}`, "", "1", "")
	f.expectChanges("0:put a0", "does not fit", "zero", "lacks a field", "is null", "lacks a field")

	layout = keyedBy(t, shaped(t, evolving, shape.Settings{Explode: "l"}), record.Keying{KeepsFirst: true}, "l")
	f = newFeed(t, layout, "")
	f.addPairs(layout, "", `{"l":[1,2]}`, "", `{"l":[3,null,4]}`, "1", "", "", `{"l":[2]}`)
	if b := f.expectChanges("0:put a0, 0:put b1, 2:put b2", "key needs it"); b.Tombstones != 1 || b.Written != 2 {
		t.Errorf("the counts are %+v", b.Counts)
	}

	layout = keyedBy(t, evolving, record.Keying{}, "di")
	f = newFeed(t, layout, "")
	f.addPairs(layout, "", `{"id":1}`)
	if _, err := f.Seal(nil); err == nil || !strings.Contains(err.Error(), `no column "di"`) {
		t.Errorf("sealing gave %v", err)
	}
}

func TestChangesTakeRoom(t *testing.T) {
	layout := keyedBy(t, evolving, record.Keying{}, "id")
	f := feedOf(t, buffer.Options{Layout: layout, Memory: 100 * keyed.ChangeBytes}, "id:long")
	f.addPairs(layout, slices.Repeat([]string{"1", ""}, 500)...)
	if b, err := f.Seal(rowtest.Schema(t, "id:long")); err != nil || !b.More || len(b.Changes.List) > 101 {
		t.Errorf("sealing gave %+v and %v", b, err)
	}
}
