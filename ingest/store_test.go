package ingest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

// onS3 moves the site's table to a bucket behind front, and returns the settings that reach it.
func (s *site) onS3(front func(w http.ResponseWriter, r *http.Request, bucket http.Handler)) []string {
	s.t.Helper()
	o := storetest.StartS3(s.t, "lake", func(bucket http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, bucket) })
	})
	s.table = "s3://lake/events"
	return []string{"s3.endpoint=" + o.Endpoint, "s3.region=" + o.Region, "s3.access_key_id=" + o.AccessKeyID, "s3.secret_access_key=" + o.SecretAccessKey}
}

// awaitRows checks the rows of a table that only the replica can read.
func (r *replica) awaitRows(want int64) {
	r.site.t.Helper()
	var got int64
	r.site.eventually("the rows are in the table", func() bool {
		status := r.Status()[0]
		got = status.StagedRows + status.IndexedRows
		return got >= want
	})
	if got != want {
		r.site.t.Errorf("the table has %d rows, want %d", got, want)
	}
}

func TestAStoreOutageIsShownAndWaitedOut(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusInternalServerError, http.StatusConflict, http.StatusTooManyRequests, http.StatusInsufficientStorage, http.StatusForbidden} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			s := newSite(t, 2)
			var down atomic.Bool
			r := s.start(s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
				if down.Load() {
					w.WriteHeader(status)
				} else {
					bucket.ServeHTTP(w, r)
				}
			})...)
			s.Fill(0, 10)
			r.awaitRows(10)
			down.Store(true)
			s.Fill(10, 20)
			r.awaitReadiness(http.StatusServiceUnavailable, "s3://lake/events")
			if health, _ := r.get("/healthz"); health != http.StatusOK {
				t.Errorf("/healthz gave %d, though a restart would not help", health)
			}
			s.Fill(20, 30)
			r.awaitMetric(20, "lag_records")
			down.Store(false)
			r.awaitRows(30)
			r.awaitReadiness(http.StatusOK, "ok")
			r.awaitMetric(0, "commit_failures_total")
		})
	}
}

func TestACommitThatLandsButReportsFailureIsMadeOnce(t *testing.T) {
	s := newSite(t, 1)
	var writes atomic.Int64
	r := s.start(s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "_delta_log") || writes.Add(1)%2 == 0 {
			bucket.ServeHTTP(w, r)
			return
		}
		bucket.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})...)
	for end := 10; end <= 30; end += 10 {
		s.Fill(end-10, end)
		r.awaitMetric(float64(end), "records_total", `"row"`)
		r.awaitRows(int64(end))
	}
	r.awaitMetric(0, "commit_conflicts_total")
}

func TestAStoreThatOverwritesIsRefused(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 1)
	r := s.start(s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		r.Header.Del("If-None-Match")
		bucket.ServeHTTP(w, r)
	})...)
	s.expectError(r.end(), "overwrote an object despite If-None-Match")
}

func TestAMissingBucketEndsTheStart(t *testing.T) {
	s := newSite(t, 1)
	settings := s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) { bucket.ServeHTTP(w, r) })
	s.expectError(s.start(append(settings, "table=s3://lace/events")...).end(), `there is no bucket "lace"`)
}
