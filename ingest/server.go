package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

type server struct {
	address string
	http    *http.Server
	done    chan struct{}
}

func serve(ctx context.Context, address string, routes http.Handler) (*server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s := &server{listener.Addr().String(), &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}, make(chan struct{})}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // It retries what can be retried, and ends when it is closed.
	}()
	return s, nil
}

func (d *Daemon) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", d.statusPage)
	mux.Handle("GET /metrics", promhttp.HandlerFor(d.registry, promhttp.HandlerOpts{}))
	// No outage is mended by a restart, so health is only that the process answers.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { readiness(w, d.Status()) })
	if d.config.Profiling { // Not pprof.Cmdline, since a command line may hold a secret.
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func readiness(w http.ResponseWriter, pipelines []Status) {
	var problems []string
	for _, p := range pipelines {
		if p.Stopped {
			problems = append(problems, fmt.Sprintf("%s: stopped: %s", p.Pipeline, withoutRecord(p.Problem)))
		} else if p.Problem != nil {
			problems = append(problems, fmt.Sprintf("%s: %s", p.Pipeline, withoutRecord(p.Problem)))
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// withoutRecord is the text of err, or "", for those who may not read the records. The log has all of it.
func withoutRecord(err error) string {
	if refusal, ok := errors.AsType[*decode.Error](err); ok {
		return strings.ReplaceAll(err.Error(), refusal.Error(), refusal.Kind())
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func (s *server) close() error {
	err := s.http.Close()
	<-s.done
	return err
}
