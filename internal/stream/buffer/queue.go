package buffer

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// recordOverhead is the memory of a record beside its key, value and headers.
const recordOverhead = 200

func memoryOf(r *kgo.Record) int64 { return record.Size(r) + recordOverhead }

// queue is the records that are not decoded yet, in the order that they came.
type queue struct {
	runs []run
	// memory is what the records take, and values the bytes of their values alone.
	memory, values int64
}

// run is consecutive records of one partition, and the last offset that they account for.
type run struct {
	partition offsets.Partition
	records   []*kgo.Record
	last      int64
	// observed records have had their say in the schema, and can add no more columns.
	observed bool
}

func measure(records []*kgo.Record) (memory, values int64) {
	for _, r := range records {
		memory, values = memory+memoryOf(r), values+int64(len(r.Value))
	}
	return memory, values
}

func (q *queue) push(r run) {
	memory, values := measure(r.records)
	q.runs, q.memory, q.values = append(q.runs, r), q.memory+memory, q.values+values
}

// pop recycles the first n records of the first run, and returns the bytes of their values. A run goes with its last record.
func (q *queue) pop(n int) int64 {
	first := &q.runs[0]
	memory, values := measure(first.records[:n])
	for _, r := range first.records[:n] {
		r.Recycle()
	}
	first.records, q.memory, q.values = first.records[n:], q.memory-memory, q.values-values
	if len(first.records) == 0 {
		first.records, q.runs = nil, q.runs[1:]
	}
	return values
}

func (q *queue) forget(p offsets.Partition) {
	q.runs = slices.DeleteFunc(q.runs, func(r run) bool {
		if r.partition == p {
			memory, values := measure(r.records)
			q.memory, q.values = q.memory-memory, q.values-values
		}
		return r.partition == p
	})
}

func (q *queue) markObserved() {
	for i := range q.runs {
		q.runs[i].observed = true
	}
}

// rows yields the records that have a value.
func (q *queue) rows() iter.Seq[*kgo.Record] { return q.those(record.IsRow) }

// sent yields the tombstones too.
func (q *queue) sent() iter.Seq[*kgo.Record] {
	return q.those(func(r *kgo.Record) bool { return !r.Attrs.IsControl() })
}

func (q *queue) those(accept func(*kgo.Record) bool) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for _, run := range q.runs {
			for _, r := range run.records {
				if accept(r) && !yield(r) {
					return
				}
			}
		}
	}
}
