package ingest_test

import (
	"strings"
	"testing"
)

func TestReloadAppliesStagingSettingsAndKeepsThemPastAMistake(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	polled := s.watchFetches(10)
	r := s.start("staging.flush_interval=1h")
	s.eventually("the records are polled", polled)

	s.Must(r.Reload(s.sources("", s.quick()...)))
	s.await(numbered(0, 10)...)
	s.Must(r.Reload(s.sources("", s.quick("staging.size=100")...)))
	r.awaitMetric(1, "commits_total", "index")
	r.awaitMetric(100, "staging_size_bytes")
	if r.logged("after a restart") {
		t.Error("a change of staging settings was said to need a restart")
	}

	s.expectError(r.Reload(s.sources("", s.quick("staging.size=1MiB", "staging.max_age=soon")...)), "soon")
	r.awaitLog("the old settings stay")
	r.awaitMetric(1, "config_reload_failed")
	if page := r.awaitPage("", "The config was not reloaded"); strings.Contains(page, "soon") {
		t.Errorf("the page quotes the config: %s", page)
	}
	r.awaitMetric(100, "staging_size_bytes")

	s.Must(r.Reload(s.sources("", s.quick("memory_limit=100MiB")...)))
	r.awaitLog(`after a restart" keys=memory_limit`)
	r.awaitMetric(0, "config_reload_failed")
	if _, page := r.get("/"); strings.Contains(page, "not reloaded") {
		t.Errorf("the page still shows the mistake: %s", page)
	}
}
