package ingest_test

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/ingest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/resume"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// fleet is a daemon whose pipelines each have a topic, a group and a table of their own name.
type fleet struct {
	*replica
	// settings has more of each pipeline's, as YAML.
	settings map[string]string
	sent     map[string]int
	producer *kgo.Client
}

func (f *fleet) add(name, settings string) {
	f.site.Must(f.site.CreateTopic(name, 1, nil))
	f.settings[name] = settings
}

func (f *fleet) table(name string) string { return filepath.Join(f.site.table, name) }

func (f *fleet) file() string {
	text := "pipelines:\n"
	for _, name := range slices.Sorted(maps.Keys(f.settings)) {
		text += fmt.Sprintf("  - {topics: %s, group: %[1]s, table: %q, index.columns: seq, staging.flush_interval: 20ms, %s}\n", name, f.table(name), f.settings[name])
	}
	return f.site.file(text)
}

// feed sends each pipeline a record, and waits until all but one have committed it.
func (f *fleet) feed(but string) {
	f.site.t.Helper()
	var records []*kgo.Record
	for name := range f.settings {
		records = append(records, f.site.Numbered(name, f.sent[name], f.sent[name]+1)...)
		f.sent[name]++
	}
	f.site.Must(f.producer.ProduceSync(f.site.t.Context(), records...).FirstErr())
	f.site.eventually("each pipeline has committed", func() bool {
		return !slices.ContainsFunc(f.Status(), func(s ingest.Status) bool { return s.Pipeline != but && s.StagedRows < int64(f.sent[s.Pipeline]) })
	})
}

// watchGroups returns a function that takes the names of the groups which have been joined or left since its last call.
func (s *site) watchGroups() func() []string {
	var mu sync.Mutex
	groups := map[string]bool{}
	s.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		switch r := request.(type) {
		case *kmsg.JoinGroupRequest:
			groups[r.Group] = true
		case *kmsg.LeaveGroupRequest:
			groups[r.Group] = true
		}
		return nil, nil, false
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		defer clear(groups)
		return slices.Sorted(maps.Keys(groups))
	}
}

func TestPipelinesComeAndGoWhileFiftyRun(t *testing.T) {
	s := newSite(t, 1)
	const slow = "kafka.metadata_interval=2s"
	f := &fleet{replica: &replica{site: s}, settings: map[string]string{}, sent: map[string]int{}, producer: s.Client()}
	for i := range 50 {
		f.add(fmt.Sprint("p", i), "on_error: stop")
	}
	rebalanced := s.watchGroups()
	f.replica = s.embed(s.load(f.file(), slow))
	f.feed("")
	if joined := rebalanced(); len(joined) != 50 {
		t.Fatalf("only %v were seen to join", joined)
	}
	// The others must commit before and after each step, and their groups hear nothing of it.
	reload := func(name, logged string) {
		t.Helper()
		s.Must(f.Reload(s.sources(f.file(), slow)))
		f.awaitLog(logged)
		f.feed("")
		if got := rebalanced(); !slices.Equal(got, []string{name}) {
			t.Errorf("a change to %s rebalanced %v", name, got)
		}
	}

	f.add("new", "")
	reload("new", `msg="adding a pipeline" pipeline=new`)

	f.settings["p1"] = "on_error: stop, vacuum: never, limits.columns: 20"
	reload("p1", "pipeline=p1 keys=limits.columns,vacuum")
	f.awaitMetric(3, "rows_total", `"p1"`) // Its counters go on.

	s.Produce(&kgo.Record{Topic: "p2", Value: []byte(`{"seq":"bad"}`)})
	f.awaitReadiness(http.StatusServiceUnavailable, "p2: stopped")
	f.feed("p2")
	f.settings["p2"] = "on_error: dead_letter"
	reload("p2", "pipeline=p2 keys=on_error")
	f.awaitReadiness(http.StatusOK, "ok")

	delete(f.settings, "p3")
	reload("p3", `its table stays" pipeline=p3`)
	if f.metric("rows_total", `"p3"`) != -1 || len(f.Status()) != 50 {
		t.Error("the pipeline that was removed is still shown")
	}

	s.Must(f.stop())
	for name, sent := range f.sent {
		tabletest.Expect(t, f.table(name), numbered(0, sent))
	}
}

func TestABusyPipelineHasTheMemoryOfIdleOnes(t *testing.T) {
	s := newSite(t, 1)
	f := &fleet{replica: &replica{site: s}, settings: map[string]string{}}
	for i := range 8 {
		f.add(fmt.Sprint("p", i), "")
	}
	var records []*kgo.Record
	for seq := range 600 { // These take 60 MB, and an even share is 4 MiB for a batch.
		records = append(records, &kgo.Record{Topic: "p0", Value: fmt.Appendf(nil, `{"seq":%d,"padding":"%s"}`, seq, strings.Repeat("x", 100_000))})
	}
	s.Produce(records...)
	r := s.embed(s.load(f.file(), "memory_limit=128MiB", "pipelines.p0.staging.flush_interval=1h"))
	s.eventually("half of the rows are committed", func() bool { return r.Status()[0].IndexedRows >= 300 })
	s.Must(r.stop())
	if commits := tabletest.Open(t, f.table("p0")).Snapshot().Version + 1; commits > 5 {
		t.Errorf("it took %d commits", commits)
	}
}

