package staging_test

import (
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

func Example() {
	policy := staging.Policy{Size: 128 << 20, FlushInterval: 10 * time.Second, BufferSize: 256 << 20}
	start := time.Date(2026, time.January, 31, 12, 0, 0, 0, time.UTC)
	trickle := staging.Buffer{Since: start, Memory: 4 << 20, ParquetSize: 1 << 20}
	backlog := staging.Buffer{Since: start, Memory: 256 << 20, ParquetSize: 60 << 20}

	ask := func(name string, b staging.Buffer, after time.Duration) {
		fmt.Printf("%s after %s: due %t, indexed at once %t\n", name, after, policy.IsFlushDue(b, start.Add(after)), policy.IsDirect(b))
	}
	ask("a trickle", trickle, time.Second)
	ask("a trickle", trickle, 10*time.Second)
	ask("a backlog", backlog, time.Second)
	// Output:
	// a trickle after 1s: due false, indexed at once false
	// a trickle after 10s: due true, indexed at once false
	// a backlog after 1s: due true, indexed at once true
}
