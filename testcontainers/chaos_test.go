package testcontainers

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	faults    = flag.Int("faults", 15, "how many faults TestChaos causes")
	keepTable = flag.String("keep-table", "", "directory to copy TestChaos's table to, or those of TestEachCloud into")
)

func TestKillAtRandomMoments(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	l, dice := newLake(t), newDice(t)
	l.createTopic("events", 4)
	flags := slices.Concat(eventFlags, []string{"--flush-interval", "50ms", "--set", "kafka.session_timeout=1s"})

	stopStream := stream{tick: 20 * time.Millisecond, events: 100}.start(l)
	for range 10 {
		d := startDaemon(t, l.run("events", flags...))
		d.awaitEntry("the assignment changed") // Before that it writes nothing.
		time.Sleep(dice.upTo(500 * time.Millisecond))
		d.kill()
	}
	sent, _ := stopStream()
	l.awaitRows("events", 1) // Or the kills have proved nothing.

	l.catchUp("events", flags...)
	l.expectEvents(sent)
	l.verify("events")
}

// sessionTimeout is short enough that about half of the pauses outlast it.
const sessionTimeout = 2 * time.Second

// fleet is three replicas of one pipeline, and what can befall them.
type fleet struct {
	*lake
	dice dice
	// flags are the pipeline's own.
	flags    []string
	replicas [3]*daemon
	// asleep counts a replica's pause, which goes on while other faults happen.
	asleep [3]sync.WaitGroup
}

func (f *fleet) launch(i int) {
	f.replicas[i] = startDaemon(f.tb, f.run("events", slices.Concat(eventFlags, f.flags, []string{
		"--flush-interval", "200ms", "--set", "kafka.session_timeout=" + sessionTimeout.String(),
	})...))
}

// pick returns a replica that is awake.
func (f *fleet) pick() int {
	i := f.dice.IntN(len(f.replicas))
	f.asleep[i].Wait()
	return i
}

func (f *fleet) kill() {
	i := f.pick()
	f.replicas[i].kill()
	f.launch(i)
}

func (f *fleet) terminate() {
	i := f.pick()
	// A replica may still be backing off from an outage, and says so if that costs it its last commit.
	if err := f.replicas[i].stop(syscall.SIGTERM); err != nil && !strings.Contains(err.Error(), "the last commit was not confirmed") {
		f.tb.Error(err)
	}
	f.launch(i)
}

func (f *fleet) pause() {
	i := f.pick()
	replica, nap := f.replicas[i], f.dice.upTo(2*sessionTimeout)
	replica.signal(syscall.SIGSTOP)
	f.asleep[i].Go(func() {
		time.Sleep(nap)
		_ = replica.cmd.Process.Signal(syscall.SIGCONT) // It fails only if the test has.
	})
}

func (f *fleet) restartMinIO() { f.cloud.restart(f.dice.upTo(time.Second)) }

func (f *fleet) restartKafka() { f.kafka.restart(f.dice.upTo(time.Second)) }

// stop ends the replicas, which must all be ready first and exit cleanly.
func (f *fleet) stop() {
	for i, replica := range f.replicas {
		f.asleep[i].Wait()
		replica.await(replica.url + "/readyz")
	}
	for _, replica := range f.replicas {
		check(f.tb, replica.stop(syscall.SIGTERM))
	}
}

func TestChaos(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	f := &fleet{lake: newLake(t), dice: newDice(t), flags: []string{"--schema", "testdata/events.schema.json"}}
	f.createTopic("events", 6)
	stopStream := stream{tick: 50 * time.Millisecond, events: 99, misfits: 1}.start(f.lake)
	for i := range f.replicas {
		f.launch(i)
	}
	f.awaitRows("events", 1)

	// Faults are dealt from a deck, so that even a short run has every kind.
	type fault struct {
		name  string
		cause func()
	}
	deck := append(
		slices.Repeat([]fault{{"SIGKILL", f.kill}, {"SIGTERM", f.terminate}, {"SIGSTOP", f.pause}}, 3),
		fault{"restart MinIO", f.restartMinIO}, fault{"restart Kafka", f.restartKafka})
	for n := range *faults {
		if n%len(deck) == 0 {
			f.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		time.Sleep(f.dice.upTo(sessionTimeout * 3 / 2))
		t.Log(time.Now().Format("15:04:05.000"), deck[n%len(deck)].name)
		deck[n%len(deck)].cause()
	}
	sent, rejected := stopStream()

	// The same processes must recover, with no restart to help them.
	f.awaitRows("events", sent)
	f.awaitRows("events/_dead_letters", rejected)
	f.stop()
	t.Logf("sent %d events and %d misfits", sent, rejected)
	if *keepTable != "" {
		f.download("events", *keepTable)
	}
	f.expectEvents(sent)
	f.expectMisfits("events", rejected)
	f.verify("events")
}
