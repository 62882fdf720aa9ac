package ingest

import (
	"slices"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

const (
	// arrivalGrain is how far apart two times must be to be kept apart.
	arrivalGrain = time.Second
	// mostArrivals bounds a partition's list. Past it, later records pass for older than they are.
	mostArrivals = 1024
)

// arrivals remembers when the records that are not committed yet came to be.
type arrivals struct {
	mu          sync.Mutex
	byPartition map[offsets.Partition][]arrival
}

// arrival is the time of the offsets after the arrival before it, up to last.
type arrival struct {
	last int64
	at   time.Time
}

// note says that the offsets up to last, unless noted already, date from at.
func (a *arrivals) note(p offsets.Partition, last int64, at time.Time) {
	if at.Unix() <= 0 { // The record has no time.
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.byPartition[p]
	for len(known) > 0 && known[len(known)-1].last > last { // The partition was rewound.
		known = known[:len(known)-1]
	}
	if n := len(known); n > 0 && (known[n-1].last == last || at.Sub(known[n-1].at).Abs() < arrivalGrain || n == mostArrivals) {
		known[n-1].last = last
	} else {
		known = append(known, arrival{last, at})
	}
	if a.byPartition == nil {
		a.byPartition = map[offsets.Partition][]arrival{}
	}
	a.byPartition[p] = known
}

// since forgets the offsets before next. It returns how many have arrived from that one on, and when it did.
func (a *arrivals) since(p offsets.Partition, next int64) (waiting int64, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.byPartition[p]
	i := slices.IndexFunc(known, func(k arrival) bool { return k.last >= next })
	if i < 0 {
		delete(a.byPartition, p)
		return 0, at
	}
	a.byPartition[p] = known[i:]
	return known[len(known)-1].last + 1 - next, known[i].at
}
