package transform

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// mostDistinct bounds the values that a survey keeps, in its set and in its sample.
const mostDistinct = 100_000

// Survey makes the bins of a column from any number of batches, in bounded memory.
type Survey struct {
	transformer Transformer
	numbers     tally[float64]
	strings     tally[string]
}

// NewSurvey starts a survey for a histogram, or quantiles. With no kind, the column's type decides.
func NewSurvey(c *schema.Node, kind Kind) (*Survey, error) {
	switch {
	case kind == "" && c.Type.Kind == schema.String:
		kind = Histogram
	case kind == "":
		kind = Quantiles
	case kind != Histogram && kind != Quantiles:
		return nil, fmt.Errorf("%s has no bins; ask for histogram or quantiles", kind)
	}
	t, err := NewTransformer(c, kind)
	return &Survey{t, newTally(compareJava), newTally(compareUTF16[string])}, err
}

// Add takes the values of a batch into account.
func (s *Survey) Add(c *column.Column) {
	stats := gather(c, 1)
	s.numbers.add(stats.numbers)
	s.strings.add(stats.strings)
}

// ColumnStats returns that many bins, with about equally many rows in each, or with 0 every distinct value.
func (s *Survey) ColumnStats(bins int) (ColumnStats, error) {
	var edges json.RawMessage
	var err error
	if s.transformer.dataType == stringType {
		edges, err = s.strings.edges(bins)
	} else {
		edges, err = s.numbers.edges(bins)
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", s.transformer.Column, err)
	}
	return ColumnStats{s.transformer.Keys()[0]: edges}, nil
}

type tally[T comparable] struct {
	compare func(a, b T) int
	// distinct is nil once there are too many.
	distinct map[T]bool
	// sample is a reservoir of the seen values, and ends has the least and the greatest.
	sample, ends []T
	seen         int
	random       *rand.Rand
}

func newTally[T comparable](compare func(a, b T) int) tally[T] {
	return tally[T]{compare: compare, distinct: map[T]bool{}, random: rand.New(rand.NewPCG(0, 0))}
}

func (t *tally[T]) add(values []T) {
	for _, v := range values {
		if t.seen++; len(t.sample) < mostDistinct {
			t.sample = append(t.sample, v)
		} else if slot := t.random.IntN(t.seen); slot < mostDistinct {
			t.sample[slot] = v
		}
		if t.distinct != nil {
			if t.distinct[v] = true; len(t.distinct) > mostDistinct {
				t.distinct = nil
			}
		}
	}
	if all := slices.Concat(values, t.ends); len(all) > 0 {
		t.ends = []T{slices.MinFunc(all, t.compare), slices.MaxFunc(all, t.compare)}
	}
}

func (t *tally[T]) edges(bins int) (json.RawMessage, error) {
	var edges []T
	switch {
	case t.distinct != nil && (bins == 0 || len(t.distinct) <= bins):
		edges = slices.SortedFunc(maps.Keys(t.distinct), t.compare)
	case bins == 0:
		return nil, fmt.Errorf("it has over %d distinct values; ask for fewer with --bins", mostDistinct)
	default:
		values := slices.Clone(t.sample)
		if t.seen > len(values) {
			values = append(values, t.ends...)
		}
		slices.SortFunc(values, t.compare)
		edges = evenlySpaced(values, bins)
	}
	if len(edges) < 2 {
		return nil, fmt.Errorf("it has %d distinct values, and bins need two", len(edges))
	}
	return json.Marshal(edges)
}
