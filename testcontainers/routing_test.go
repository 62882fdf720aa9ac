package testcontainers

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

// Ten shards get rows at a time, and that window moves on by five with each thousand events.
// So tables keep appearing and falling idle, and the first ones get rows again after a lap.
const (
	shards       = 50
	eventsPerLap = 10_000
	shardOfSeq   = "(seq DIV 1000 * 5 + seq % 10) % 50"
)

func shardOf(seq int) int { return (seq/1000*5 + seq%10) % shards }

func TestRoutingChaos(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	const route, tick, eventsPerTick = "events_{shard}", 50 * time.Millisecond, 50
	f := &fleet{lake: newLake(t), dice: newDice(t), flags: []string{
		"--table", location(route), "--set", "shape.columns.shard=" + shardOfSeq, "--set", "types.seq=long",
		// Under the classic protocol, kfake stalls the group for a minute if a member dies while it joins.
		"--set", "kafka.group_protocol=consumer",
	}}
	f.createTopic("events", 6)
	for i := range f.replicas {
		f.launch(i)
	}
	stopStream := stream{tick: tick, events: eventsPerTick, misfits: 1}.start(f.lake)
	f.awaitRows("events_0", 1)

	const lap = eventsPerLap / eventsPerTick * tick
	for end := time.Now().Add(lap * 3 / 2); time.Now().Before(end); {
		for _, cause := range []func(){f.kill, f.pause} {
			time.Sleep(f.dice.upTo(sessionTimeout))
			cause()
		}
	}
	sent, rejected := stopStream()
	t.Logf("sent %d events and %d misfits", sent, rejected)

	// The same processes must recover, with no restart to help them.
	f.awaitNoLag(route)
	f.stop()

	tables, want := make([]string, shards), make([][]event, shards)
	for shard := range tables {
		tables[shard] = fmt.Sprint("events_", shard)
	}
	for seq := range sent {
		want[shardOf(seq)] = append(want[shardOf(seq)], eventAt(seq))
	}
	_, got := readEach[event](f.lake, tables...)
	for shard, table := range tables {
		expectOnce(t, "rows of "+table, inUTC(got[shard]), len(want[shard]), func(i int) event { return want[shard][i] })
	}
	f.expectMisfits("events_.route", rejected)
}

// awaitNoLag returns once a table's offsets have reached the end of its topic.
func (l *lake) awaitNoLag(table string) {
	l.tb.Helper()
	eventually(l.tb, func() error {
		var partitions []struct{ Partition, Lag int }
		check(l.tb, json.Unmarshal(output(l.tb, l.cli("offsets", "show", location(table), "--brokers", l.kafka.address, "--json")), &partitions))
		for _, p := range partitions {
			if p.Lag > 0 {
				return fmt.Errorf("partition %d is %d records behind", p.Partition, p.Lag)
			}
		}
		return nil
	})
}
