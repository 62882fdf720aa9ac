package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
)

const lookInterval = 200 * time.Millisecond

// unpublished names the files of letters that stay unpublished for all of patience.
// Beside a running daemon some hand-over may be in flight at every look, but not the same one.
func unpublished(ctx context.Context, letters *deadletter.Table, patience time.Duration) (faults []Fault, err error) {
	pending, err := letters.Unpublished(ctx)
	stuck := slices.Sorted(maps.Keys(pending))
	for end := time.Now().Add(patience); err == nil && len(stuck) > 0 && time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lookInterval):
		}
		pending, err = letters.Unpublished(ctx)
		stuck = slices.DeleteFunc(stuck, func(number int64) bool { return pending[number] == nil })
	}
	if err != nil {
		return nil, err
	}
	for _, number := range stuck {
		faults = append(faults, Fault{Table: letters.Location(), Problem: fmt.Sprintf(
			"batch %d of dead letters, recorded as %q, is not published; the daemon publishes it when it next starts", number, pending[number][0].AppID)})
	}
	return faults, nil
}
