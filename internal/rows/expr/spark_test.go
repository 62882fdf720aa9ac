package expr_test

import (
	"os"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const budget = 1 << 20

// evaluate returns a batch whose one column, v, has the values of an expression. One without a type is taken as a string.
func evaluate(e *expr.Expression, batch *column.Batch) (*column.Batch, []expr.Failure, error) {
	t, ok := e.Type()
	if !ok {
		t.Kind = schema.String
	}
	s, err := schema.New([]schema.Field{{Name: "v", Type: t, Nullable: true}})
	if err != nil {
		return nil, nil, err
	}
	leaves, failures, err := e.Evaluate(batch, batch.Rows(), s.Root.Children[0], budget)
	return &column.Batch{Schema: s, Columns: leaves}, failures, err
}

func mustEvaluate(t *testing.T, text string, batch *column.Batch) (*column.Batch, []expr.Failure) {
	t.Helper()
	e, err := expr.Compile(text, batch.Schema, expr.Options{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	values, failures, err := evaluate(e, batch)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return values, failures
}

// cells returns each value of a batch's one column as JSON, or else "error".
func cells(values *column.Batch, failures []expr.Failure) []string {
	printer, texts := scalar.NewPrinter(values, values.Schema.Root.Children[0], scalar.Text), make([]string, values.Rows())
	for row := range texts {
		texts[row] = printer.At(row).JSON()
	}
	for _, f := range failures {
		texts[f.Row] = "error"
	}
	return texts
}

type sparkCase struct {
	batch              *column.Batch
	expression, answer string
}

func sparkCases(tb testing.TB) (cases []sparkCase) {
	tb.Helper()
	text, err := os.ReadFile("testdata/spark.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for _, section := range strings.Split(strings.TrimSpace(string(text)), "\n\nschema ")[1:] {
		lines, end := strings.Split(section, "\n"), 1
		for lines[end][0] == '{' {
			end++
		}
		batch := rowtest.Batch(tb, rowtest.Schema(tb, lines[0]), lines[1:end]...)
		for i := end; i < len(lines); i += 2 {
			cases = append(cases, sparkCase{batch, lines[i], lines[i+1]})
		}
	}
	return cases
}

func TestSparksAnswers(t *testing.T) {
	sqlNames := strings.NewReplacer("byte", "tinyint", "short", "smallint", "integer", "int", "long", "bigint")
	for _, c := range sparkCases(t) {
		values, failures := mustEvaluate(t, c.expression, c.batch)
		typ, printed := values.Schema.Root.Children[0].Type, "CAST(v AS STRING)"
		if typ.IsNested() {
			printed = "to_json(v)"
		} else if typ.Kind == schema.Binary {
			printed = "hex(v)"
		}
		texts, _ := mustEvaluate(t, printed, values)
		if got := "\t" + sqlNames.Replace(typ.String()) + "\t" + strings.Join(cells(texts, failures), "\t"); got != c.answer {
			t.Errorf("%s\n got%s\nwant%s", c.expression, got, c.answer)
		}
	}
}
