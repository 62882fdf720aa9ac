package testcontainers

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var eventsFile = flag.String("events", "", "file of the JSON events that BenchmarkEachCloud ingests")

// BenchmarkEachCloud runs the benchmark of the manual on each emulator, in turn without and with a delay on each call.
func BenchmarkEachCloud(b *testing.B) {
	const delay = 30 * time.Millisecond
	if *eventsFile == "" {
		b.Skip("give -events FILE")
	}
	kafka, rows := filledBroker(b)
	for name, start := range emulators {
		b.Run(name, func(b *testing.B) {
			var near, far []float64
			var peak int64
			for b.Loop() {
				first, second := ingestOnce(b, start, kafka, rows, 0), ingestOnce(b, start, kafka, rows, delay)
				near, far, peak = append(near, first.seconds), append(far, second.seconds), max(peak, first.peak, second.peak)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(near), "s")
			b.ReportMetric(median(far), "delayed-s")
			b.ReportMetric(median(far)/median(near), "times")
			b.ReportMetric(float64(peak>>20), "peak-MiB")
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// filledBroker has a process of its own, since a child's peak of memory starts at that of its parent.
func filledBroker(tb testing.TB) (kafka server, rows int) {
	tb.Helper()
	kafka.address = freeAddress(tb)
	broker := start(tb, command(tb, nil, binary, "broker", "--listen", kafka.address))
	eventually(tb, func() error {
		if broker.mustRun(); !strings.Contains(broker.log(), kafka.address) {
			return fmt.Errorf("the broker is not at %s", kafka.address)
		}
		return nil
	})
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.address), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("events"),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.DisableClientMetrics())
	check(tb, err)
	defer producer.Close()
	file, err := os.Open(*eventsFile)
	check(tb, err)
	defer file.Close()
	lines := bufio.NewScanner(file)
	for ; lines.Scan(); rows++ {
		producer.Produce(tb.Context(), kgo.SliceRecord(slices.Clone(lines.Bytes())), nil) // Each run counts its rows.
	}
	check(tb, lines.Err())
	check(tb, producer.Flush(tb.Context()))
	return kafka, rows
}

type cost struct {
	seconds float64
	// peak is the resident memory, in bytes.
	peak int64
}

func ingestOnce(tb testing.TB, start func(testing.TB) cloud, kafka server, rows int, delay time.Duration) cost {
	tb.Helper()
	l := newLakeOn(tb, start(tb), kafka)
	defer l.cloud.stop()
	p := l.slowDown(delay)
	cmd := l.run("events", "--until-caught-up", "--memory-limit", "1GiB",
		"--columns-to-index", "user_id,price,event_time", "--cube-size", "50000", "--staging-size", "16MiB")
	began := time.Now()
	output(tb, cmd)
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	c := cost{time.Since(began).Seconds(), usage.Maxrss}
	if runtime.GOOS == "linux" {
		c.peak <<= 10
	}
	tb.Logf("%s on each of %d calls: %.2f s, %d MiB", delay, len(p.takeCalls()), c.seconds, c.peak>>20)
	l.awaitRows("events", rows)
	return c
}
