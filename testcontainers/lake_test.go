package testcontainers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const bucket, region = "lake", "us-east-1"

// lake is a broker and a bucket. A topic goes into the table of the same name.
type lake struct {
	tb       testing.TB
	kafka    server
	cloud    cloud
	producer *kgo.Client
	// env leads a program to the bucket. It includes wall, which keeps the program from any other host.
	env, wall []string
}

func newLake(tb testing.TB) *lake {
	tb.Helper()
	return newLakeOn(tb, startS3(tb), startKafka(tb))
}

func newLakeOn(tb testing.TB, c cloud, kafka server) *lake {
	tb.Helper()
	l := &lake{tb: tb, cloud: c, kafka: kafka, wall: startWall(tb)}
	l.reachThrough(c.address)
	var err error
	l.producer, err = kgo.NewClient(kgo.SeedBrokers(l.kafka.address), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.DisableClientMetrics())
	check(tb, err)
	tb.Cleanup(l.producer.Close)
	return l
}

func (l *lake) reachThrough(address string) { l.env = slices.Concat(l.wall, l.cloud.envAt(address)) }

// location is that of a table on S3, where most tests have theirs.
func location(table string) string { return "s3://" + bucket + "/" + table }

func (l *lake) location(table string) string { return l.cloud.root + "/" + table }

func (l *lake) createTopic(topic string, partitions int32) {
	l.tb.Helper()
	_, err := kadm.NewClient(l.producer).CreateTopic(l.tb.Context(), partitions, 1, nil, topic)
	check(l.tb, err)
}

func (l *lake) produce(topic string, values ...[]byte) error {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Value: value}
	}
	return l.producer.ProduceSync(l.tb.Context(), records...).FirstErr()
}

// cli returns a command line of the product.
func (l *lake) cli(args ...string) *exec.Cmd { return command(l.tb, l.env, binary, args...) }

// run returns the command line of a daemon for a topic.
func (l *lake) run(topic string, flags ...string) *exec.Cmd {
	return l.cli(append([]string{
		"run", "--brokers", l.kafka.address, "--topic", topic, "--table", l.location(topic),
		"--listen", "127.0.0.1:0", "--set", "log.format=json",
	}, flags...)...)
}

// catchUp ingests all that a topic holds.
func (l *lake) catchUp(topic string, flags ...string) {
	l.tb.Helper()
	output(l.tb, l.run(topic, append(flags, "--until-caught-up")...))
}

type inspection struct {
	Staged, Indexed struct{ Rows int }
}

func (l *lake) inspect(table string) (report inspection, err error) {
	text, err := try(l.cli("inspect", l.location(table), "--json"))
	if err != nil {
		return report, err
	}
	return report, json.Unmarshal(text, &report)
}

// awaitRows returns once a table has at least that many rows.
func (l *lake) awaitRows(table string, rows int) {
	l.tb.Helper()
	eventually(l.tb, func() error {
		report, err := l.inspect(table)
		if got := report.Staged.Rows + report.Indexed.Rows; err == nil && got < rows {
			return fmt.Errorf("the table has %d of %d rows", got, rows)
		}
		return err
	})
}

func (l *lake) verify(table string) {
	l.tb.Helper()
	output(l.tb, l.cli("verify", l.location(table)))
}

// download copies a table's objects to a directory.
func (l *lake) download(table, dir string) {
	l.tb.Helper()
	for _, key := range l.cloud.keys(table + "/") {
		folder, name := filepath.Split(filepath.Join(dir, strings.TrimPrefix(key, table)))
		check(l.tb, os.MkdirAll(folder, 0o777))
		writeFile(l.tb, folder, name, l.cloud.fetch(key))
	}
}

func needDeltaRS(tb testing.TB) {
	tb.Helper()
	_, err := try(command(tb, nil, "python3", "-c", "import deltalake"))
	giveUpOn(tb, err)
}

// read returns a table's schema and rows as delta-rs sees them.
func read[Row any](l *lake, table string) (schema string, rows []Row) {
	l.tb.Helper()
	schemas, tables := readEach[Row](l, table)
	return schemas[0], tables[0]
}

// readEach is [read] for many tables, and starts Python only once.
func readEach[Row any](l *lake, tables ...string) (schemas []string, rows [][]Row) {
	l.tb.Helper()
	args := []string{"testdata/read.py"}
	for _, table := range tables {
		at := strings.Replace(l.location(table), "az://", "abfss://", 1) // Under az://, delta-rs 1.5 looks for data files in the wrong folder.
		if strings.HasPrefix(at, "gs://") {                              // delta-rs lists with Google's XML API, so it gets a copy.
			at = l.tb.TempDir()
			l.download(table, at)
		}
		args = append(args, at)
	}
	text := bytes.TrimSpace(output(l.tb, command(l.tb, l.env, "python3", args...)))
	for table := range bytes.SplitSeq(text, []byte("\n\n")) {
		lines := bytes.Split(table, []byte("\n"))
		parsed := make([]Row, len(lines)-1)
		for i, line := range lines[1:] {
			check(l.tb, json.Unmarshal(line, &parsed[i]))
		}
		schemas, rows = append(schemas, string(lines[0])), append(rows, parsed)
	}
	return schemas, rows
}
