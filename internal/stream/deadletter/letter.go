package deadletter

import (
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// Letter is a record that did not fit.
type Letter struct {
	// Record has no value if that was omitted.
	Record *kgo.Record
	// Reason holds nothing of the record, so letters can be grouped by it. Detail adds the value at fault.
	Reason, Detail string
	RejectedAt     time.Time
	// Batch numbers the flush that rejected it. If it is negative, it also tells the ID of the record's topic.
	Batch int64
}

var recordParts = []struct {
	name string
	part kafkacolumn.Part
}{
	{"topic", kafkacolumn.Topic},
	{"partition", kafkacolumn.Partition},
	{"offset", kafkacolumn.Offset},
	{"time", kafkacolumn.Time},
	{"key", kafkacolumn.BinaryKey},
	{"headers", kafkacolumn.Headers},
}

// The columns after recordParts, counted from the last.
const (
	batchColumn = iota + 1
	rejectedAtColumn
	detailColumn
	reasonColumn
	valueColumn
)

var letterSchema = func() *schema.Schema {
	var fields []schema.Field
	for _, c := range recordParts {
		fields = append(fields, c.part.Field(c.name))
	}
	field := func(name string, kind schema.Kind) schema.Field {
		return schema.Field{Name: name, Type: schema.Type{Kind: kind}, Nullable: true}
	}
	s, err := schema.New(append(fields,
		field("value", schema.Binary), field("reason", schema.String), field("detail", schema.String),
		field("rejected_at", schema.Timestamp), field("batch", schema.Long)))
	if err != nil {
		panic(err)
	}
	return s
}()

func fromEnd(rows *column.Batch, n int) *column.Column { return rows.Columns[len(rows.Columns)-n] }

func (l Letter) appendTo(rows *column.Batch) {
	for i, c := range recordParts {
		_ = c.part.Append(rows, letterSchema.Root.Children[i], l.Record) // Only a key as text can fail.
	}
	if l.Record.Value == nil {
		fromEnd(rows, valueColumn).AppendNull(0, 0)
	} else {
		fromEnd(rows, valueColumn).AppendBytes(l.Record.Value, 0)
	}
	fromEnd(rows, reasonColumn).AppendBytes([]byte(l.Reason), 0)
	fromEnd(rows, detailColumn).AppendBytes([]byte(l.Detail), 0)
	fromEnd(rows, rejectedAtColumn).AppendWord(l.RejectedAt.UnixMicro(), 0)
	fromEnd(rows, batchColumn).AppendWord(l.Batch, 0)
}

func letterAt(rows *column.Batch, row int) Letter {
	l := Letter{
		Record: &kgo.Record{},
		Reason: string(fromEnd(rows, reasonColumn).Bytes(row)), Detail: string(fromEnd(rows, detailColumn).Bytes(row)),
		RejectedAt: time.UnixMicro(fromEnd(rows, rejectedAtColumn).Words[row]), Batch: fromEnd(rows, batchColumn).Words[row],
	}
	if value := fromEnd(rows, valueColumn); !value.IsNull(row) {
		l.Record.Value = append([]byte{}, value.Bytes(row)...)
	}
	for i, c := range recordParts {
		c.part.Read(rows, letterSchema.Root.Children[i], row, l.Record)
	}
	return l
}

// Reason returns the part of a decoder's error that holds nothing of the record.
func Reason(cause error) string {
	if refusal, ok := errors.AsType[*decode.Error](cause); ok {
		return refusal.Kind()
	}
	return cause.Error()
}

// explain gives the letter the reason and the detail of a cause.
func (l *Letter) explain(cause error) {
	l.Reason, l.Detail = strings.ToValidUTF8(Reason(cause), "\uFFFD"), strings.ToValidUTF8(cause.Error(), "\uFFFD")
}

func (l Letter) partition() offsets.Partition {
	return offsets.Partition{Topic: l.Record.Topic, Number: l.Record.Partition}
}

// A topic that is deleted and made again has the same offsets again, so a letter must tell the two apart.
// The table's columns are fixed, and so the low bits of the topic's ID go above those of the flush's number.
const (
	topicBits = 26
	topicMask = 1<<topicBits - 1
)

func batchOf(flush, topicID int64) int64 {
	return -((topicID&topicMask)<<topicBits | flush&topicMask) - 1
}

// topicTag returns the low bits of the topic's ID, or 0 if they are not known.
func (l Letter) topicTag() int64 { return max(-(l.Batch+1), 0) >> topicBits }
