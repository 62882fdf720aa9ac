// Package testcontainers tests the built binary from outside, against real
// servers and readers. It imports nothing of the product.
package testcontainers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	servers = flag.String("servers", "auto", "where Kafka and MinIO run: docker, local, or auto for Docker if it answers")
	strict  = flag.Bool("strict", false, "fail a test that lacks a program, in place of skipping it")
	seed    = flag.Uint64("seed", 0, "seed of the faults' order and timing; 0 picks one")
)

// patience bounds every wait. It is generous, since only a failing test uses it up.
const patience = 2 * time.Minute

// binary is the path of qbeast-ingest, built from the parent folder.
var binary string

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) error {
	ctx := context.Background()
	switch *servers {
	case "docker", "local":
	case "auto":
		if *servers = "local"; exec.CommandContext(ctx, "docker", "info").Run() == nil {
			*servers = "docker"
		}
	default:
		return errors.New("-servers must be docker, local or auto")
	}
	dir, err := os.MkdirTemp("", "qbeast-ingest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "qbeast-ingest")
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", binary, "./cmd/qbeast-ingest")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the binary: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

// need ends a test if a program is not installed.
func need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		giveUpOn(tb, err)
	}
}

// giveUpOn ends a test if err says that something which it needs is missing.
func giveUpOn(tb testing.TB, err error) {
	tb.Helper()
	if err == nil {
		return
	}
	end := tb.Skipf
	if *strict {
		end = tb.Fatalf
	}
	end("%v; see README.md", err)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	check(tb, err)
	return data
}

// writeFile returns the file's path.
func writeFile(tb testing.TB, dir, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	check(tb, os.WriteFile(path, data, 0o600))
	return path
}

// eventually repeats attempt until it succeeds.
func eventually(tb testing.TB, attempt func() error) {
	tb.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// command returns a program that sees env, and none of the caller's own cloud, cluster or daemon settings.
func command(tb testing.TB, env []string, program string, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), program, args...)
	for _, variable := range os.Environ() {
		switch prefix, _, _ := strings.Cut(variable, "_"); prefix {
		case "AWS", "AZURE", "GOOGLE", "HELM", "MINIO", "QBEAST", "STORAGE":
		default:
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// try runs cmd and returns its standard output. An error holds all that it printed.
func try(cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer time.AfterFunc(2*patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.Bytes(), nil
}

// output is [try] for a command that must succeed.
func output(tb testing.TB, cmd *exec.Cmd) []byte {
	tb.Helper()
	stdout, err := try(cmd)
	check(tb, err)
	return stdout
}

// dice are a test's source of chance.
type dice struct{ *rand.Rand }

func newDice(tb testing.TB) dice {
	tb.Helper()
	chosen := cmp.Or(*seed, rand.Uint64())
	tb.Logf("-seed %d", chosen)
	return dice{rand.New(rand.NewPCG(chosen, 0))}
}

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }
