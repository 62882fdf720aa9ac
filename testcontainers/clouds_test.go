package testcontainers

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 1, "how often TestEachCloud kills each replica")

func TestEachCloud(t *testing.T) {
	t.Parallel()
	suite := filepath.Join(filepath.Dir(binary), "store-suite")
	output(t, command(t, []string{"CGO_ENABLED=0"}, "go", "test", "-C", "..", "-c", "-vet=off", "-ldflags=-s", "-o", suite, "./internal/wiring"))
	for name, start := range emulators {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLakeOn(t, start(t), startKafka(t))
			if report := output(t, command(t, l.env, suite, "-test.run", "TestStoreSuite", "-test.v", "-under", l.location("suite"))); strings.Contains(string(report), "SKIP") {
				t.Errorf("%s", report)
			}
			l.expectRefusal(nil, `there is no (bucket|container) "pond"`, "load", strings.Replace(l.location("t"), bucket, "pond", 1), "testdata/events.schema.json")
			needDeltaRS(t)
			killInTurn(l, name)
			expectIceberg(l)
			loadFromTheBucket(l)
			countAFlush(l)
			if name == "Azurite" {
				checkAzuresKeys(l)
			}
		})
	}
}

// expectRefusal runs a command that must fail at once, and print no secret.
func (l *lake) expectRefusal(env []string, want string, args ...string) {
	l.tb.Helper()
	_, err := try(command(l.tb, slices.Concat(l.env, env), binary, args...))
	if text := fmt.Sprint(err); !regexp.MustCompile(want).MatchString(text) || strings.Contains(text, "sig=") || strings.Contains(text, azureKey) {
		l.tb.Errorf("got %v, want %s", err, want)
	}
}

func killInTurn(l *lake, name string) {
	f := &fleet{lake: l, dice: newDice(l.tb), flags: []string{"--schema", "testdata/events.schema.json", "--set", "iceberg.enabled=true"}}
	f.createTopic("events", 6)
	stopStream := stream{tick: 50 * time.Millisecond, events: 99, misfits: 1}.start(l)
	for i := range f.replicas {
		f.launch(i)
	}
	for n := range *rounds * len(f.replicas) {
		i := n % len(f.replicas)
		f.replicas[i].awaitEntry("committed")
		time.Sleep(f.dice.upTo(500 * time.Millisecond))
		f.replicas[i].kill()
		f.launch(i)
	}
	sent, rejected := stopStream()
	f.awaitRows("events", sent)
	f.awaitRows("events/_dead_letters", rejected)
	eventually(l.tb, func() error { // A stop waits only a second for Iceberg to catch up.
		_, err := try(l.cli("verify", l.location("events")))
		return err
	})
	f.stop()
	l.tb.Logf("sent %d events and %d misfits", sent, rejected)
	if *keepTable != "" {
		f.download("events", filepath.Join(*keepTable, name))
	}
	f.expectEvents(sent)
	f.expectMisfits("events", rejected)
}

// expectIceberg checks that what the replicas published equals the Delta table, and names its files as query engines do.
func expectIceberg(l *lake) {
	l.verify("events")
	keys := slices.DeleteFunc(l.cloud.keys("events/metadata/"), func(key string) bool { return !strings.HasSuffix(key, "metadata.json") })
	if len(keys) == 0 {
		l.tb.Fatal("nothing was published")
	}
	var metadata struct{ Location string }
	check(l.tb, json.Unmarshal(l.cloud.fetch(keys[0]), &metadata))
	if want := l.cloud.fullRoot + "/events"; metadata.Location != want {
		l.tb.Errorf("the Iceberg table is at %s, want %s", metadata.Location, want)
	}
}

// loadFromTheBucket gives the same files twice, under each spelling of the bucket. The second load must know them.
func loadFromTheBucket(l *lake) {
	for n, name := range []string{"day=1/a b.json", "day=2/é+.json", "day=2/other.txt"} {
		l.cloud.put("raw/"+name, string(events(n, n+1)[0]))
	}
	for _, root := range []string{l.cloud.root, l.cloud.fullRoot} {
		output(l.tb, l.cli("load", l.location("loaded"), root+"/raw/day=*/*.json", "--columns-to-index", "user_id"))
	}
	if report, err := l.inspect("loaded"); err != nil || report.Staged.Rows+report.Indexed.Rows != 2 {
		l.tb.Errorf("two rows were loaded as %+v, with error %v", report, err)
	}
}

// countAFlush checks that a flush makes just the calls that it must. It writes its rows, creates its commit,
// and reads that the commit before is still there, without which readers would never reach its own.
func countAFlush(l *lake) {
	p := l.slowDown(0)
	defer l.reachThrough(l.cloud.address)
	l.createTopic("counted", 1)
	d := startDaemon(l.tb, l.run("counted", "--columns-to-index", "user_id", "--flush-interval", "100ms"))
	var calls []string
	for flush := range 3 {
		p.takeCalls()
		check(l.tb, l.produce("counted", events(flush, flush+1)...))
		eventually(l.tb, func() error {
			if got := len(d.entries("committed")); got <= flush {
				return fmt.Errorf("%d commits are logged", got)
			}
			return nil
		})
		calls = p.takeCalls()
	}
	check(l.tb, d.stop(syscall.SIGTERM))
	l.tb.Logf("a flush called %q", calls)
	if len(calls) != 3 {
		l.tb.Errorf("a flush made %d calls", len(calls))
	}
}

// checkAzuresKeys has Azurite judge each form of a key.
func checkAzuresKeys(l *lake) {
	spelledOut := l.cloud.fullRoot + "/events"
	endpoint := "BlobEndpoint=http://" + l.cloud.address + "/" + azureAccount
	withSAS := func(permissions, end string) []string {
		return []string{"AZURE_STORAGE_ACCOUNT_KEY=", "AZURE_STORAGE_SAS_TOKEN=" + azureSAS(permissions, end)}
	}
	output(l.tb, command(l.tb, slices.Concat(l.env, withSAS("rcwdl", never)), binary, "vacuum", spelledOut))
	for _, rest := range []string{";AccountName=" + azureAccount + ";AccountKey=" + azureKey, ";SharedAccessSignature=" + azureSAS("rl", never)} {
		output(l.tb, command(l.tb, append([]string{"AZURE_STORAGE_CONNECTION_STRING=" + endpoint + rest}, l.wall...), binary, "inspect", spelledOut))
	}
	l.expectRefusal(withSAS("rl", never), "sp=rcwdl", "vacuum", spelledOut)
	l.expectRefusal(withSAS("rl", "2020-01-31T00:00:00Z"), "the SAS token expired at 2020-01-31", "inspect", spelledOut)
	l.expectRefusal([]string{"AZURE_STORAGE_ACCOUNT_KEY=d3Jvbmc="}, "check the account key", "inspect", spelledOut)
}
