package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// sharedLog is written by a running command while a test reads it.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *sharedLog) await(t *testing.T, text string, times int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		l.mu.Lock()
		logged := l.text.String()
		l.mu.Unlock()
		if strings.Count(logged, text) >= times {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%q is not %d times in:\n%s", text, times, logged)
		}
	}
}

func TestRunReloadsOnAChangedFileAndOnSIGHUP(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 3)
	// Kubernetes changes a ConfigMap's file by swapping a link.
	file := filepath.Join(t.TempDir(), "ingest.yaml")
	publish := func(maxAge string) {
		s.Must(os.Symlink(tempFile(t, "data.yaml", fmt.Sprintf("pipelines: [{staging: {flush_interval: 10ms, max_age: %s}}]", maxAge)), file+".new"))
		s.Must(os.Rename(file+".new", file))
	}
	publish("1h")
	ctx, stop := context.WithCancel(t.Context())
	var log sharedLog
	var daemon sync.WaitGroup
	defer daemon.Wait()
	defer stop()
	daemon.Go(func() { execute(ctx, s.catchUp("--until-caught-up=false", "--config", file), io.Discard, &log) })
	log.await(t, "kind=stage", 1)

	publish("1ms")
	log.await(t, "kind=index", 1)
	s.Must(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	log.await(t, "reloaded the config", 2)
	tabletest.Expect(t, s.table, brokertest.Rows(0, 3))
}
