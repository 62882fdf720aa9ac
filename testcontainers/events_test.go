package testcontainers

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// eventFlags make a table of events that is indexed often.
var eventFlags = []string{"--columns-to-index", "user_id,price,event_time", "--cube-size", "2000", "--staging-size", "64KiB"}

type event struct {
	Seq     int       `json:"seq"`
	User    int64     `json:"user_id"`
	Price   float64   `json:"price"`
	Country string    `json:"country,omitempty"`
	Time    time.Time `json:"event_time"`
}

// eventAt returns the same event each time that it is given the same seq.
func eventAt(seq int) event {
	random := rand.New(rand.NewPCG(uint64(seq), 0))
	return event{
		Seq: seq, User: random.Int64N(1 << 60), Price: random.ExpFloat64() * 40,
		Country: []string{"", "España", "日本", "Côte d'Ivoire"}[random.IntN(4)],
		Time:    time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seq) * 1001 * time.Microsecond),
	}
}

// events returns the records from one seq up to another.
func events(from, to int) (values [][]byte) {
	for seq := from; seq < to; seq++ {
		value, _ := json.Marshal(eventAt(seq)) // No event holds a value that JSON cannot.
		values = append(values, value)
	}
	return values
}

// misfit returns a record that no table of events takes. Each n gives another.
func misfit(n int) []byte {
	return fmt.Appendf(nil, []string{`{"seq":"misfit %d"}`, `{"seq":%d,`, "\xff%d"}[n%3], n)
}

// expectEvents checks through delta-rs that the table "events" holds the first n events, unchanged and once each.
func (l *lake) expectEvents(n int) {
	l.tb.Helper()
	_, rows := read[event](l, "events")
	expectOnce(l.tb, "events", inUTC(rows), n, eventAt)
}

// inUTC makes events comparable, in place.
func inUTC(rows []event) []event {
	for i := range rows {
		rows[i].Time = rows[i].Time.UTC()
	}
	return rows
}

// expectMisfits checks through delta-rs that a table's dead letters are the first n misfits, once each.
func (l *lake) expectMisfits(table string, n int) {
	l.tb.Helper()
	_, letters := read[struct{ Value []byte }](l, table+"/_dead_letters")
	values := make([]string, len(letters))
	for i, letter := range letters {
		values[i] = string(letter.Value)
	}
	expectOnce(l.tb, "dead letters", values, n, func(i int) string { return string(misfit(i)) })
}

func expectOnce[T comparable](tb testing.TB, what string, got []T, n int, want func(int) T) {
	tb.Helper()
	counts := map[T]int{}
	for _, value := range got {
		counts[value]++
	}
	var lost, repeated []int
	for i := range n {
		if count := counts[want(i)]; count == 0 {
			lost = append(lost, i)
		} else if count > 1 {
			repeated = append(repeated, i)
		}
		delete(counts, want(i))
	}
	if len(lost)+len(repeated)+len(counts) > 0 {
		tb.Errorf("of %d %s, %d are lost (from %v) and %d repeated (from %v); %d others were never sent",
			n, what, len(lost), lost[:min(len(lost), 5)], len(repeated), repeated[:min(len(repeated), 5)], len(counts))
	}
}

// stream produces at a steady rate: each tick, that many events and misfits.
type stream struct {
	tick            time.Duration
	events, misfits int
}

// start returns a function that ends the stream, and says how much Kafka has acknowledged.
func (s stream) start(l *lake) (stop func() (events, misfits int)) {
	stopping, stopped := make(chan struct{}), make(chan error, 1)
	var ticks int
	go func() {
		ticker := time.NewTicker(s.tick)
		defer ticker.Stop()
		for ; ; ticks++ {
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-ticker.C:
			}
			values := events(ticks*s.events, (ticks+1)*s.events)
			for i := range s.misfits {
				values = append(values, misfit(ticks*s.misfits+i))
			}
			if err := l.produce("events", values...); err != nil { // The end of the test is one too.
				stopped <- err
				return
			}
		}
	}()
	return func() (int, int) {
		l.tb.Helper()
		close(stopping)
		check(l.tb, <-stopped)
		return ticks * s.events, ticks * s.misfits
	}
}