func TestAPausedPipelineCommitsWhatItHoldsAndWaits(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 5)
	polled := s.watchFetches(5)
	r := s.start("staging.flush_interval=1h")
	s.eventually("the records are polled", polled)

	s.Must(r.Reload(s.sources("", s.quick("paused=true")...)))
	s.expect(numbered(0, 5)...)
	s.Fill(5, 20)
	r.awaitMetric(1, "pipeline_paused")
	r.awaitReadiness(http.StatusOK, "ok")
	if _, page := r.get("/"); !strings.Contains(page, ">paused<") || strings.Contains(page, "Lag") || !r.Status()[0].Paused {
		t.Errorf("the page says:\n%s", page)
	}
	s.Must(s.catchUp("paused=true"))
	s.expect(numbered(0, 5)...)

	s.Must(r.Reload(s.sources("", s.quick()...)))
	s.await(numbered(0, 20)...)
	r.awaitMetric(0, "pipeline_paused")
}

func TestAReloadThatCannotBeAppliedChangesNothing(t *testing.T) {
	s := newSite(t, 1)
	r := s.start()
	s.expectError(r.Reload(s.sources("", s.quick("name=other", "schema="+s.file("no schema"))...)), "schema")
	r.awaitMetric(1, "config_reload_failed", `"events"`)
	s.Fill(0, 10)
	s.await(numbered(0, 10)...)
}

func TestAPipelineThatCannotStartTriesAgain(t *testing.T) {
	s := newSite(t, 1)
	r := s.start()
	s.Must(r.Reload(s.sources("", s.quick("topics=later")...)))
	r.awaitReadiness(http.StatusServiceUnavailable, `stopped: cannot consume topic "later"`)
	s.Must(s.CreateTopic("later", 1, nil))
	s.Produce(s.Numbered("later", 0, 10)...)
	s.await(numbered(0, 10)...)
	r.awaitReadiness(http.StatusOK, "ok")
	s.Must(r.stop())
}

func TestAStoppedPipelineGoesOnWhenItsTableChanges(t *testing.T) {
	t.Parallel()
	const misfit, another = `{"seq":100,"extra":1}`, `{"seq":101,"extra":2}`
	widened := []string{misfit, another}
	for _, row := range numbered(0, 10) {
		widened = append(widened, strings.Replace(row, "}", `,"extra":null}`, 1))
	}
	skip := func(s *site, main *table.Table) {
		ctx, c := s.t.Context(), s.load("", s.quick()...)
		account := wiring.Health(c, main.Logger())
		brokers, err := wiring.Kafka(c, account)
		s.Must(err)
		defer brokers.Close()
		topics, err := brokers.Describe(ctx, kafka.Subscription{Topics: c.Pipelines[0].Topics})
		s.Must(err)
		letters, err := wiring.DeadLetters(ctx, c, c.Pipelines[0], main, wiring.Stores(c, account, 0))
		s.Must(err)
		job, err := resume.New(ctx, main, "qbeast-ingest", brokers, topics)
		s.Must(err)
		reset, err := job.PlanReset(ctx, kafka.Point{Latest: true}, letters)
		s.Must(err)
		_, err = reset.Commit(ctx)
		s.Must(err)
	}
	for name, c := range map[string]struct {
		before int
		mend   func(*site, *table.Table)
		want   []string
	}{
		"offsets":                 {5, skip, numbered(0, 10)},
		"offsets, before a table": {0, skip, numbered(0, 10)},
		"schema": {5, func(s *site, main *table.Table) {
			_, err := main.Commit(s.t.Context(), change.Append{Rows: rowtest.Batch(s.t, rowtest.Schema(s.t, "seq:long,extra:long"), another)})
			s.Must(err)
		}, widened},
		// The pipeline's own on_error must not come back.
		"rules": {5, func(s *site, main *table.Table) {
			stored := main.Snapshot().Property(table.RulesProperty)
			_, err := main.Commit(s.t.Context(), change.SetRules{From: stored, To: strings.Replace(stored, `"stop"`, `"dead_letter"`, 1)})
			s.Must(err)
		}, numbered(0, 10)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1)
			r := s.start("on_error=stop", "unknown_fields=reject", "schema="+s.file(`{"type":"struct","fields":[{"name":"seq","type":"long","nullable":true}]}`))
			s.Fill(0, c.before)
			s.Send(misfit)
			r.awaitReadiness(http.StatusServiceUnavailable, "stopped")
			c.mend(s, tabletest.Open(t, s.table))
			part, _, _ := strings.Cut(name, ",")
			r.awaitLog(`since the table has changed" pipeline=events in=` + part)
			s.Fill(c.before, 10)
			s.await(c.want...)
			r.awaitReadiness(http.StatusOK, "ok")
		})
	}
}
