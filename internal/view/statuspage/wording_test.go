package statuspage_test

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/statuspage"
)

var longAgo = time.Date(2020, 1, 31, 10, 0, 0, 0, time.UTC)

// read returns the words of a status page.
func read(t *testing.T, query url.Values, pipelines ...statuspage.Pipeline) string {
	t.Helper()
	var markup bytes.Buffer
	if err := statuspage.Status(&markup, pipelines, time.Time{}, statuspage.NewView(query, len(pipelines))); err != nil {
		t.Fatal(err)
	}
	_, main, _ := strings.Cut(markup.String(), "<main>")
	main, _, _ = strings.Cut(main, "</main>")
	return strings.Join(strings.Fields(parse(t, []byte(strings.NewReplacer("<td", " <td", "<dd", " <dd").Replace(main))).text), " ")
}

func TestEachFigureSaysHowWellItIsKnown(t *testing.T) {
	var groups []*deadletter.Group
	for i := range 10 {
		groups = append(groups, &deadletter.Group{Reason: fmt.Sprint("reason-", i), Count: int64(10 - i), First: longAgo, Last: longAgo.Add(time.Hour)})
	}
	for _, c := range []struct {
		figures *statuspage.Figures
		want    string
	}{
		{nil, "No figure is known"},
		{&statuspage.Figures{Lag: statuspage.Lag{Partitions: 2, Records: 300, Age: time.Minute, Measured: longAgo}}, "Lag 300 records 1m0s behind, on 2 partitions measured at 2020-01-31 10:00:00"},
		{&statuspage.Figures{Lag: statuspage.Lag{Partitions: 2, Measured: longAgo, IsStale: true}}, "Lag unknown not measured since 2020-01-31 10:00:00"},
		{&statuspage.Figures{Lag: statuspage.Lag{Partitions: 2, Records: 7, Measured: longAgo, IsStale: true}}, "Lag unknown last seen 7 records not measured since"},
		{&statuspage.Figures{Lag: statuspage.Lag{IsStale: true}}, "Lag unknown not measured yet"},
		{&statuspage.Figures{Lag: statuspage.Lag{Measured: longAgo}}, "Lag unknown this replica holds no partition"},
		{&statuspage.Figures{Staged: table.Totals{Rows: 50_000}, Indexed: table.Totals{Rows: 1}}, "Table 50,001 rows 1 indexed, 50,000 staged"},
		{&statuspage.Figures{IsStale: true}, "Table last seen 0 rows"},
		{&statuspage.Figures{Iceberg: &statuspage.Iceberg{}}, "Iceberg unknown"},
		{&statuspage.Figures{DeadLetters: statuspage.DeadLetters{Count: 55, Latest: groups}}, "3 reason-7 2020-01-31 10:00:00 2020-01-31 11:00:00 3 for 2 more reasons"},
		{&statuspage.Figures{DeadLetters: statuspage.DeadLetters{Count: 90, Latest: groups}}, "Reasons of the latest 55 dead letters"},
		{&statuspage.Figures{DeadLetters: statuspage.DeadLetters{Count: 1}}, `qbeast-ingest dead-letters list '/lake/o'\''clock'`},
	} {
		if got := read(t, nil, statuspage.Pipeline{Table: "/lake/o'clock", Figures: c.figures}); !strings.Contains(got, c.want) {
			t.Errorf("want %q in: %s", c.want, got)
		}
	}
}

func TestAmongFiftyPipelinesTheUnhealthyComeFirst(t *testing.T) {
	pipelines := make([]statuspage.Pipeline, 50)
	for i := range pipelines {
		pipelines[i] = statuspage.Pipeline{Name: fmt.Sprint("p", i), Topics: fmt.Sprint("topic", i), State: health.Running}
	}
	fail := func(i int, state health.State, cause string) {
		pipelines[i].State, pipelines[i].Problems = state, append(pipelines[i].Problems, statuspage.Problem{Cause: cause, Text: cause + " failed."})
	}
	for i := 10; i < 17; i++ {
		fail(i, health.Waiting, "kafka")
		fail(i, health.Waiting, "kafka")
	}
	fail(16, health.Waiting, "store")
	fail(30, health.Running, "vacuum")
	fail(49, health.Stopped, "record")
	fail(31, health.Running, "vacuum")
	pipelines[31].Problems[0].Text = "another table's vacuum failed."
	pipelines[5].State = health.Paused

	got := read(t, url.Values{"pipeline": {"p7"}}, pipelines...)
	rest := got
	for _, want := range []string{
		"50 pipelines: 1 stopped, 7 waiting, 1 paused, 41 running",
		"p49: record failed. p10, p11, p12, p13, p14 and 2 more: kafka failed. p16: store failed. p30, p31. For example, p30: vacuum failed.",
		"p49 stopped", "p10 waiting", "p30 running, with a problem", "p5 paused", "p0 running", "topic7 →",
	} {
		var isFound bool
		if _, rest, isFound = strings.Cut(rest, want); !isFound {
			t.Fatalf("%q is missing or out of order in: %s", want, got)
		}
	}
	if n := strings.Count(got, "→"); n != 1 {
		t.Errorf("%d pipelines are shown in full, want only the chosen one", n)
	}
}
