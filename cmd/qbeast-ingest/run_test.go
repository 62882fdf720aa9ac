package main

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// stream is a broker, and a directory for the table of its topic.
type stream struct {
	*brokertest.Kafka
	table string
}

func newStream(t *testing.T, partitions int32) stream {
	t.Helper()
	t.Parallel()
	return stream{brokertest.Start(t, partitions), filepath.Join(t.TempDir(), "events")}
}

// catchUp returns the command line that ingests what the topic holds.
func (s stream) catchUp(flags ...string) []string {
	return append([]string{
		"run", "--brokers", s.Address, "--topic", brokertest.Topic, "--table", s.table, "--columns-to-index", "seq", "--listen", "127.0.0.1:0", "--until-caught-up",
	}, flags...)
}

// expectWords checks that output holds each phrase, however its columns are padded.
func expectWords(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, output)
		}
	}
}

func TestRunNamesWhatIsWrongInOneLine(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 3)
	for _, c := range []struct {
		flags, want string
		code        int
	}{
		{"--flush 1s", "unknown flag: --flush", 2},
		{"--staging-size big", `--staging-size: "big" is not a size`, 2},
		{"--set staging.sise=1", `did you mean "staging.size"`, 2},
		{"--set staging.size", "write KEY=VALUE", 2},
		{"--config missing.yaml", "missing.yaml", 2},
		{"--schema " + tempFile(t, "schema.json", "{"), "schema.json", 2},
		{"--set=index.columns=", "a new table needs columns to index", 2},
		{"--columns-to-index sequence", `there is no column "sequence"`, 2},
		{"--table hdfs://lake/events", "hdfs://", 2},
		{"--topic event", `"event": it does not exist; did you mean "events"?`, 1},
		{"--listen " + s.Address, "choose another address with --listen", 1},
	} {
		_, stderr, code := cli(t, s.catchUp(append(strings.Fields(c.flags), "--set", "log.level=error")...)...)
		if code != c.code || !strings.Contains(stderr, c.want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s exited with %d and %q, want %d and %q", c.flags, code, stderr, c.code, c.want)
		}
	}
	succeeds(t, s.catchUp()...)
	tabletest.Expect(t, s.table, brokertest.Rows(0, 3))
}

func TestRunEndsWellOnASignal(t *testing.T) {
	s := newStream(t, 1)
	s.Fill(0, 3)
	ctx, signal := context.WithTimeout(t.Context(), time.Minute)
	defer signal()
	code := make(chan int)
	go func() {
		code <- execute(ctx, s.catchUp("--until-caught-up=false", "--flush-interval", "10ms"), io.Discard, io.Discard)
	}()
	for ctx.Err() == nil && len(tabletest.Rows(t, s.table)) < 3 {
		time.Sleep(10 * time.Millisecond)
	}
	if signal(); <-code != 0 {
		t.Error("the exit code is not 0")
	}
	tabletest.Expect(t, s.table, brokertest.Rows(0, 3))
}

func TestBrokerPrintsAnAddressThatTakesRecords(t *testing.T) {
	t.Parallel()
	ctx, signal := context.WithCancel(t.Context())
	defer signal()
	output, stdout := io.Pipe()
	code := make(chan int)
	go func() {
		code <- execute(ctx, []string{"broker", "--listen", "127.0.0.1:0"}, stdout, stdout)
	}()
	line := make([]byte, 256)
	n, _ := output.Read(line)
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.TrimSpace(string(line[:n]))), kgo.AllowAutoTopicCreation(), kgo.RecordDeliveryTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "new"}).FirstErr(); err != nil {
		t.Error(err)
	}
	if signal(); <-code != 0 {
		t.Error("the exit code is not 0")
	}
}

func TestTheDemoIndexesEachEventOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expectWords(t, succeeds(t, "demo", "--dir", dir, "--rows", "10"), "10 rows are in", filepath.Join(dir, "events"))
	tabletest.Expect(t, filepath.Join(dir, "events"), brokertest.Rows(0, 10), "seq")
	fails(t, 2, "is not empty", "demo", "--dir", dir)
}
