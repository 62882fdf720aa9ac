package rowtest

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// WithDefaults is [Schema] with the expressions of some top-level columns' defaults.
func WithDefaults(tb testing.TB, fields string, defaults map[string]string) *schema.Schema {
	tb.Helper()
	parsed := parseFields(tb, fields)
	for i, f := range parsed {
		if expression, ok := defaults[f.Name]; ok {
			parsed[i].Metadata = map[string]json.RawMessage{"CURRENT_DEFAULT": json.RawMessage(strconv.Quote(expression))}
		}
	}
	s, err := schema.New(parsed)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}
