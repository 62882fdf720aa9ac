package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo"
)

func TestTheDemoShapesKeysAndPublishesOnRequest(t *testing.T) {
	t.Parallel()
	const events = 2000
	var kept, sumOfLatest int
	latest := map[int]int{}
	for seq := range events {
		if event := demo.NewEvent(seq); event.EventType != "cart" {
			kept++
			sumOfLatest += seq - latest[event.UserID]
			latest[event.UserID] = seq
		}
	}
	if kept == events || len(latest) == kept {
		t.Fatalf("of %d events, %d pass the filter and have %d users, which tests too little", events, kept, len(latest))
	}

	dir := t.TempDir()
	table := filepath.Join(dir, demoTopic)
	out := succeeds(t, "demo", "--dir", dir, "--rows", fmt.Sprint(events), "--shape", "--keyed", "--iceberg")
	expectWords(t, out, "day price session_hash", "--set key.columns=user_id", "metadata.json", "polars")
	expectOutput(t, fmt.Sprintf(`{"n":%d,"seqs":%d}`, len(latest), sumOfLatest), "chart", table, "count as n, sum(seq) as seqs", "--output", "json")
	if schema := succeeds(t, "schema", "show", table); strings.Contains(schema, `"session"`) {
		t.Errorf("the session was not dropped: %s", schema)
	}
	expectWords(t, succeeds(t, "verify", table), "has the same rows")
}
