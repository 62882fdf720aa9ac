package indexmap

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Axis runs from 0 to 1. A value's place is the estimated share of the rows below it, so
// a skewed column fills the picture.
type Axis struct {
	// Column is "" if the files are only stacked, the oldest at 0.
	Column string
	// IsUTC is set if the values are instants.
	IsUTC bool
	Ticks []Tick
}

// Tick is a value at its place.
type Tick struct {
	At float64
	// Label is the value in short, and may have two lines.
	Label, Value string
}

// Span is a part of an axis.
type Span struct{ From, To float64 }

// Length is from 0 to 1.
func (s Span) Length() float64 { return s.To - s.From }

// TickGap is the least distance between two ticks, and so the room for a label.
const TickGap = 0.22

// interval is a file's values as numbers. Its rows are taken to be spread evenly.
type interval struct{ low, high, rows float64 }

// below estimates the rows under value, or up to and including it.
func (in interval) below(value float64, including bool) float64 {
	switch {
	case value > in.high || value == in.high && including:
		return in.rows
	case value <= in.low:
		return 0
	default:
		return in.rows * ((value - in.low) / (in.high - in.low))
	}
}

// measure places each file's bounds. A file without any spans the whole axis, since every query opens it.
func measure(n *schema.Node, files []*table.File, bounds []stats.Range) (Axis, []Span) {
	number := toNumbers(n.Type, bounds)
	var intervals []interval
	var total float64
	for i, b := range bounds {
		if isKnown(b) {
			rows := float64(max(files[i].Rows, 1))
			intervals, total = append(intervals, interval{number(b.Min), number(b.Max), rows}), total+rows
		}
	}
	var marks []mark
	place := func(k scalar.Key, including bool) (at float64) {
		value := number(k)
		for _, in := range intervals {
			at += in.below(value, including) / total
		}
		marks = append(marks, mark{at, k})
		return at
	}
	spans := slices.Repeat([]Span{{0, 1}}, len(files))
	for i, b := range bounds {
		if isKnown(b) {
			spans[i] = Span{place(b.Min, false), place(b.Max, true)}
		}
	}
	return Axis{n.Name, n.Type.Kind == schema.Timestamp, labelled(n.Type, spaced(marks))}, spans
}

func isKnown(b stats.Range) bool {
	return b.Min.Compare(scalar.Lowest) > 0 && b.Max.Compare(scalar.Highest) < 0
}

// toNumbers returns a function that keeps the order of the bounds, and gives finite numbers whose differences are finite too.
func toNumbers(t schema.Type, bounds []stats.Range) func(scalar.Key) float64 {
	if scalar.IsNumber(t) {
		return func(k scalar.Key) float64 {
			const limit = math.MaxFloat64 / 2
			if value := scalar.Number(k.Column(t), 0); value < limit {
				return max(value, -limit)
			}
			return limit // NaN sorts last.
		}
	}
	// Texts differ only after what they all start with.
	var prefix []byte
	for i, b := range slices.DeleteFunc(slices.Clone(bounds), func(b stats.Range) bool { return !isKnown(b) }) {
		if i == 0 {
			prefix = b.Min.Bytes
		}
		prefix = commonPrefix(commonPrefix(prefix, b.Min.Bytes), b.Max.Bytes)
	}
	return func(k scalar.Key) float64 {
		var head [8]byte
		copy(head[:], k.Bytes[len(prefix):])
		return float64(k.Word) + float64(binary.BigEndian.Uint64(head[:]))
	}
}

func commonPrefix[T comparable](a, b []T) []T {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// spaced keeps the first mark, the last, and those between that have room.
func spaced(marks []mark) (kept []mark) {
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.at, b.at), a.key.Compare(b.key)) })
	for i, m := range marks {
		if i == 0 || i == len(marks)-1 || m.at-kept[len(kept)-1].at >= TickGap && 1-m.at >= TickGap {
			kept = append(kept, m)
		}
	}
	return kept
}

// stack gives each file a band of its own.
func stack(files int) (Axis, []Span) {
	spans := make([]Span, files)
	for i := range spans {
		spans[i] = Span{float64(i) / float64(files), float64(i+1) / float64(files)}
	}
	return Axis{Ticks: []Tick{{0, "oldest", "the oldest file"}, {1, "newest", "the newest file"}}}, spans
}
