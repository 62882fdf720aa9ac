package qbeast

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/sortkey"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

const (
	// RowsToChoose is how many rows a writer that can wait should give auto-indexing.
	RowsToChoose = 1000
	autoSample   = 10_000
	// Rank correlations are compared in steps of noise. A column that
	// correlates above redundant with a chosen one is clustered already.
	noise, redundant = 0.1, 0.9
)

// candidate is a column that could be indexed, as a sample shows it.
type candidate struct {
	node     *schema.Node
	distinct int
	// ranks has each sampled row's rank, centred and scaled to length one.
	ranks []float64
	// correlation is the strongest with any column chosen so far, which is nearest.
	correlation float64
	nearest     string
}

// choose picks up to limit columns, and says why: first a time, and then the one that correlates least with those chosen.
func choose(batch *column.Batch, limit int) (columns Columns, why string, err error) {
	candidates, passed := candidatesOf(batch)
	var reasons []string
	for len(columns) < limit && len(candidates) > 0 {
		best := slices.MinFunc(candidates, func(a, b *candidate) int { return a.compare(b, len(columns) == 0) })
		columns, reasons = append(columns, Column{Name: best.node.Name}), append(reasons, best.reason(len(columns) == 0))
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool {
			if r := c.correlationWith(best); r >= c.correlation {
				c.correlation, c.nearest = r, best.node.Name
			}
			if c != best && c.correlation > redundant {
				passed = append(passed, fmt.Sprintf("%s (follows %s)", c.node.Name, c.nearest))
			}
			return c == best || c.correlation > redundant
		})
	}
	if len(passed) > 0 {
		reasons = append(reasons, "passed over "+strings.Join(passed, ", "))
	}
	why = strings.Join(reasons, "; ")
	if len(columns) == 0 {
		return nil, "", errors.New("auto found no column to index, so name them with --columns-to-index: " + cmp.Or(why, "none has a type that can be indexed"))
	}
	return columns, why, nil
}

func candidatesOf(batch *column.Batch) (candidates []*candidate, passed []string) {
	sample := sortkey.Sample(column.Sequence(batch.Rows()), batch.Rows()/autoSample+1)
	scratch := make([]float64, batch.Rows())
	for _, node := range batch.Schema.Root.Children {
		if _, err := NewTransformer(node, ""); err != nil || strings.ContainsAny(node.Name, ":,") {
			continue
		}
		c := new(Values(batch.Columns[node.FirstLeaf]))
		present := slices.DeleteFunc(slices.Clone(sample), func(row uint32) bool { return c.IsNull(int(row)) })
		if 2*len(present) < len(sample) {
			passed = append(passed, node.Name+" (mostly null)")
			continue
		}
		next := &candidate{node: node}
		next.rank(c, sortkey.Of(c, sortkey.SharedPrefix(c), scratch), sample, present)
		if next.distinct < 2 {
			passed = append(passed, node.Name+" (constant)")
			continue
		}
		candidates = append(candidates, next)
	}
	return candidates, passed
}

// rank gives equal values the middle of their ranks, and nulls the middle of all.
func (c *candidate) rank(values *transform.Values, keys []uint64, sample, present []uint32) {
	sorted := make([]uint64, len(present))
	for i, row := range present {
		sorted[i] = keys[row]
	}
	slices.Sort(sorted)
	c.ranks = make([]float64, len(sample))
	var squares float64
	for i, row := range sample {
		if !values.IsNull(int(row)) {
			first, _ := slices.BinarySearch(sorted, keys[row])
			end := sort.Search(len(sorted), func(j int) bool { return sorted[j] > keys[row] })
			c.ranks[i] = float64(first + end - len(sorted))
			squares += c.ranks[i] * c.ranks[i]
		}
	}
	for i := range c.ranks {
		c.ranks[i] /= math.Sqrt(squares)
	}
	c.distinct = len(slices.Compact(sorted))
}

// correlationWith is the size of Spearman's coefficient.
func (c *candidate) correlationWith(other *candidate) (r float64) {
	for i, rank := range c.ranks {
		r += rank * other.ranks[i]
	}
	return math.Abs(r)
}

func (c *candidate) isTime() bool {
	return c.node.Type.Kind == schema.Timestamp || c.node.Type.Kind == schema.Date
}

// compare puts the better choice first. Among equally independent columns,
// numbers win, since ranges are asked of them, and then more values, since
// rows that are equal in every indexed column cannot be sampled apart.
func (c *candidate) compare(other *candidate, first bool) int {
	prefer := func(has func(*candidate) bool) int {
		switch {
		case has(c) == has(other):
			return 0
		case has(c):
			return -1
		default:
			return 1
		}
	}
	return cmp.Or(
		prefer(func(c *candidate) bool { return first && c.isTime() }),
		cmp.Compare(math.Floor(c.correlation/noise), math.Floor(other.correlation/noise)),
		prefer(func(c *candidate) bool { return c.node.Type.Kind != schema.String }),
		cmp.Compare(other.distinct, c.distinct),
	)
}

func (c *candidate) reason(first bool) string {
	switch {
	case first && c.isTime():
		return c.node.Name + " is a time"
	case first:
		return fmt.Sprintf("%s has %d values in a sample of %d", c.node.Name, c.distinct, len(c.ranks))
	default:
		return fmt.Sprintf("%s correlates at most %.2f with those before it", c.node.Name, c.correlation)
	}
}
