package ingest_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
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

func TestAReloadRefusesAPipelineThatLeavesRunningTopicsNoRoom(t *testing.T) {
	for _, topics := range []string{"topics: [a, b, c, d]", "topic_pattern: '[a-d]'"} {
		t.Run(topics, func(t *testing.T) {
			s := newSite(t, 1)
			for _, topic := range []string{"a", "b", "c", "d"} {
				s.Must(s.CreateTopic(topic, 1, nil))
			}
			mirror := fmt.Sprintf("memory_limit: 100MiB\npipelines:\n- {name: mirror, %s, table: '%s/{topic}', index: {columns: [seq]}}\n", topics, s.table)
			r := s.embed(s.load(s.file(mirror)))
			r.awaitReadiness(http.StatusOK, "ok")
			more := mirror + fmt.Sprintf("- {topics: [events], table: '%s2'}\n", s.table)
			s.expectError(r.Reload(s.sources(s.file(more))), `"mirror"`, "4 topics", "room for 3")
			s.expectError(r.Reload(s.sources(s.file(more), "stuck_after=7m")), `"mirror"`, "4 topics", "room for 3")
		})
	}
}

func TestARestartedPipelineDropsTheKeyIndexesOfFilesThatAreGone(t *testing.T) {
	s := newSite(t, 1)
	cache := t.TempDir()
	keyed := []string{"key.columns=seq", "key_cache.directory=" + cache}
	upsert := func(rows int) {
		s.Send(`{"seq":0}`, fmt.Sprintf(`{"seq":%d}`, rows-1))
		s.eventually("the rows are in the table", func() bool { return s.state().Totals().Rows == int64(rows) })
	}
	r := s.start(keyed...)
	for rows := 2; rows < 10; rows++ {
		upsert(rows)
	}
	s.Must(r.Reload(s.sources("", s.quick(append(keyed, "key.max_dead_percent=33", "staging.size=1")...)...)))
	s.eventually("all is indexed", func() bool { return s.state().Staged.Files == 0 })
	s.Must(r.Reload(s.sources("", s.quick(keyed...)...)))
	before, _ := filepath.Glob(filepath.Join(cache, "*"))
	upsert(10)
	after, _ := filepath.Glob(filepath.Join(cache, "*"))
	if len(before) == 0 || slices.ContainsFunc(after, func(name string) bool { return slices.Contains(before, name) }) {
		t.Errorf("the cache had %q, and has %q", before, after)
	}
}
