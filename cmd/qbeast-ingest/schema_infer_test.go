package main

import (
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

func TestSchemaInferPreviewsWhatRunCreates(t *testing.T) {
	s := newStream(t, 2)
	infer := []string{"schema", "infer", "--brokers", s.Address, "--topic", brokertest.Topic}
	fails(t, 1, "no record has a value", infer...)
	records := []string{`{"seq":0,"price":1}`, `{"seq":1,"price":1.5,"user":{"tags":["a"]}}`}
	s.Send(records...)
	inferred := succeeds(t, infer...)
	expectWords(t, inferred, `"name": "price", "type": "double"`)
	expectWords(t, succeeds(t, append(infer, "--records", "1")...), `"name": "price", "type": "long"`)

	succeeds(t, s.catchUp()...)
	for _, args := range [][]string{{"schema", "show", s.table}, {"schema", "infer", tempFile(t, "rows.json", records...)}} {
		if got := succeeds(t, args...); got != inferred {
			t.Errorf("%s gave %s, want %s", args, got, inferred)
		}
	}
	s.table = t.TempDir()
	succeeds(t, s.catchUp("--schema", tempFile(t, "schema.json", inferred))...)
}
