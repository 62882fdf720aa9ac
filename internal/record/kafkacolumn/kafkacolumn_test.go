package kafkacolumn_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func batchOf(t *testing.T, parts ...kafkacolumn.Part) *column.Batch {
	t.Helper()
	var fields []schema.Field
	for _, p := range parts {
		fields = append(fields, p.Field(p.ColumnName()))
	}
	s, err := schema.New(fields)
	if err != nil {
		t.Fatal(err)
	}
	return column.NewBatch(s)
}

func TestReadUndoesAppend(t *testing.T) {
	parts := []kafkacolumn.Part{kafkacolumn.Topic, kafkacolumn.Partition, kafkacolumn.Offset, kafkacolumn.Time, kafkacolumn.BinaryKey, kafkacolumn.Headers}
	records := []kgo.Record{
		{Topic: "a", Partition: 3, Offset: 1 << 40, Timestamp: time.UnixMilli(1_769_817_600_123), Key: []byte{0xff}, Headers: []kgo.RecordHeader{
			{Key: "h", Value: []byte("v")}, {Key: "h"}, {Key: "", Value: []byte{}},
		}},
		{Topic: "no key, time or headers"},
		{Topic: "an empty key", Key: []byte{}, Headers: []kgo.RecordHeader{{Key: "h"}}},
	}
	batch := batchOf(t, parts...)
	for _, r := range records {
		for i, p := range parts {
			if err := p.Append(batch, batch.Schema.Root.Children[i], &r); err != nil {
				t.Fatal(err)
			}
		}
	}
	for row, want := range records {
		var got kgo.Record
		for i, p := range parts {
			p.Read(batch, batch.Schema.Root.Children[i], row, &got)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestKafkasMissingTimeIsNull(t *testing.T) {
	batch := batchOf(t, kafkacolumn.Time)
	err := kafkacolumn.Time.Append(batch, batch.Schema.Root.Children[0], &kgo.Record{Timestamp: time.UnixMilli(-1)})
	if got := rowtest.JSON(batch); err != nil || got[0] != `{"kafka_time":null}` {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestATimeThatTheClientCannotHoldIsNull(t *testing.T) {
	batch := batchOf(t, kafkacolumn.Time)
	// The year 9999, and microseconds and nanoseconds sent as milliseconds.
	for row, millis := range []int64{253_402_300_799_000, 1_769_817_600_123_456, 1_769_817_600_123_456_789} {
		err := kafkacolumn.Time.Append(batch, batch.Schema.Root.Children[0], &kgo.Record{Timestamp: time.Unix(0, millis*1e6)})
		if got := rowtest.JSON(batch); err != nil || got[row] != `{"kafka_time":null}` {
			t.Errorf("%d gave %s and %v", millis, got[row], err)
		}
	}
}

func TestAKeyThatIsNotTextIsRefused(t *testing.T) {
	batch := batchOf(t, kafkacolumn.Key)
	err := kafkacolumn.Key.Append(batch, batch.Schema.Root.Children[0], &kgo.Record{Key: []byte{0xff}})
	if err == nil || !strings.Contains(err.Error(), "binary_key") || batch.Rows() != 0 {
		t.Errorf("got %v and %d rows", err, batch.Rows())
	}
}

func TestStoredFindsOnlyColumnsOfAPartsOwnType(t *testing.T) {
	s := rowtest.Schema(t, "kafka_offset:long,kafka_topic:string,kafka_key:long,kafka_partition:integer!")
	if got := kafkacolumn.Stored(s, []kafkacolumn.Part{kafkacolumn.Topic}); !slices.Equal(got, []kafkacolumn.Part{kafkacolumn.Topic, kafkacolumn.Offset}) {
		t.Errorf("got %s", got)
	}
}
