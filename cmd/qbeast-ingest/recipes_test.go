package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

const recipeEvents = 1000

var (
	recipeBrokers = regexp.MustCompile(`\$BROKERS|(localhost|127\.0\.0\.1):1?9092`)
	recipeFile    = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	yamlComment   = regexp.MustCompile(`(?m)(^| )#.*`)
	urlOrPort     = regexp.MustCompile(`://|\w:\d{4,5}\b`)
)

// followRecipe does what a page says, in a new working directory, with the test's broker in place of the reader's.
// It saves each YAML block under the name on its first line, and ends each run once that has caught up.
func followRecipe(t *testing.T, page string, k *brokertest.Kafka) {
	t.Helper()
	text := readPage(t, repository+"/"+page)
	t.Chdir(t.TempDir())
	t.Setenv("QBEAST_INGEST_LISTEN", "127.0.0.1:0")
	local := func(text string) string {
		if urlOrPort.MatchString(recipeBrokers.ReplaceAllString(text, "")) {
			t.Fatalf("%s would reach beyond the test with: %s", page, text)
		}
		return recipeBrokers.ReplaceAllLiteralString(text, k.Address)
	}
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		if block[1] == "yaml" {
			name := recipeFile.FindStringSubmatch(block[2])
			if name == nil {
				t.Fatalf("%s has YAML whose first line names no file:\n%s", page, block[2])
			}
			k.Must(os.WriteFile(name[1], []byte(local(yamlComment.ReplaceAllString(block[2], ""))), 0o600))
			continue
		}
		for _, call := range invocations(block[2]) {
			if slices.Contains([]string{"broker", "demo"}, call.args[0]) {
				continue // These start brokers of their own, and have their own tests.
			}
			for i, arg := range call.args {
				call.args[i] = local(arg)
			}
			if call.args[0] == "run" {
				call.args = append(call.args, "--until-caught-up")
			}
			if stdout := succeeds(t, call.args...); call.output != "" {
				k.Must(os.WriteFile(call.output, []byte(stdout), 0o600))
			}
		}
	}
}

// startShop returns a broker with events like those that the getting-started page sends with kcat.
func startShop(t *testing.T, options ...kfake.Opt) *brokertest.Kafka {
	t.Helper()
	k := brokertest.Start(t, 1, options...)
	events := make([]string, recipeEvents)
	for i := range events {
		events[i] = fmt.Sprintf(`{"user_id":%d,"price":%d.50,"shop":"s%d","event_time":"2026-01-01T00:00:%02dZ"}`, i, i%100, i%5, i%60)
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

	followRecipe(t, "README.md", k)
	expectOutput(t, fmt.Sprint(recipeEvents), "query", "lake/events", "--count")
	succeeds(t, "run", "--config", "mirror.yaml", "--until-caught-up")
	expectOutput(t, `{"id":1,"state":"paid"}`, "query", "lake/"+orders, "--output", "json")
}

func TestGettingStartedWorks(t *testing.T) {
	followRecipe(t, "docs/getting-started.md", startShop(t))
	expectOutput(t, fmt.Sprint(recipeEvents), "query", "events", "--count")
	succeeds(t, "verify", "events")
}
