package bench

import (
	"bufio"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

// rig is the binary, and a broker for it.
type rig struct {
	t        *testing.T
	binary   string
	kafka    *brokertest.Kafka
	producer *kgo.Client
}

func newRig(t *testing.T) *rig {
	t.Helper()
	if *events == "" {
		t.Skip("this is a benchmark, which needs -events")
	}
	r := &rig{t: t, binary: filepath.Join(t.TempDir(), "qbeast-ingest"), kafka: brokertest.Start(t, broker.Partitions)}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", r.binary, "../cmd/qbeast-ingest").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var err error
	r.producer, err = kgo.NewClient(kgo.SeedBrokers(r.kafka.Address), kgo.AllowAutoTopicCreation(),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	check(t, err)
	t.Cleanup(r.producer.Close)
	return r
}

// run returns the daemon with the benchmark's settings, and the directory of its new table.
func (r *rig) run(topic string, flags ...string) (_ *exec.Cmd, table string) {
	table = r.t.TempDir()
	cmd := exec.CommandContext(r.t.Context(), r.binary, append([]string{
		"run", "--brokers", r.kafka.Address, "--topic", topic, "--table", table, "--listen", "127.0.0.1:0", "--set", "log.level=warn",
		"--columns-to-index", "user_id,price,event_time", "--cube-size", "50000", "--staging-size", "16MiB", "--set", "on_error=stop",
	}, flags...)...)
	cmd.Stderr = os.Stderr
	return cmd, table
}

func (r *rig) produce(topic string, values [][]byte) (last *kgo.Record) {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Value: value}
	}
	check(r.t, r.producer.ProduceSync(r.t.Context(), records...).FirstErr())
	return records[len(records)-1]
}

// readEvents yields the lines of -events, so many at a time.
func readEvents(t *testing.T, size int) iter.Seq[[][]byte] {
	t.Helper()
	return func(yield func([][]byte) bool) {
		input, err := os.Open(*events)
		check(t, err)
		defer input.Close()
		for lines := bufio.NewScanner(input); ; {
			var chunk [][]byte
			for len(chunk) < size && lines.Scan() {
				chunk = append(chunk, slices.Clone(lines.Bytes()))
			}
			if check(t, lines.Err()); chunk == nil || !yield(chunk) {
				return
			}
		}
	}
}
