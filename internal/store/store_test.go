package store_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func open(t *testing.T, path string, options s3.Options) store.Store {
	t.Helper()
	s, err := location.Open(path, location.Options{S3: options})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func newAccount() *health.Account {
	return health.NewAccount(slog.New(slog.DiscardHandler), time.Minute)
}

func retrying(s store.Store) *store.Retrying {
	return &store.Retrying{Store: s, Health: newAccount().Check(health.Store)}
}

func wantMessage(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return storetest.NewMemory() })
}

func TestWrappersKeepTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return retrying(storetest.Faulty{Store: storetest.NewMemory()}) })
}

func TestLocal(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		t.Helper()
		return open(t, filepath.Join(t.TempDir(), "new", "table"), s3.Options{})
	})
}

func TestS3(t *testing.T) {
	for _, path := range []string{"s3://lake", "s3://lake/my tables/a+b/"} {
		storetest.Run(t, func(t *testing.T) store.Store {
			t.Helper()
			return open(t, path, storetest.StartS3(t, "lake"))
		})
	}
}

func TestProbeRefusesAServerThatIgnoresTheCondition(t *testing.T) {
	options := storetest.StartS3(t, "lake", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-None-Match")
			next.ServeHTTP(w, r)
		})
	})
	wantMessage(t, store.Probe(t.Context(), open(t, "s3://lake/t", options)), "despite If-None-Match")
}

func TestMissingBucketIsNotAMissingObject(t *testing.T) {
	_, err := retrying(open(t, "s3://pond/t", storetest.StartS3(t, "lake"))).Get(t.Context(), "a")
	wantMessage(t, err, `there is no bucket "pond"`)
}

func TestKeysInALocationAreRefusedAndNotRepeated(t *testing.T) {
	options := s3.Options{Endpoint: "http://127.0.0.1:1", AccessKeyID: "id", SecretAccessKey: "key"}
	for _, path := range []string{"s3://id:hush@lake/t", "s3://id:hush/hush@lake/t", "s3a://hush@lake"} {
		if _, err := location.Open(path, location.Options{S3: options}); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v", path, err)
		}
	}
	for _, path := range []string{"s3://lake/me@home/a:b", "s3://tenant:lake/t"} {
		open(t, path, options)
	}
}

func TestAMistypedLocationIsNotTakenForADirectory(t *testing.T) {
	for _, path := range []string{"s3:/lake/t", "s3a:/lake", "file:/lake", "~/lake", "~"} {
		_, err := location.Open(path, location.Options{})
		wantMessage(t, err, "would be a directory below this one")
	}
	for _, path := range []string{"./s3:/lake", "./~", "~lake", "12:30"} {
		open(t, path, s3.Options{})
	}
}

func TestS3SaysWhichFailuresWaitingDoesNotMend(t *testing.T) {
	for _, c := range []struct {
		status    int
		code      string
		permanent bool
	}{
		{500, "InternalError", false},
		{503, "SlowDown", false},
		{429, "TooManyRequests", false},
		{409, "ConditionalRequestConflict", false},
		{400, "RequestTimeout", false},
		{403, "AccessDenied", true},
		{301, "PermanentRedirect", true},
		{501, "NotImplemented", true},
	} {
		options := storetest.StartS3(t, "lake", func(http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", c.code)
			})
		})
		if err := open(t, "s3://lake/t", options).Put(t.Context(), "a", nil); err == nil || fault.IsPermanent(err) != c.permanent {
			t.Errorf("%s gave %v, permanent: %t", c.code, err, fault.IsPermanent(err))
		}
	}
}

func TestADirectorySaysWhichFailuresWaitingDoesNotMend(t *testing.T) {
	s := open(t, t.TempDir(), s3.Options{})
	if err := s.Put(t.Context(), "file", nil); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"file/below", strings.Repeat("long", 100)} {
		_, readErr := s.Get(t.Context(), name)
		if err := s.Create(t.Context(), name, nil); !fault.IsPermanent(err) || !fault.IsPermanent(readErr) {
			t.Errorf("%.20s gave %v and %v", name, err, readErr)
		}
	}
}

func TestNowIsTheEarlierOfTheTwoClocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for offset, want := range map[time.Duration]time.Duration{-time.Hour: -time.Hour, time.Hour: 0} {
			s := storetest.NewMemory()
			s.Clock = func() time.Time { return time.Now().Add(offset) }
			if now, err := store.Now(t.Context(), s); err != nil || time.Until(now) != want {
				t.Errorf("with the store's clock at %s, got %s and %v", offset, time.Until(now), err)
			}
		}
	})
}
