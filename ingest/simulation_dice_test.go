package ingest

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// dice is the randomness of a simulation. A throw follows from the seed, the fake time and
// what it is for. So it does not matter in which order goroutines run within one instant.
type dice struct {
	seed uint64

	mu sync.Mutex
	// thrown counts the throws for each purpose at this instant.
	at     time.Time
	thrown map[string]uint64
}

func (d *dice) throw(purpose string) *rand.Rand {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := time.Now(); !now.Equal(d.at) {
		d.at, d.thrown = now, map[string]uint64{}
	}
	d.thrown[purpose]++
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, d.seed, d.at.UnixNano(), d.thrown[purpose], purpose))))
}

// Read stands in for the system's randomness, from which the product draws all of its own. The purpose is the calling code.
func (d *dice) Read(p []byte) (int, error) {
	var callers [16]uintptr
	var purpose strings.Builder
	for _, pc := range callers[:runtime.Callers(2, callers[:])] {
		purpose.WriteString(runtime.FuncForPC(pc).Name())
	}
	random := d.throw(purpose.String())
	for i := range p {
		p[i] = byte(random.Uint64())
	}
	return len(p), nil
}

// upTo has nanosecond resolution, so that no two things happen at once.
func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d))) + 1
}

// chronicle is all that happened in a simulation.
type chronicle struct {
	start time.Time
	mu    sync.Mutex
	lines []string
}

func (d *chronicle) note(who, format string, args ...any) {
	line := fmt.Sprintf("%19.9f %-12s %s", time.Since(d.start).Seconds(), who, fmt.Sprintf(format, args...))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

// String puts the lines of one instant in an order of its own.
func (d *chronicle) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(d.lines)), "\n")
}
