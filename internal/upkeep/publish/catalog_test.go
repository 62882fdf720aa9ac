package publish_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// TestEveryRequestFails fails the first request of a table's creation and update, then the second, and so on.
func TestEveryRequestFails(t *testing.T) {
	const refused, dropped, stalled, late = "is refused", "lands without an answer", "stalls", "lands late"
	for _, kind := range []string{"rest", "glue"} {
		for _, fault := range []string{refused, dropped, stalled, late} {
			for failing, isReached := int32(1), true; isReached; failing++ {
				isReached = false
				t.Run(fmt.Sprint(kind, " request ", failing, " ", fault), func(t *testing.T) {
					f := newFixture(t, kind, published)
					impatient, giveUp := context.WithCancel(t.Context())
					defer giveUp()
					var requests atomic.Int32
					var held atomic.Pointer[http.Request]
					f.meddler.Store(new(meddler(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
						number := requests.Add(1)
						if number != failing {
							catalog.ServeHTTP(w, r)
							if earlier := held.Swap(nil); earlier != nil { // The publisher has just read that nothing has changed.
								catalog.ServeHTTP(httptest.NewRecorder(), earlier)
							}
							return
						}
						body, _ := io.ReadAll(r.Body)
						copied := r.Clone(t.Context())
						copied.Body = io.NopCloser(bytes.NewReader(body))
						switch fault {
						case refused:
							w.WriteHeader(http.StatusServiceUnavailable)
							return
						case dropped:
							catalog.ServeHTTP(httptest.NewRecorder(), copied)
						case stalled:
							giveUp()
							<-r.Context().Done()
						case late:
							held.Store(copied)
						}
						panic(http.ErrAbortHandler)
					})))
					p := f.publisher()
					for id := range 2 {
						if f.add(id); catchUp(impatient, p) != nil {
							must(t, catchUp(t.Context(), p))
						}
					}
					if isReached = requests.Load() >= failing; !isReached && failing < 6 {
						t.Errorf("there were only %d requests", failing)
					}
					f.meddler.Store(nil)
					f.expect("0 append, 1 append")
				})
			}
		}
	}
}

func TestAnotherTableIsNeverTakenOver(t *testing.T) {
	for _, kind := range []string{"rest", "glue"} {
		f, other := newFixture(t, kind, published), newFixture(t, "path", published)
		f.add(1)
		must(t, f.publisher().Publish(t.Context()))
		before := len(f.catalog.Files(f.name))

		other.config, other.name = f.config, f.name
		other.add(1)
		p := other.publisherOn(elsewhere{storetest.Faulty{Store: other.Store()}})
		storetest.WantFailure(t, p.Check(t.Context()), "is another table", true)
		storetest.WantFailure(t, p.Publish(t.Context()), "is another table", true)
		if after := len(f.catalog.Files(f.name)); after != before {
			t.Errorf("%s has taken %d commits", kind, after-before)
		}
	}
}

type elsewhere struct{ storetest.Faulty }

func (elsewhere) Location() string { return "/elsewhere" }

func TestAnotherWritersCommitStopsPublishing(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		f.add(1)
		p := f.publisher()
		must(t, p.Publish(t.Context()))

		next := p.Head().Next()
		theirs := *next.Current()
		theirs.ID, theirs.SequenceNumber, theirs.Summary = 7, theirs.SequenceNumber+1, map[string]string{"operation": string(iceberg.Append)}
		next.Add(theirs)
		_, err := p.Catalog.Commit(t.Context(), p.Head(), next)
		must(t, err)

		f.add(2)
		storetest.WantFailure(t, catchUp(t.Context(), p), "another writer has committed a snapshot", true)
		if head, err := p.Catalog.Load(t.Context()); err != nil || head.CurrentSnapshotID != theirs.ID {
			t.Fatalf("got %v and %v", head, err)
		}
		if kind != "path" {
			f.catalog.Drop(f.name)
			must(t, catchUp(t.Context(), p))
			f.expect("1 append")
		}
	})
}

func TestACatalogsFilesAreNotMistakenForAStrangers(t *testing.T) {
	f := newFixture(t, "rest", published)
	f.add(1)
	p := f.publisher()
	must(t, p.Publish(t.Context()))
	_, err := iceberg.ByPath{Files: p.Files}.Commit(t.Context(), nil, p.Head().Metadata) // SeaweedFS names its files so.
	must(t, err)
	f.name = ""
	storetest.WantFailure(t, f.publisher().Publish(t.Context()), "the metadata files of this table's catalog", true)
}
