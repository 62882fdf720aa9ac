package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

type event struct {
	Seq          int64     `json:"seq" avro:"seq"`
	EventTime    time.Time `json:"event_time" avro:"event_time"`
	EventType    string    `json:"event_type" avro:"event_type"`
	ProductID    int64     `json:"product_id" avro:"product_id"`
	CategoryID   int64     `json:"category_id" avro:"category_id"`
	CategoryCode string    `json:"category_code" avro:"category_code"`
	Brand        *string   `json:"brand" avro:"brand"`
	Price        float64   `json:"price" avro:"price"`
	UserID       int64     `json:"user_id" avro:"user_id"`
	UserSession  string    `json:"user_session" avro:"user_session"`
}

const (
	avroEvent = `{"type":"record","name":"Event","fields":[{"name":"seq","type":"long"},
		{"name":"event_time","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"event_type","type":"string"},
		{"name":"product_id","type":"long"},{"name":"category_id","type":"long"},{"name":"category_code","type":"string"},
		{"name":"brand","type":["null","string"]},{"name":"price","type":"double"},{"name":"user_id","type":"long"},
		{"name":"user_session","type":"string"}]}`
	protobufEvent = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Event { int64 seq = 1; google.protobuf.Timestamp event_time = 2; string event_type = 3; int64 product_id = 4;
		int64 category_id = 5; string category_code = 6; optional string brand = 7; double price = 8; int64 user_id = 9; string user_session = 10; }`
)

// TestFormats times the same events as JSON, Avro and Protobuf.
func TestFormats(t *testing.T) {
	r, registry := newRig(t), registrytest.New(t)
	avroID, protobufID := registry.Add(sr.TypeAvro, avroEvent), registry.Add(sr.TypeProtobuf, protobufEvent)
	avroSchema, message := avro.MustParse(avroEvent), registrytest.Message(t, protobufEvent)
	var rows int64
	for lines := range readEvents(t, 20_000) {
		var asAvro, asProtobuf [][]byte
		for _, line := range lines {
			var e event
			check(t, json.Unmarshal(line, &e))
			record, err := avroSchema.AppendEncode(avroID.Frame(), &e)
			check(t, err)
			asAvro, asProtobuf = append(asAvro, record), append(asProtobuf, protobufID.Protobuf(t, message, string(line)))
		}
		r.produce("json", lines)
		r.produce("avro", asAvro)
		r.produce("protobuf", asProtobuf)
		rows += int64(len(lines))
	}
	took := map[string][]time.Duration{}
	for range 5 {
		for _, format := range []string{"json", "avro", "protobuf"} {
			took[format] = append(took[format], r.time(format, rows, "--format", format, "--schema-registry", registry.URL()))
		}
	}
	for format, times := range took {
		t.Logf("%s: median %v of %v", format, median(times), times)
	}
}

// TestWideRecords times events that have 190 more fields, in 19 objects.
func TestWideRecords(t *testing.T) {
	const rows = 200_000
	r, random := newRig(t), rand.New(rand.NewPCG(1, 1))
	var produced, bytes int
	for lines := range readEvents(t, 5000) {
		for i, line := range lines {
			line = line[:len(line)-1]
			for group := range 19 {
				line = fmt.Appendf(line, `,"group%d":{"id":%d,"ok":%t,"state":"state%d","score":%.2f,"tags":["t%d","t%d"],`+
					`"detail":{"count":%d,"code":"%06x","level":%d,"ratio":%.3f,"note":"n%d"}}`, group, random.IntN(1e6), random.IntN(2) == 0, random.IntN(8),
					100*random.Float64(), random.IntN(20), random.IntN(20), random.IntN(100), random.IntN(1<<24), random.IntN(5), random.Float64(), random.IntN(3))
			}
			lines[i], bytes = append(line, '}'), bytes+len(line)+1
		}
		r.produce("wide", lines)
		if produced += len(lines); produced == rows {
			break
		}
	}
	took := median([]time.Duration{r.time("wide", rows), r.time("wide", rows), r.time("wide", rows)})
	t.Logf("%d rows, %d MB of JSON: median %v", rows, bytes/1e6, took)
}

func (r *rig) time(topic string, rows int64, flags ...string) time.Duration {
	cmd, table := r.run(topic, append(flags, "--until-caught-up")...)
	start := time.Now()
	check(r.t, cmd.Run())
	took := time.Since(start).Round(10 * time.Millisecond)
	if state := tabletest.Open(r.t, table).Snapshot(); state.Staged.Rows+state.Indexed.Rows != rows {
		r.t.Fatalf("%s: the table has %d rows, want %d", topic, state.Staged.Rows+state.Indexed.Rows, rows)
	}
	return took
}
