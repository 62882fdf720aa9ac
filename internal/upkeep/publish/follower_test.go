package publish_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
)

func TestAnIdleTableIsSweptHourly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "path", published)
		f.add(1)
		must(t, f.publisher().Publish(t.Context()))
		manifestList := f.head().Current().ManifestList
		var reads atomic.Int64
		counted := storetest.Faulty{Store: f.Store(), Hook: func(_ context.Context, c storetest.Call) storetest.Outcome {
			if f.Location()+"/"+c.Name == strings.TrimPrefix(manifestList, "file://") {
				reads.Add(1)
			}
			return storetest.Outcome{}
		}}
		follower := &publish.Follower{
			Publisher: f.publisherOn(counted), Health: health.NewAccount(slog.New(slog.DiscardHandler), time.Minute), Slots: semaphore.NewWeighted(1),
			Owns: func() bool { return true }, Reassigned: func() <-chan struct{} { return nil },
		}
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		follower.Run(ctx)
		if got := reads.Load(); got < 24 || got > 2*26 { // A sweep reads it twice.
			t.Errorf("the manifest list was read %d times in a day", got)
		}
	})
}
