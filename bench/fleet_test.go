package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

const fleetSize = 50

func topicOf(pipeline int) string { return fmt.Sprint("topic", pipeline) }

// newFleetRig has a topic for each pipeline of a fleet.
func newFleetRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	for i := range fleetSize {
		check(t, r.kafka.CreateTopic(topicOf(i), broker.Partitions, nil))
	}
	return r
}

// configure writes the config of so many pipelines, each with a table in lake that is named as its topic. The first has more settings.
func (r *rig) configure(lake string, pipelines int, first string) (file string) {
	text := fmt.Sprintf("kafka.brokers: %s\nlisten: 127.0.0.1:0\nlog.level: warn\nmemory_limit: 1GiB\npipelines:\n", r.kafka.Address)
	for i := range pipelines {
		text += fmt.Sprintf("  - {topics: %s, table: %q, index.columns: 'user_id,price,event_time', %s}\n", topicOf(i), filepath.Join(lake, topicOf(i)), first)
		first = ""
	}
	file = filepath.Join(lake, "ingest.yaml")
	check(r.t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (r *rig) startFleet(file string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), r.binary, "run", "--config", file)
	cmd.Stderr = os.Stderr
	check(r.t, cmd.Start())
	return cmd
}

// TestFleetAtRest watches fifty pipelines for a minute, after each has committed 1,000 records. It needs Linux.
func TestFleetAtRest(t *testing.T) {
	r := newFleetRig(t)
	for lines := range readEvents(t, 1000) {
		for i := range fleetSize {
			r.produce(topicOf(i), lines)
		}
		break
	}
	lake := t.TempDir()
	cmd := r.startFleet(r.configure(lake, fleetSize, ""))
	for i := range fleetSize {
		awaitLogFile(t, filepath.Join(lake, topicOf(i)), 0)
	}
	time.Sleep(5 * time.Second)
	before := cpuTime(t, cmd)
	time.Sleep(time.Minute)
	t.Logf("%.2f%% of a core, %s resident", 100*(cpuTime(t, cmd)-before).Minutes(), statusOf(t, cmd, "VmRSS"))
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
}

// TestOneBusyInAFleet times a pipeline that reads the events as a backlog, alone and among idle ones. It needs Linux.
func TestOneBusyInAFleet(t *testing.T) {
	r := newFleetRig(t)
	var rows int64
	for lines := range readEvents(t, 10_000) {
		r.produce(topicOf(0), lines)
		rows += int64(len(lines))
	}
	took := map[int][]time.Duration{}
	for _, pipelines := range []int{1, fleetSize, 1, fleetSize, 1, fleetSize} {
		lake := t.TempDir()
		cmd := r.startFleet(r.configure(lake, pipelines, "paused: true"))
		time.Sleep(2 * time.Second)                                // The others come to rest.
		r.configure(lake, pipelines, "staging.flush_interval: 1s") // The last batch is not full, and waits for that.
		reader, started, before := tabletest.Open(t, filepath.Join(lake, topicOf(0))), time.Now(), cpuTime(t, cmd)
		check(t, cmd.Process.Signal(syscall.SIGHUP))
		for ; reader.Snapshot().Totals().Rows < rows; time.Sleep(10 * time.Millisecond) {
			_, err := reader.Refresh(t.Context())
			check(t, err)
		}
		took[pipelines] = append(took[pipelines], time.Since(started))
		t.Logf("%d pipelines: %v, %v of CPU time, %d commits, a peak of %s",
			pipelines, time.Since(started), cpuTime(t, cmd)-before, reader.Snapshot().Version+1, statusOf(t, cmd, "VmHWM"))
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
		check(t, os.RemoveAll(lake))
	}
	t.Logf("medians: %v alone, %v in the fleet", median(took[1]), median(took[fleetSize]))
}
