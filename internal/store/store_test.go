package store_test

import (
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func open(t *testing.T, location string, options store.S3Options) store.Store {
	t.Helper()
	s, err := store.Open(location, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func retrying(s store.Store) *store.Retrying {
	return &store.Retrying{Store: s, Logger: slog.New(slog.DiscardHandler)}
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
		return open(t, filepath.Join(t.TempDir(), "new", "table"), store.S3Options{})
	})
}

func TestS3(t *testing.T) {
	for _, location := range []string{"s3://lake", "s3://lake/my tables/a+b/"} {
		storetest.Run(t, func(t *testing.T) store.Store {
			t.Helper()
			return open(t, location, storetest.StartS3(t, "lake"))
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
	options := store.S3Options{Endpoint: "http://127.0.0.1:1", AccessKeyID: "id", SecretAccessKey: "key"}
	for _, location := range []string{"s3://id:hush@lake/t", "s3://id:hush/hush@lake/t", "s3a://hush@lake"} {
		if _, err := store.Open(location, options); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v", location, err)
		}
	}
	for _, location := range []string{"s3://lake/me@home/a:b", "s3://tenant:lake/t"} {
		open(t, location, options)
	}
}

func TestAMistypedLocationIsNotTakenForADirectory(t *testing.T) {
	for _, location := range []string{"s3:/lake/t", "s3a:/lake", "file:/lake", "~/lake", "~"} {
		_, err := store.Open(location, store.S3Options{})
		wantMessage(t, err, "would be a directory below this one")
	}
	for _, location := range []string{"./s3:/lake", "./~", "~lake", "12:30"} {
		open(t, location, store.S3Options{})
	}
}
