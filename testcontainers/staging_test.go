package testcontainers

import "testing"

func TestDeltaRSReadsIndexedAndStagedRows(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	const backlog, trickle = 20_000, 100
	l := newLake(t)
	l.createTopic("events", 4)

	check(t, l.produce("events", events(0, backlog)...))
	l.catchUp("events", eventFlags...)
	check(t, l.produce("events", events(backlog, backlog+trickle)...))
	l.catchUp("events")

	report, err := l.inspect("events")
	if check(t, err); report.Indexed.Rows < backlog/2 || report.Staged.Rows < trickle {
		t.Errorf("got %+v; want most of the backlog indexed, and the last %d rows staged", report, trickle)
	}
	l.expectEvents(backlog + trickle)

	output(t, l.cli("optimize", location("events"), "--revision", "0"))
	report, err = l.inspect("events")
	if check(t, err); report.Staged.Rows != 0 {
		t.Errorf("optimize left %d rows staged", report.Staged.Rows)
	}
	l.expectEvents(backlog + trickle)
	l.verify("events")
}
