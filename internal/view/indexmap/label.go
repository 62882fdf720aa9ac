package indexmap

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	// A number has leastDigits, and more only if it needs them to differ from its neighbours.
	leastDigits, mostDigits = 4, 15
	// longestText is in characters.
	longestText = 32
)

// mark is a bound at its place on an axis.
type mark struct {
	at  float64
	key scalar.Key
}

// wording writes a value.
type wording func(scalar.Key) string

// labelled words the marks in the shortest way that tells different values apart.
func labelled(t schema.Type, marks []mark) []Tick {
	exact := func(k scalar.Key) string { return strings.ToValidUTF8(scalar.Text(k.Column(t), 0), "…") }
	short := exact
	for _, w := range wordings(t, marks, exact) {
		if short = w; tellsApart(w, marks) {
			break
		}
	}
	ticks := make([]Tick, len(marks))
	for i, m := range marks {
		ticks[i] = Tick{m.at, short(m.key), exact(m.key)}
	}
	return ticks
}

func tellsApart(w wording, marks []mark) bool {
	for i := 1; i < len(marks); i++ {
		if a, b := marks[i-1].key, marks[i].key; a.Compare(b) != 0 && w(a) == w(b) {
			return false
		}
	}
	return true
}

// wordings lists the ways to shorten a type's values, the best first.
func wordings(t schema.Type, marks []mark, exact wording) (all []wording) {
	switch t.Kind {
	case schema.Timestamp, schema.TimestampNTZ:
		for _, fraction := range []string{"", ".000", ".000000"} {
			all = append(all, func(k scalar.Key) string {
				return time.UnixMicro(k.Word).UTC().Format("2006-01-02\n15:04:05" + fraction)
			})
		}
	case schema.Long, schema.Float, schema.Double, schema.Decimal:
		for digits := leastDigits; digits <= mostDigits; digits++ {
			all = append(all, func(k scalar.Key) string { return rounded(scalar.Number(k.Column(t), 0), digits) })
		}
		all = append(all, exact)
	case schema.String, schema.Binary:
		for _, from := range []int{0, sharedStart(marks, exact)} {
			all = append(all, func(k scalar.Key) string { return excerpt([]rune(exact(k)), from) })
		}
	}
	return all
}

// rounded keeps the whole part of a number, unless that is too long to read.
func rounded(value float64, digits int) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return scalar.FloatText(value, 64)
	case size >= math.Pow10(digits-1) && size < math.Pow10(mostDigits):
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'g', digits, 64)
	}
}

// sharedStart counts the characters that all the marks begin with.
func sharedStart(marks []mark, exact wording) int {
	if len(marks) == 0 {
		return 0
	}
	return len(commonPrefix([]rune(exact(marks[0].key)), []rune(exact(marks[len(marks)-1].key))))
}

// excerpt cuts a text that is too long down to the part that begins at from, or as near to it as the end allows.
func excerpt(text []rune, from int) string {
	if len(text) <= longestText {
		return string(text)
	}
	from = max(min(from-1, len(text)-longestText), 0)
	part := text[from : from+longestText]
	if from > 0 {
		part[0] = '…'
	}
	if from+longestText < len(text) {
		part[longestText-1] = '…'
	}
	return string(part)
}
