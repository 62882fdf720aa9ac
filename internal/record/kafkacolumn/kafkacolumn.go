// Package kafkacolumn puts what Kafka knows of a record, beside its value, into columns.
package kafkacolumn

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Part is one of a record's own fields.
type Part string

// The parts. Key is text, and BinaryKey the same bytes for keys that are not.
const (
	Topic     Part = "topic"
	Partition Part = "partition"
	Offset    Part = "offset"
	Time      Part = "time"
	Key       Part = "key"
	BinaryKey Part = "binary_key"
	Headers   Part = "headers"
)

var (
	text, binary = schema.Type{Kind: schema.String}, schema.Type{Kind: schema.Binary}

	types = map[Part]schema.Type{
		Topic: text, Partition: {Kind: schema.Integer}, Offset: {Kind: schema.Long}, Time: {Kind: schema.Timestamp},
		Key: text, BinaryKey: binary,
		// A list, as in Spark's Kafka source, because a header may be repeated.
		Headers: schema.ArrayOf(schema.Type{Kind: schema.Struct, Fields: []schema.Field{
			{Name: "key", Type: text, Nullable: true}, {Name: "value", Type: binary, Nullable: true},
		}}, true),
	}
)

// Field returns the part as a column of that name.
func (p Part) Field(name string) schema.Field {
	return schema.Field{Name: name, Type: types[p], Nullable: true}
}

// ColumnName is the part's column in a pipeline's table.
func (p Part) ColumnName() string { return "kafka_" + string(p) }

// IsColumn reports whether a name is some part's [Part.ColumnName].
func IsColumn(name string) bool {
	part, ok := strings.CutPrefix(schema.Fold(name), "kafka_")
	return ok && types[Part(part)].Kind != 0
}

// Stored returns parts, and after them any other that s has a column for.
func Stored(s *schema.Schema, parts []Part) []Part {
	for _, p := range slices.Sorted(maps.Keys(types)) {
		if n := s.Root.Child(p.ColumnName()); n != nil && p.Check(n) == nil && !slices.Contains(parts, p) {
			parts = append(parts, p)
		}
	}
	return parts
}

// Check refuses a column that is not the part's own [Part.Field].
func (p Part) Check(n *schema.Node) error {
	if !n.Type.Equal(types[p]) || !n.Nullable {
		return fmt.Errorf("column %q is to hold each record's %s, so it must be a nullable %s, and it is %s", n.Name, p, types[p], n.Type)
	}
	return nil
}

// Append adds r's part to column n of batch.
func (p Part) Append(batch *column.Batch, n *schema.Node, r *kgo.Record) error {
	c := batch.Columns[n.FirstLeaf]
	switch p {
	case Topic:
		c.AppendBytes([]byte(r.Topic), 0)
	case Partition:
		c.AppendWord(int64(r.Partition), 0)
	case Offset:
		c.AppendWord(r.Offset, 0)
	case Time:
		if hasTime(r) {
			c.AppendWord(r.Timestamp.UnixMicro(), 0)
		} else {
			c.AppendNull(0, 0)
		}
	case Key, BinaryKey:
		if p == Key && !utf8.Valid(r.Key) {
			return &decode.Error{Field: n.Name, Reason: errors.New("the key is not UTF-8; list binary_key in kafka_columns, in place of key")}
		}
		appendBytes(c, r.Key, 0)
	case Headers:
		if len(r.Headers) == 0 {
			batch.AppendNull(n, n.Def, 0)
		}
		for i, header := range r.Headers {
			rep := uint8(min(i, 1))
			// Kafka defines a header's key as UTF-8, and its Java client reads any other this way.
			c.AppendBytes([]byte(strings.ToValidUTF8(header.Key, string(utf8.RuneError))), rep)
			appendBytes(batch.Columns[n.FirstLeaf+1], header.Value, rep)
		}
	}
	return nil
}

// hasTime is false for Kafka's "no timestamp", and for one after the year 2262. The client
// wraps that around to some other time, which shows in its not being a whole millisecond.
func hasTime(r *kgo.Record) bool {
	return !r.Timestamp.IsZero() && r.Timestamp.UnixMilli() != -1 && r.Timestamp.Nanosecond()%1e6 == 0
}

func appendBytes(c *column.Column, value []byte, rep uint8) {
	if value == nil {
		c.AppendNull(c.Leaf.Def-1, rep)
	} else {
		c.AppendBytes(value, rep)
	}
}

// Read undoes Append for one row. r gets copies.
func (p Part) Read(batch *column.Batch, n *schema.Node, row int, r *kgo.Record) {
	c := batch.Columns[n.FirstLeaf]
	first, end := c.Entries(row)
	if c.IsNull(first) {
		return
	}
	switch p {
	case Topic:
		r.Topic = string(c.Bytes(row))
	case Partition:
		r.Partition = int32(c.Words[row])
	case Offset:
		r.Offset = c.Words[row]
	case Time:
		r.Timestamp = time.UnixMicro(c.Words[row])
	case Key, BinaryKey:
		r.Key = append([]byte{}, c.Bytes(row)...)
	case Headers:
		for i, values := first, batch.Columns[n.FirstLeaf+1]; i < end; i++ {
			header := kgo.RecordHeader{Key: string(c.Bytes(i))}
			if !values.IsNull(i) {
				header.Value = append([]byte{}, values.Bytes(i)...)
			}
			r.Headers = append(r.Headers, header)
		}
	}
}
