package expr_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// A value of the plain evaluator is nil, an int64, a string, a bool or a []any. It panics with rowFails.
type (
	value    = any
	row      map[string]value
	rowFails struct{}
)

// model is an expression's text, with its meaning for one row at a time.
type model struct {
	text string
	eval func(row) value
}

// generator never makes a part that is all constants, since such a part fails when it is compiled and not on a row.
type generator struct {
	*rand.Rand
	// longs are the names of that type: columns, and then the variables in scope.
	longs []string
}

func oneOf[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func name(text string) model { return model{text, func(r row) value { return r[text] }} }

func literal(text string, v value) model { return model{text, func(row) value { return v }} }

func compose(format string, eval func(row) value, parts ...model) model {
	texts := make([]any, len(parts))
	for i, part := range parts {
		texts[i] = part.text
	}
	return model{"(" + fmt.Sprintf(format, texts...) + ")", eval}
}

// strict stops at the first null.
func strict(format string, f func(v []value) value, parts ...model) model {
	return compose(format, func(r row) value {
		var values []value
		for _, part := range parts {
			values = append(values, part.eval(r))
			if values[len(values)-1] == nil {
				return nil
			}
		}
		return f(values)
	}, parts...)
}

// branching makes what works alike for each type, or else a leaf.
func (g generator) branching(depth int, of func(int) model, leaf model) (_ model, ok bool) {
	if depth == 0 {
		return leaf, true
	}
	switch g.IntN(8) {
	case 0:
		when, a, b := g.boolean(depth-1), of(depth-1), of(depth-1)
		return compose(oneOf(g.Rand, "if(%s, %s, %s)", "CASE WHEN %s THEN %s ELSE %s END"), func(r row) value {
			if when.eval(r) == true {
				return a.eval(r)
			}
			return b.eval(r)
		}, when, a, b), true
	case 1:
		a, b := of(depth-1), of(depth-1)
		return compose("coalesce(%s, %s)", func(r row) value {
			if v := a.eval(r); v != nil {
				return v
			}
			return b.eval(r)
		}, a, b), true
	default:
		return leaf, g.IntN(6) == 0
	}
}

func (g generator) longOrLiteral(depth int) model {
	if n := g.Int64N(5) - 1; g.IntN(2) == 0 {
		return literal(fmt.Sprint(n, "L"), n)
	}
	return g.long(depth)
}

func (g generator) long(depth int) model {
	if m, ok := g.branching(depth, g.long, name(oneOf(g.Rand, g.longs...))); ok {
		return m
	}
	switch g.IntN(7) {
	case 0:
		return strict("CAST(size(%s) AS BIGINT)", func(v []value) value { return int64(len(v[0].([]value))) }, g.array(depth-1))
	case 1:
		format := oneOf(g.Rand, "%s[%s]", "get(%s, %s)")
		return strict(format, func(v []value) value {
			if array, i := v[0].([]value), v[1].(int64); i >= 0 && i < int64(len(array)) {
				return array[i]
			}
			return nullOrFailure(format[0] == 'g')
		}, g.array(depth-1), g.longOrLiteral(depth-1))
	case 2:
		function := oneOf(g.Rand, "CAST", "try_cast")
		return strict(function+"(%s AS BIGINT)", func(v []value) value {
			if n, err := strconv.ParseInt(v[0].(string), 10, 64); err == nil {
				return n
			}
			return nullOrFailure(function == "try_cast")
		}, g.text(depth-1))
	default:
		symbol := oneOf(g.Rand, "+", "-", "*", "div", "%%")
		op := map[string]func(z, a, b *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "div": (*big.Int).Quo, "%%": (*big.Int).Rem}[symbol]
		return strict("%s "+symbol+" %s", func(v []value) value {
			if len(symbol) == 1 || v[1] != int64(0) {
				if n := op(new(big.Int), big.NewInt(v[0].(int64)), big.NewInt(v[1].(int64))); n.IsInt64() {
					return n.Int64()
				}
			}
			panic(rowFails{})
		}, g.long(depth-1), g.longOrLiteral(depth-1))
	}
}

func nullOrFailure(null bool) value {
	if !null {
		panic(rowFails{})
	}
	return nil
}

func (g generator) text(depth int) model {
	if m, ok := g.branching(depth, g.text, name("s")); ok {
		return m
	}
	switch g.IntN(3) {
	case 0:
		return strict("upper(%s)", func(v []value) value { return strings.ToUpper(v[0].(string)) }, g.text(depth-1))
	case 1:
		return strict("CAST(%s AS STRING)", func(v []value) value { return fmt.Sprint(v[0]) }, g.long(depth-1))
	default:
		return strict("%s || %s", func(v []value) value { return v[0].(string) + v[1].(string) }, g.text(depth-1), g.text(depth-1))
	}
}

func (g generator) array(depth int) model {
	if m, ok := g.branching(depth, g.array, name("a")); ok {
		return m
	}
	variable := fmt.Sprint("e", len(g.longs))
	inner, array := generator{g.Rand, append(slices.Clip(g.longs), variable)}, g.array(depth-1)
	function, body := "filter", inner.boolean(depth-1)
	if g.IntN(2) == 0 {
		function, body = "transform", inner.long(depth-1)
	}
	return compose(function+"(%s, "+variable+" -> %s)", func(r row) value {
		elements, ok := array.eval(r).([]value)
		if !ok {
			return nil
		}
		results := []value{}
		for _, element := range elements {
			r[variable] = element
			if result := body.eval(r); function == "transform" {
				results = append(results, result)
			} else if result == true {
				results = append(results, element)
			}
		}
		return results
	}, array, body)
}

func (g generator) boolean(depth int) model {
	if m, ok := g.branching(depth, g.boolean, name("ok")); ok {
		return m
	}
	switch g.IntN(8) {
	case 0:
		return strict("NOT %s", func(v []value) value { return v[0] == false }, g.boolean(depth-1))
	case 1:
		operand := oneOf(g.Rand, g.long, g.text, g.array)(depth - 1)
		return compose("%s IS NULL", func(r row) value { return operand.eval(r) == nil }, operand)
	case 2:
		a, b := g.long(depth-1), g.longOrLiteral(depth-1)
		return compose("%s <=> %s", func(r row) value { return a.eval(r) == b.eval(r) }, a, b)
	case 3:
		prefix := oneOf(g.Rand, "", "1", "é", "-")
		return strict("%s LIKE '"+prefix+"%%'", func(v []value) value { return strings.HasPrefix(v[0].(string), prefix) }, g.text(depth-1))
	case 4:
		return strict("%s IN (2, 0, -1)", func(v []value) value { return slices.Contains([]int64{2, 0, -1}, v[0].(int64)) }, g.long(depth-1))
	case 5:
		return strict("%s <= %s", func(v []value) value { return v[0].(int64) <= v[1].(int64) }, g.long(depth-1), g.longOrLiteral(depth-1))
	default:
		word, a, b := oneOf(g.Rand, "AND", "OR"), g.boolean(depth-1), g.boolean(depth-1)
		return compose("%s "+word+" %s", func(r row) value {
			left := a.eval(r)
			if left == (word == "OR") {
				return left
			}
			if right := b.eval(r); right == (word == "OR") || left != nil {
				return right
			}
			return nil
		}, a, b)
	}
}

func jsonOf(v value) string {
	text, _ := json.Marshal(v) // Every value of the evaluator encodes.
	return string(text)
}

func (m model) cell(r row) (text string) {
	defer func() {
		if failure := recover(); failure == (rowFails{}) {
			text = "error"
		} else if failure != nil {
			panic(failure)
		}
	}()
	return jsonOf(m.eval(r))
}

func TestColumnsEqualRowByRow(t *testing.T) {
	s, outcomes := rowtest.Schema(t, "m:long,n:long,s:string,ok:boolean,a:array<long>"), map[string]int{}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		long := func() value {
			return oneOf[value](random, nil, int64(0), int64(1), int64(2), int64(-1), random.Int64N(9), oneOf[int64](random, math.MinInt64, math.MaxInt64))
		}
		rows, records := make([]row, random.IntN(40)), []string(nil)
		for i := range rows {
			rows[i] = row{
				"m": long(), "n": long(), "s": oneOf[value](random, nil, "", "1", "-2", "éa"), "ok": oneOf[value](random, nil, true, false),
				"a": oneOf[value](random, nil, []value{}, []value{long()}, []value{long(), long(), long()}),
			}
			records = append(records, jsonOf(rows[i]))
		}
		g := generator{random, []string{"m", "n"}}
		m := oneOf(random, g.long, g.text, g.boolean, g.array)(1 + random.IntN(5))
		for i, got := range cells(mustEvaluate(t, m.text, rowtest.Batch(t, s, records...))) {
			if want := m.cell(rows[i]); got != want {
				t.Fatalf("seed %d: %s\nfor %s: got %s, want %s", seed, m.text, records[i], got, want)
			}
			outcomes[got]++
		}
	}
	if outcomes["error"] < 1000 || outcomes["true"] < 1000 || len(outcomes) < 200 {
		t.Errorf("the cases are too alike: %d errors, %d true, %d outcomes", outcomes["error"], outcomes["true"], len(outcomes))
	}
}
