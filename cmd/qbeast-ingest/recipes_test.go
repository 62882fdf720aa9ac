package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

const recipeEvents = 1000

// startShop returns a broker with events like those that the getting-started page sends with kcat.
func startShop(t *testing.T, options ...kfake.Opt) *brokertest.Kafka {
	t.Helper()
	k := brokertest.Start(t, 1, options...)
	events := make([]string, recipeEvents)
	for i := range events {
		events[i] = fmt.Sprintf(`{"user_id":%d,"price":%d.50,"shop":"s%d","event_time":"2026-01-%02dT12:00:00Z"}`, i, i%100, i%5, 1+i/40)
	}
	k.Send(events...)
	return k
}

func expectOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := strings.TrimSpace(succeeds(t, args...)); got != want {
		t.Errorf("%q printed %q, want %q", args, got, want)
	}
}

func TestTheREADMEsRecipesWork(t *testing.T) {
	const orders = "shop.public.orders"
	k := startShop(t, kfake.SeedTopics(1, orders))
	change := func(id int, op, after string) *kgo.Record {
		return &kgo.Record{Topic: orders, Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"op":%q,"before":null,"after":%s,"source":{"ts_ms":1}}`, op, after)}
	}
	k.Produce(change(1, "c", `{"id":1,"state":"new"}`), change(2, "c", `{"id":2,"state":"new"}`), change(1, "u", `{"id":1,"state":"paid"}`), change(2, "d", "null"))

	newReader(t, k).follow("README.md")
	expectOutput(t, fmt.Sprint(recipeEvents), "query", "lake/events", "--count")
	succeeds(t, "run", "--config", "mirror.yaml", "--until-caught-up")
	expectOutput(t, `{"id":1,"state":"paid"}`, "query", "lake/"+orders, "--output", "json")
}

func TestTheManualsRecipesWork(t *testing.T) {
	// Every page is followed. These must not end up with nothing that can be run.
	withRecipes := strings.Fields(`configuration corrections debezium existing-tables getting-started iceberg indexing
		keys load operations query routing shaping`)
	var all tally
	for _, page := range manualPages(t) {
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		if name == "README" || name == "performance" {
			continue // The first has the test above, and the other's commands are benchmarks.
		}
		t.Run(name, func(t *testing.T) {
			r := newReader(t, startShop(t))
			r.follow("docs/" + name + ".md")
			r.verifyTables()
			if slices.Contains(withRecipes, name) && r.ran == 0 {
				t.Error("no command was run")
			}
			if name == "getting-started" {
				expectOutput(t, fmt.Sprint(recipeEvents), "query", "events", "--count")
			}
			all = tally{all.ran + r.ran, all.parsed + r.parsed, all.configsRun + r.configsRun, all.configsLoaded + r.configsLoaded}
		})
	}
	t.Logf("%d command lines were run, and %d only parsed; %d configs were run, and %d only loaded", all.ran, all.parsed, all.configsRun, all.configsLoaded)
}

func TestNoRecipeLeavesTheTest(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"run --brokers localhost:9092 --table ./events --until 2026-01-31T11:00:00Z": true,
		"load ./sales a.csv --columns-to-index price:quantiles":                      true,

		"query s3://lake/events":              false,
		"run --brokers kafka-1:9092":          false,
		"brokers: [10.0.0.1:443]":             false,
		"brokers: ['[::1]:9092']":             false,
		"publish t --set catalog.type=glue":   false,
		"mechanism: aws-msk-iam under sasl":   false,
		"run --config /etc/ingest/config.yml": false,
	} {
		if staysHere(text) != want {
			t.Errorf("%q stays here: got %t", text, !want)
		}
	}
}
