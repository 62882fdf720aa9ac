package query_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// domain is a column's possible values in SQL's order. A row holds a rank in it, so the oracle only compares ranks.
type domain struct {
	name, sqlType string
	// ranks[i] are spellings of one value, which a JSON string and a SQL string both take.
	ranks [][]string
}

func newDomain(name, sqlType string, parts ...[]string) domain {
	d := domain{name: name, sqlType: sqlType}
	for _, text := range slices.Concat(parts...) {
		d.ranks = append(d.ranks, strings.Split(text, "|"))
	}
	return d
}

func series(first, end int, text func(int) string) (texts []string) {
	for i := first; i < end; i++ {
		texts = append(texts, text(i))
	}
	return texts
}

func quarters(i int) string { return strconv.FormatFloat(float64(i)/4, 'f', 2, 64) }

var domains = []domain{
	newDomain("n", "long", []string{"-9223372036854775808"}, series(-20, 20, strconv.Itoa), []string{"9007199254740992", "9007199254740993", "9223372036854775807"}),
	newDomain("i", "integer", series(0, 40, strconv.Itoa)),
	newDomain("x", "double", []string{"-Infinity", "-1e300"}, series(-20, 0, quarters), []string{"0.0|-0.0"}, series(1, 20, quarters), []string{"Infinity", "NaN"}),
	newDomain("f", "float", series(-4, 0, quarters), []string{"0.0|-0.0"}, series(1, 30, quarters), []string{"NaN"}),
	newDomain("d", "decimal(9,2)", series(-20, 20, quarters)),
	newDomain("w", "decimal(30,2)", []string{"-100000000000000000000"}, series(-20, 20, quarters), []string{"100000000000000000000"}),
	newDomain("s", "string", []string{"", "A"}, series('a', 'n', func(i int) string { return string(rune(i)) }),
		series(0, 5, func(i int) string { return strings.Repeat("n", 40) + strconv.Itoa(i) }),
		[]string{"null", "z", "é", "\ue000", "\uffee", "\uffee\U0001f600", "\U0001f600", "\U0001f600a"}),
	newDomain("day", "date", series(-20, 20, func(i int) string { return time.Unix(int64(i)*86_400, 0).UTC().Format(time.DateOnly) })),
	newDomain("at", "timestamp", series(-20, 20, func(i int) string { return time.UnixMicro(int64(i) * 400).UTC().Format(time.RFC3339Nano) })),
	{name: "one", sqlType: "long", ranks: [][]string{{"7"}}},
}

const null = -1

// Truth in SQL: AND is the minimum, OR the maximum, and NOT the negative.
const no, unknown, yes = -1, 0, 1

type generator struct {
	*rand.Rand
	// favoured are the domains that conditions are mostly about.
	favoured []int
}

func (g generator) spell(d domain, rank int) string { return d.ranks[rank][g.IntN(len(d.ranks[rank]))] }

// row draws ranks from the given share of each domain around its middle.
func (g generator) row(id int, share float64) (ranks []int, record string) {
	record = `{"id":` + strconv.Itoa(id)
	for _, d := range domains {
		rank := null
		if g.IntN(12) > 0 {
			rank = int(math.Floor(float64(len(d.ranks)) * (0.5 + share*(g.Float64()-0.5))))
			record += `,"` + d.name + `":"` + g.spell(d, rank) + `"`
		}
		ranks = append(ranks, rank)
	}
	return ranks, record + "}"
}

func (g generator) condition(depth int) (string, func(ranks []int) int) {
	if depth == 0 {
		return g.predicate()
	}
	left, a := g.condition(g.IntN(depth))
	right, b := g.condition(g.IntN(depth))
	switch g.IntN(5) {
	case 0:
		return "NOT (" + left + ")", func(r []int) int { return -a(r) }
	case 1, 2:
		return "(" + left + ") AND (" + right + ")", func(r []int) int { return min(a(r), b(r)) }
	default:
		return "(" + left + ") OR (" + right + ")", func(r []int) int { return max(a(r), b(r)) }
	}
}

