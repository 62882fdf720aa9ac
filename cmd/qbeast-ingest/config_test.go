package main

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
)

func TestConfigCheckReportsEveryMistake(t *testing.T) {
	file := tempFile(t, "ingest.yaml", "kafka: {brokers: localhost:9092}", "pipelines:", "  - topic: events", "    table: events", "    start: soon")
	_, stderr, code := cli(t, "config", "check", file)
	if code != 2 {
		t.Errorf("the exit code is %d", code)
	}
	expectWords(t, stderr, `ingest.yaml:3: there is no key "topic"; did you mean "topics"?`, `ingest.yaml:5: "soon" is not`)
}

func TestConfigCheckTriesTheServersOnRequest(t *testing.T) {
	s, registry := newStream(t, 1), registrytest.New(t)
	check := func(flags ...string) []string {
		return append([]string{"config", "check", "--brokers", s.Address, "--table", s.table, "--schema-registry", registry.URL()}, flags...)
	}
	expectWords(t, succeeds(t, check("--topic", "event")...), "The settings of 1 pipeline are good")
	succeeds(t, check("--topic", "events", "--columns-to-index", "seq", "--connect")...)

	registry.Close()
	_, stderr, _ := cli(t, check("--topic", "event", "--connect")...)
	expectWords(t, stderr, "registry", "needs columns to index", `"event": it does not exist`)
}

func TestConfigPrintShowsTheEffectiveSettings(t *testing.T) {
	t.Setenv("QBEAST_INGEST_SCHEMA_REGISTRY_TOKEN", "hush")
	file := tempFile(t, "ingest.yaml", "kafka: {brokers: a:1}", "pipelines: [{topics: events, table: events, staging: {size: 1MiB, max_age: 1m}}]")
	printed := succeeds(t, "config", "print", file, "--staging-size", "2MiB")
	if expectWords(t, printed, "size: 2MiB max_age: 1m0s flush_interval: 10s", "token: <hidden>"); strings.Contains(printed, "hush") {
		t.Error("a secret was printed")
	}
}

func TestAMistypedSettingIsNotRepeated(t *testing.T) {
	_, stderr, code := cli(t, "config", "print", "--set", "kafka.sasl.password:hunter2")
	if expectWords(t, stderr, "KEY=VALUE"); code != 2 || strings.Contains(stderr, "hunter2") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
}
