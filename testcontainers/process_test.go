package testcontainers

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// shownLines is how much of a process's log explains a failure.
const shownLines = 15

// process is a program that runs beside a test, and at most as long.
type process struct {
	tb      testing.TB
	cmd     *exec.Cmd
	logFile string
	// err is set before exited is closed.
	exited chan struct{}
	err    error
	// stopped means that the test ended it, so its log would only be noise.
	stopped bool
}

func start(tb testing.TB, cmd *exec.Cmd) *process {
	tb.Helper()
	name := filepath.Base(cmd.Path)
	log, err := os.CreateTemp(tb.ArtifactDir(), name+time.Now().Format("-150405.000-*.log"))
	check(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	check(tb, cmd.Start())
	p := &process{tb: tb, cmd: cmd, logFile: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	tb.Cleanup(func() {
		<-p.exited // The end of the test's context has killed it.
		if tb.Failed() && !p.stopped {
			tb.Log(p.tail())
		}
	})
	return p
}

func (p *process) log() string { return string(readFile(p.tb, p.logFile)) }

func (p *process) tail() string {
	lines := slices.Collect(strings.Lines(p.log()))
	return filepath.Base(p.logFile) + " ends:\n" + strings.Join(lines[max(len(lines)-shownLines, 0):], "")
}

// mustRun fails the test if the process has ended by itself.
func (p *process) mustRun() {
	p.tb.Helper()
	select {
	case <-p.exited:
		p.tb.Fatalf("the process of %s has ended: %v", filepath.Base(p.logFile), p.err)
	default:
	}
}

func (p *process) signal(s syscall.Signal) {
	p.tb.Helper()
	p.mustRun()
	check(p.tb, p.cmd.Process.Signal(s))
}

// stop sends a signal, and returns how the process ended.
func (p *process) stop(s syscall.Signal) error {
	p.tb.Helper()
	p.signal(s)
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.tb.Fatalf("the process of %s outlived signal %d by %s", filepath.Base(p.logFile), s, patience)
	}
	if p.stopped = true; p.err != nil {
		return fmt.Errorf("after signal %d: %w; %s", s, p.err, p.tail())
	}
	return nil
}

func (p *process) kill() {
	p.tb.Helper()
	_ = p.stop(syscall.SIGKILL) // The error says only that it was killed.
}

// await returns once a URL that the process serves answers with success.
func (p *process) await(url string) {
	p.tb.Helper()
	eventually(p.tb, func() error {
		p.mustRun()
		_, err := get(p.tb, url)
		return err
	})
}

func get(tb testing.TB, url string) ([]byte, error) {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil)
	check(tb, err)
	return send(&http.Client{Timeout: patience}, request)
}

func send(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return body, err
}

// freeAddress returns a loopback address for a server. Its port is below those
// of outgoing connections, so that none of them takes it during a restart.
func freeAddress(tb testing.TB) (address string) {
	tb.Helper()
	eventually(tb, func() error {
		address = fmt.Sprint("127.0.0.1:", 20000+rand.N(10000))
		listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return address
}
