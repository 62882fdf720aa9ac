package ingest_test

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"go.uber.org/goleak"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// patience is only ever used up by a test that fails.
const patience = 30 * time.Second

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are processors. The command line still overrides it.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// site is a broker, and a directory for the table of its topic.
type site struct {
	*brokertest.Kafka
	t     *testing.T
	table string
}

func newSite(t *testing.T, partitions int32) *site {
	t.Helper()
	t.Parallel()
	return siteOf(t, brokertest.Start(t, partitions))
}

func siteOf(t *testing.T, kafka *brokertest.Kafka) *site {
	t.Helper()
	return &site{kafka, t, filepath.Join(t.TempDir(), "events")}
}

// quick returns the settings of one quick pipeline, changed by others. All are written as for --set.
func (s *site) quick(settings ...string) []string {
	return append([]string{"topics=events", "table=" + s.table, "group=replicas", "index.columns=seq", "staging.flush_interval=20ms"}, settings...)
}

func (s *site) sources(file string, settings ...string) config.Sources {
	sources := config.Sources{File: file}
	common := []string{"listen=127.0.0.1:0", "kafka.brokers=" + s.Address, "kafka.metadata_interval=200ms"}
	for _, setting := range append(common, settings...) {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	return sources
}

func (s *site) load(file string, settings ...string) config.Config {
	s.t.Helper()
	c, err := config.Load(s.sources(file, settings...))
	s.Must(err)
	return c
}

func (s *site) file(text string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "file")
	s.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) start(settings ...string) *replica {
	s.t.Helper()
	return s.embed(s.load("", s.quick(settings...)...))
}

// catchUp runs a replica until it has caught up, and returns how it ended.
func (s *site) catchUp(settings ...string) error {
	s.t.Helper()
	return s.start(append(settings, "until_caught_up=true")...).end()
}

func (s *site) state() *table.Snapshot { return tabletest.Open(s.t, s.table).Snapshot() }

func (s *site) letters() string { return filepath.Join(s.table, "_dead_letters") }

func (s *site) expect(rows ...string) {
	s.t.Helper()
	tabletest.Expect(s.t, s.table, rows)
}

// await waits for the table to have as many rows, and checks that they are these.
func (s *site) await(rows ...string) {
	s.t.Helper()
	s.eventually("the rows are in the table", func() bool {
		state := s.state()
		return state.Staged.Rows+state.Indexed.Rows >= int64(len(rows))
	})
	s.expect(rows...)
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("it never came about that " + what)
		}
	}
}

func (s *site) expectError(err error, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			s.t.Errorf("got the error %v, want %q in it", err, part)
		}
	}
}

// replica is a running daemon. Its log is shown if the test fails.
type replica struct {
	*ingest.Daemon
	site *site
	app  *fxtest.App

	mu  sync.Mutex
	log strings.Builder
}

func (s *site) embed(c config.Config) *replica {
	s.t.Helper()
	r := &replica{site: s}
	r.app = fxtest.New(s.t, fx.NopLogger, fx.Supply(c, slog.New(slog.NewTextHandler(r, nil))), ingest.Module, fx.Populate(&r.Daemon))
	r.app.RequireStart()
	s.t.Cleanup(func() {
		if r.app.RequireStop(); s.t.Failed() {
			s.t.Log(r.log.String())
		}
	})
	return r
}

func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *replica) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func (r *replica) awaitLog(text string) {
	r.site.t.Helper()
	r.site.eventually("the log says "+text, func() bool { return r.logged(text) })
}

// stop does what a signal does.
func (r *replica) stop() error {
	r.app.RequireStop()
	return r.Wait()
}

// end waits for the daemon to end by itself.
func (r *replica) end() error {
	r.site.t.Helper()
	impatient := time.AfterFunc(patience, func() { _ = r.app.Stop(context.Background()) })
	err := r.Wait()
	if !impatient.Stop() {
		r.site.t.Fatal("the daemon did not end by itself")
	}
	return err
}

func (r *replica) get(path string) (status int, body string) {
	r.site.t.Helper()
	request, err := http.NewRequestWithContext(r.site.t.Context(), http.MethodGet, "http://"+r.Addr()+path, nil)
	r.site.Must(err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	r.site.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.site.Must(err)
	return response.StatusCode, string(text)
}

// awaitReadiness waits for /readyz to give a status, and text in its body.
func (r *replica) awaitReadiness(status int, text string) {
	r.site.t.Helper()
	r.site.eventually("/readyz says "+text, func() bool {
		got, body := r.get("/readyz")
		return got == status && strings.Contains(body, text)
	})
}

// metric returns the first series of a name that has the given labels, or -1.
func (r *replica) metric(name string, labels ...string) float64 {
	r.site.t.Helper()
	_, body := r.get("/metrics")
	match := regexp.MustCompile(`(?m)^qbeast_ingest_` + name + `\{.*` + strings.Join(labels, ".*") + `.*\} (.+)$`).FindStringSubmatch(body)
	if match == nil {
		return -1
	}
	value, err := strconv.ParseFloat(match[1], 64)
	r.site.Must(err)
	return value
}

// awaitMetric waits for a series to reach want, and checks that it has not passed it.
func (r *replica) awaitMetric(want float64, name string, labels ...string) {
	r.site.t.Helper()
	var got float64
	r.site.eventually(name+" reaches its value", func() bool {
		got = r.metric(name, labels...)
		return got >= want
	})
	if got != want {
		r.site.t.Errorf("%s%s is %v, want %v", name, labels, got, want)
	}
}
