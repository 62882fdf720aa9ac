package store_test

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func directory(t *testing.T, path string) store.Store {
	t.Helper()
	s, err := local.New(path)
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
		return directory(t, filepath.Join(t.TempDir(), "new", "table"))
	})
}

func TestAPartitionsFolderGoesWithItsLastFile(t *testing.T) {
	s := directory(t, filepath.Join(t.TempDir(), "root=1"))
	names := []string{"day=1/hour=1/a", "day=1/hour=2/b", "day=2/hour=1/c"}
	for _, name := range names {
		if err := s.Put(t.Context(), name, nil); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range []int{2, 1, 0} {
		err := s.Delete(t.Context(), names[i])
		if days, readErr := os.ReadDir(s.Location()); err != nil || readErr != nil || len(days) != want {
			t.Errorf("without %s there are %v, %v, %v; want %d folders", names[i], days, err, readErr, want)
		}
	}
}

func TestAWriteOutlastsTheRemovalOfItsFolder(t *testing.T) {
	s := directory(t, t.TempDir())
	var writers sync.WaitGroup
	for _, name := range []string{"day=1/hour=1/a", "day=1/hour=1/b"} {
		writers.Go(func() {
			for range 100 {
				err := s.Put(t.Context(), name, nil)
				if err == nil {
					_, err = s.Get(t.Context(), name)
				}
				if err := cmp.Or(err, s.Delete(t.Context(), name)); errors.Is(err, fs.ErrNotExist) || fault.IsPermanent(err) {
					t.Errorf("this would not be tried again: %v", err)
				}
			}
		})
	}
	writers.Wait()
}

func TestADanglingLinkIsNoRace(t *testing.T) {
	link := filepath.Join(t.TempDir(), "lake")
	if err := os.Symlink("unmounted", link); err != nil {
		t.Fatal(err)
	}
	if err := directory(t, filepath.Join(link, "events")).Put(t.Context(), "a", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestProbeRefusesAServerThatIgnoresTheCondition(t *testing.T) {
	server := storetest.StartS3(t, "lake", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-None-Match")
			next.ServeHTTP(w, r)
		})
	})
	s, err := s3.New("lake", "t", server.Options())
	if err != nil {
		t.Fatal(err)
	}
	wantMessage(t, store.Probe(t.Context(), s), "despite If-None-Match")
}

func TestADirectorySaysWhichFailuresWaitingDoesNotMend(t *testing.T) {
	s := directory(t, t.TempDir())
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
