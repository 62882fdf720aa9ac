package config_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

func TestChangedKeys(t *testing.T) {
	load := func(settings string) config.Config {
		var sources config.Sources
		for setting := range strings.FieldsSeq("kafka.brokers=b:1 topics=t table=/t s3.session_token=a " + settings) {
			key, value, _ := strings.Cut(setting, "=")
			sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
		}
		c, err := config.Load(sources)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	old := load("")
	for settings, want := range map[string]string{
		"": "", "paused=false format=json staging.flush_interval=10s": "",
		"s3.session_token=b paused=true":               "s3.session_token paused",
		"staging.flush_interval=1s types.price=double": "types staging.flush_interval",
		"hooks.audit.command=true":                     "hooks",
		"on_error=dead_letter":                         "on_error", // The default, which now overrides the table's.
		"on_error=stop":                                "on_error",
	} {
		c := load(settings)
		if got := slices.Concat(c.ChangedKeys(old), c.Pipelines[0].ChangedKeys(old.Pipelines[0])); strings.Join(got, " ") != want {
			t.Errorf("%q changes %q, want %q", settings, got, want)
		}
	}
}
