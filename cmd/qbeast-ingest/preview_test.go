package main

import (
	"os"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

func TestPreviewOfAFileShowsRowsAndMisfits(t *testing.T) {
	file := tempFile(t, "rows.json", `{"id":1,"price":1.5}`, `{"id":2,`, `junk`, "{", `"id":3,"price":"free"}`, `{"id":4}`, `{"id":5`)
	shown := succeeds(t, "preview", file, "--set", "types.price=decimal(5,2)")
	for _, want := range []string{
		"price decimal(5,2)", "1 1.50", "record 2: the record is not valid JSON", "record 3: the record is not a JSON object",
		`record 4: field "price"`, "6 records gave 2 rows: 0 filtered, 0 rescued, 4 misfits.",
	} {
		expectWords(t, shown, want)
	}
	rows := succeeds(t, "preview", file, "--set", "types.price=double", "--set", "on_error=rescue", "--limit", "4", "--output", "json")
	if want := `{"id":1,"price":1.5,"_rescued_data":null}` + "\n" + `{"id":3,"price":null,"_rescued_data":"{\"price\":\"free\"}"}` + "\n"; rows != want {
		t.Errorf("the rows are %s, want %s", rows, want)
	}
	csv := tempFile(t, "rows.csv", "id,p", `1,"{""a"":1}"`, "2,x")
	says(t, `{"id":1,"p":"{\"a\":1}"}`, "preview", csv, "--set", "types.p=json", "--limit", "1", "--output", "json")
}

func TestPreviewOfATopicTakesItsNewestRecordsAndWritesNothing(t *testing.T) {
	s := newStream(t, 1)
	args := []string{"preview", "--brokers", s.Address, "--topic", brokertest.Topic, "--table", s.table, "--limit", "2"}
	fails(t, 1, "there is no record", args...)
	s.Fill(0, 5)
	says(t, `{"seq":3}`+"\n"+`{"seq":4}`, append(args, "--output", "json")...)
	groups, err := s.Admin().ListGroups(t.Context())
	if files, _ := os.ReadDir(s.table); len(files) > 0 || len(groups) > 0 || err != nil {
		t.Errorf("the preview left the files %v and the groups %v: %v", files, groups, err)
	}

	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":"x"}`)
	expectWords(t, succeeds(t, args...), `partition 0, offset 5 does not fit: field "seq"`)
}