func (g generator) predicate() (string, func(ranks []int) int) {
	c := g.IntN(len(domains))
	if g.IntN(5) > 0 {
		c = g.favoured[g.IntN(len(g.favoured))]
	}
	d := domains[c]
	a, b := g.IntN(len(d.ranks)), g.IntN(len(d.ranks))
	textA, textB := "'"+g.spell(d, a)+"'", "'"+g.spell(d, b)+"'"
	truth := map[bool]int{true: yes, false: no}
	if g.IntN(8) == 0 {
		return d.name + " IS NULL", func(r []int) int { return truth[r[c] == null] }
	}
	forms := []struct {
		text  string
		holds func(int) bool
	}{
		{"= " + textA, func(v int) bool { return v == a }},
		{"!= " + textA, func(v int) bool { return v != a }},
		{"< " + textA, func(v int) bool { return v < a }},
		{"<= " + textA, func(v int) bool { return v <= a }},
		{"> " + textA, func(v int) bool { return v > a }},
		{">= " + textA, func(v int) bool { return v >= a }},
		{"IN (" + textA + ", " + textB + ")", func(v int) bool { return v == a || v == b }},
		{"BETWEEN " + textA + " AND " + textB, func(v int) bool { return a <= v && v <= b }},
	}
	form := forms[g.IntN(len(forms))]
	return d.name + " " + form.text, func(r []int) int {
		if r[c] == null {
			return unknown
		}
		return truth[form.holds(r[c])]
	}
}

func TestSkippingNeverChangesAnAnswer(t *testing.T) {
	fields := "id:long"
	for _, d := range domains {
		fields += "," + d.name + ":" + d.sqlType
	}
	s := rowtest.Schema(t, fields)
	for seed, columns := range []string{
		"x:linear,s:hashing", "x:quantiles,s:quantiles", "s:histogram,n:linear", "n:hashing", "d:hashing,i:hashing", "f:linear,at:linear",
		"f:quantiles,n:quantiles", "at:quantiles,day:quantiles", "day:linear,d:linear,w:linear", "one,i", "n,i,x,f,d,w,s,day",
	} {
		t.Run(columns, func(t *testing.T) {
			g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			tbl := newTable(t, storetest.NewMemory(), columns, 25)
			all := column.NewBatch(s)
			var rows [][]int
			// Wider values bring new revisions and overflow. The last append stays staged.
			for i, share := range []float64{0.3, 0.8, 1, 1} {
				records := make([]string, []int{120, 120, 160, 20}[i])
				for j := range records {
					var ranks []int
					ranks, records[j] = g.row(len(rows), share)
					rows = append(rows, ranks)
				}
				batch := rowtest.Batch(t, s, records...)
				must(t, all.Append(batch))
				write(t, tbl, batch, i < 3)
			}
			var indexed []*column.Column
			for _, c := range tbl.Snapshot().Index.Settings.Columns {
				leaf := s.Root.Child(c.Name).FirstLeaf
				indexed, g.favoured = append(indexed, all.Columns[leaf]), append(g.favoured, leaf-1)
			}

			var bySample, byStatistics, byCubes int64
			for range 80 {
				where, truth := g.condition(g.IntN(3))
				sample := cmp.Or([]qbeast.Sample{0, 0, 0.01, 0.3}[g.IntN(4)], query.Whole)
				sampled := slices.Repeat([]bool{true}, len(rows))
				sample.Narrow(sampled, indexed)
				var want []int64
				for id, ranks := range rows {
					if sampled[id] && truth(ranks) == yes {
						want = append(want, int64(id))
					}
				}
				got, r := ids(t, plan(t, tbl, where, sample))
				slices.Sort(got)
				if !slices.Equal(got, want) {
					t.Fatalf("%s, sample %v: got %d rows, want %d; %+v", where, sample, len(got), len(want), r)
				}
				bySample, byStatistics, byCubes = bySample+r.BySample.Files, byStatistics+r.ByStatistics.Files, byCubes+r.ByCubes.Files
			}
			if bySample == 0 || byStatistics == 0 || byCubes == 0 {
				t.Errorf("a way of skipping was never tried: %d files by sample, %d by statistics, %d by cubes", bySample, byStatistics, byCubes)
			}
		})
	}
}
