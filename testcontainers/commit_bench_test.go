package testcontainers

import (
	"flag"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"
)

var duration = flag.Duration("duration", 5*time.Minute, "how long BenchmarkSixteenWriters produces")

// BenchmarkSixteenWriters has 16 replicas commit to one table on MinIO, each every 3 s.
// A commit's time is the one that its replica logs: from writing its files to winning a version.
func BenchmarkSixteenWriters(b *testing.B) {
	const writers, interval = 16, 3 * time.Second
	needDeltaRS(b)
	l := newLake(b)
	l.createTopic("events", writers)
	var replicas []*daemon
	for range writers {
		replicas = append(replicas, startDaemon(b, l.run("events",
			"--schema", "testdata/events.schema.json", "--columns-to-index", "user_id,price,event_time",
			"--staging-size", "4MiB", "--flush-interval", interval.String())))
	}
	for _, replica := range replicas {
		replica.awaitEntry("the assignment changed")
	}

	stopStream := stream{tick: 50 * time.Millisecond, events: 5 * writers}.start(l)
	time.Sleep(*duration)
	sent, _ := stopStream()
	l.awaitRows("events", sent)

	var times []time.Duration
	for _, replica := range replicas {
		check(b, replica.stop(syscall.SIGTERM))
		commits := replica.entries("committed")
		if due := int(*duration / interval); len(commits) < max(due/2, 1) {
			b.Errorf("a replica made %d of the %d commits that were due", len(commits), due)
		}
		for _, commit := range commits {
			times = append(times, commit.Took)
		}
	}
	l.expectEvents(sent)
	if b.Failed() {
		return
	}

	slices.Sort(times)
	quantile := func(q float64) float64 { return times[int(math.Ceil(q*float64(len(times))))-1].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(times)), "commits")
	b.ReportMetric(quantile(0.5), "p50-s")
	b.ReportMetric(quantile(0.99), "p99-s")
	b.ReportMetric(quantile(1), "max-s")
}
