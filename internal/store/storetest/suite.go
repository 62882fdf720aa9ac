package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// largeSize is above the 16 MiB at which minio-go and Google's client upload in parts, unless they are told not to.
const largeSize = 17 << 20

// Run checks the contract of [store.Store]. open returns an empty store.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	t.Helper()
	run := func(name string, check func(suite)) { t.Run(name, func(t *testing.T) { check(suite{t, open(t)}) }) }
	run("missing objects", suite.missing)
	run("put replaces and create does not", suite.overwrites)
	run("one of 16 racers wins", suite.race)
	run("one wins above the size at which SDKs split an upload", suite.largeRace)
	run("ranges", suite.ranges)
	run("listing", suite.listing)
	run("odd names", suite.oddNames)
	run("many objects", suite.manyObjects)
	run("folders", suite.folders)
	run("clock", suite.clock)
	run("probe", suite.probe)
}

type suite struct {
	*testing.T
	store store.Store
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (s suite) put(name, data string) {
	s.Helper()
	must(s, s.store.Put(s.Context(), name, []byte(data)))
}

func (s suite) wantError(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Errorf("got error %v, want %v", got, want)
	}
}

func (s suite) wantObject(name, want string) {
	s.Helper()
	if got, err := s.store.Get(s.Context(), name); err != nil || string(got) != want {
		s.Errorf("Get(%q) = %.40q, %v; want %.40q", name, got, err, want)
	}
}

// wantList takes "name:size" for an object, and "name/" for a directory.
func (s suite) wantList(dir, after string, want ...string) {
	s.Helper()
	entries, err := s.store.List(s.Context(), dir, after)
	must(s, err)
	var got []string
	for _, entry := range entries {
		if entry.IsDir() {
			got = append(got, entry.Name()+"/")
			continue
		}
		got = append(got, fmt.Sprintf("%s:%d", entry.Name(), entry.Size()))
		if time.Since(entry.ModTime()).Abs() > time.Hour {
			s.Errorf("%q was just written, but is dated %v", entry.Name(), entry.ModTime())
		}
	}
	if !slices.Equal(got, want) {
		s.Errorf("List(%q, %q) = %q, want %q", dir, after, got, want)
	}
}

func (s suite) missing() {
	_, err := s.store.Get(s.Context(), "a/b")
	s.wantError(err, fs.ErrNotExist)
	s.wantError(s.store.ReadAt(s.Context(), "a/b", make([]byte, 1), 0), fs.ErrNotExist)
	s.wantError(s.store.Delete(s.Context(), "a/b"), nil)
	s.wantList("", "")
	s.wantList("a", "")
}

func (s suite) overwrites() {
	data := []byte("first")
	must(s, s.store.Create(s.Context(), "a/b", data))
	clear(data)
	s.wantError(s.store.Create(s.Context(), "a/b", []byte("second")), fs.ErrExist)
	s.wantObject("a/b", "first")
	s.put("a/b", "third")
	s.wantObject("a/b", "third")
	must(s, s.store.Delete(s.Context(), "a/b"))
	must(s, s.store.Create(s.Context(), "a/b", []byte("fourth")))
	s.wantList("a", "", "b:6")
}

func (s suite) race() {
	for round := range 4 {
		s.raceFor(fmt.Sprint("log/", round), 16, 4096)
	}
}

func (s suite) largeRace() { s.raceFor("large", 3, largeSize) }

func (s suite) raceFor(name string, count, size int) {
	results := make([]error, count)
	content := func(racer int) []byte { return bytes.Repeat([]byte{'a' + byte(racer)}, size) }
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() { results[i] = s.store.Create(s.Context(), name, content(i)) })
	}
	racers.Wait()
	winner := slices.Index(results, nil)
	if winner < 0 {
		s.Fatalf("no racer won: %v", results)
	}
	for _, err := range slices.Delete(results, winner, winner+1) {
		s.wantError(err, fs.ErrExist)
	}
	s.wantObject(name, string(content(winner)))
}

func (s suite) ranges() {
	const digits = "0123456789"
	s.put("digits", digits)
	for _, r := range [][2]int{{0, 1}, {0, 10}, {3, 7}, {9, 10}, {0, 0}, {4, 4}, {0, 11}, {9, 11}, {10, 11}, {20, 21}} {
		p := make([]byte, r[1]-r[0])
		err := s.store.ReadAt(s.Context(), "digits", p, int64(r[0]))
		if r[1] > len(digits) {
			s.wantError(err, store.ErrShort)
		} else if err != nil || string(p) != digits[r[0]:r[1]] {
			s.Errorf("range %v = %q, %v", r, p, err)
		}
	}
}

func (s suite) listing() {
	for name := range strings.FieldsSeq("b a.x a/1 a/2 a/deep/3 a0 ab/4") {
		s.put(name, name)
	}
	s.wantList("", "", "a/", "a.x:3", "a0:2", "ab/", "b:1")
	s.wantList("", "a", "a.x:3", "a0:2", "ab/", "b:1")
	s.wantList(".", "a0", "ab/", "b:1")
	s.wantList("a", "", "1:3", "2:3", "deep/")
	s.wantList("a", "1", "2:3", "deep/")
	s.wantList("a", "z")
	s.wantList("a/deep", "", "3:8")
}

func (s suite) oddNames() {
	const dir = "p=a b+c%20d"
	s.put(dir+"/é +%41?#&", "odd")
	s.wantObject(dir+"/é +%41?#&", "odd")
	s.wantList(dir, "", "é +%41?#&:3")
	s.wantList(dir, "é +", "é +%41?#&:3")
	s.wantList("", "p=a b", dir+"/")
	s.wantError(s.store.Create(s.Context(), dir+"/é +%41?#&", nil), fs.ErrExist)
	must(s, s.store.Delete(s.Context(), dir+"/é +%41?#&"))
	s.wantList(dir, "")
}

// manyObjects takes several pages of a store whose pages have PageSize entries.
func (s suite) manyObjects() {
	var want []string
	for i := range 3*PageSize + 1 {
		s.put(fmt.Sprintf("log/%02d", i), "x")
		want = append(want, fmt.Sprintf("%02d:1", i))
	}
	s.wantList("log", "", want...)
	s.wantList("log", "02", want[3:]...)
}

// folders holds for a store that keeps them as objects, and for one that does not.
func (s suite) folders() {
	s.put("a/empty", "")
	s.put("a/b/c", "c")
	s.wantObject("a/empty", "")
	s.wantError(s.store.ReadAt(s.Context(), "a/empty", make([]byte, 1), 0), store.ErrShort)
	s.wantList("a", "", "b/", "empty:0")
	must(s, s.store.Delete(s.Context(), "a/b/c"))
	s.wantList("a/b", "")
	must(s, s.store.Create(s.Context(), "a/b/c", []byte("again")))
	s.wantList("a/b", "", "c:5")
}

func (s suite) clock() {
	for range 2 {
		if now, err := store.Now(s.Context(), s.store); err != nil || time.Since(now).Abs() > time.Hour {
			s.Errorf("the store's time is %v, with error %v", now, err)
		}
	}
}

func (s suite) probe() {
	must(s, store.Probe(s.Context(), s.store))
	s.wantList("", "")
}
