package keyindex

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// file is a data file that has these keys, and counts how often it is read. A negative key is null.
type file struct {
	table  string
	name   string
	keys   []int64
	builds int
}

func (f *file) source(t *testing.T) Source {
	t.Helper()
	rows := column.NewBatch(rowtest.Schema(t, "id:long,at:long"))
	binding, _ := keyed.Key{Columns: []string{"id"}, OrderBy: "at"}.Bind(rows.Schema)
	return Source{Table: f.table, Identity: f.name, Build: func(b *Builder) error {
		f.builds++
		for keys := range slices.Chunk(f.keys, 1000) {
			rows.Truncate(0)
			for _, key := range keys {
				if rows.Columns[1].AppendWord(-key, 0); key < 0 {
					rows.Columns[0].AppendNull(0, 0)
				} else {
					rows.Columns[0].AppendWord(key, 0)
				}
			}
			b.Add(binding, rows)
		}
		return nil
	}}
}

// check looks up keys, which ascend, and holds the answer against the file.
func (f *file) check(t *testing.T, c *Cache, keys ...int64) {
	t.Helper()
	var ids []keyed.ID
	for _, key := range keys {
		ids = append(ids, keyed.ID{Lead: key})
	}
	var got, want []uint32
	err := c.Use([]Source{f.source(t)}, func(indexes []*Index) error {
		got = nil
		return indexes[0].Find(ids, func(id int, e Entry) {
			if got = append(got, e.Row); f.keys[e.Row] != keys[id] || e.Order != -keys[id] {
				t.Errorf("key %d has the entry %+v", keys[id], e)
			}
		})
	})
	for row, key := range f.keys {
		if _, isWanted := slices.BinarySearch(keys, key); isWanted {
			want = append(want, uint32(row))
		}
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("of %d rows, found %d and want %d: %v", len(f.keys), len(got), len(want), err)
	}
}

func randomFile(random *rand.Rand, name string, rows int, keys int64) *file {
	f := &file{name: name}
	for range rows {
		f.keys = append(f.keys, random.Int64N(keys+1)-1)
	}
	return f
}

func TestFindAcrossBlocksAndRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []struct {
		rows int
		keys int64
	}{{0, 1}, {1, 1}, {blockEntries, 1 << 40}, {3 * blockEntries, 2}, {5000, 4000}, {runBlocks*blockEntries + 700, 100_000}} {
		f, c := randomFile(random, "f", size.rows, size.keys), NewCache("", 1<<30)
		for _, count := range []int{0, 1, 30, 3000} {
			keys := []int64{0, size.keys}[:min(count, 2)]
			for range count {
				keys = append(keys, random.Int64N(size.keys))
			}
			slices.Sort(keys)
			f.check(t, c, slices.Compact(keys)...)
		}
		if f.builds != 1 {
			t.Errorf("an index was built %d times", f.builds)
		}
	}
}

func TestRepeats(t *testing.T) {
	a, b := &file{name: "a", keys: []int64{1, 2, 2, 3, -1, 5}}, &file{name: "b", keys: []int64{5, -1, 4, 2, 3}}
	var got [][2]int
	err := NewCache("", 1<<30).Use([]Source{a.source(t), b.source(t), (&file{name: "empty"}).source(t)}, func(indexes []*Index) error {
		return Repeats(indexes, func(h Holder) bool { return h.Index == 1 || h.ID.Lead != 3 }, func(same []Holder) {
			for _, h := range same {
				got = append(got, [2]int{h.Index, int(h.Row)})
			}
		})
	})
	if want := [][2]int{{0, 1}, {0, 2}, {1, 3}, {0, 5}, {1, 0}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestTheDiskMayDoAnything(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	dir := filepath.Join(t.TempDir(), "keys")
	f, path := randomFile(random, "f", 2000, 3), filepath.Join(dir, nameOf("", "f"))
	f.check(t, NewCache(dir, 1<<30), 0, 1, 2)
	c := NewCache(dir, 1<<30)
	if f.check(t, c, 0, 1, 2); f.builds != 1 {
		t.Errorf("a restart built the index again")
	}
	for round := range 60 {
		data, _ := os.ReadFile(path)
		switch at := max(len(data)-1-random.IntN([]int{300, 30000}[round%2]), 0); {
		case round%10 == 9 || len(data) == 0:
			_ = os.RemoveAll(dir)
		case round%3 == 0:
			_ = os.Truncate(path, int64(at))
		default:
			data[at] ^= 1 << random.IntN(8)
			_ = os.WriteFile(path, data, 0o600)
		}
		if round%4 < 2 {
			c = NewCache(dir, 1<<30)
		}
		f.check(t, c, 0, 1, 2)
	}
}

func TestTheCacheStaysInsideItsLimit(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "another's"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	hot := &file{name: "hot", keys: []int64{1}}
	for _, names := range []string{"abcd", "efgh"} { // The second run counts the files of the first.
		c := NewCache(dir, 3*leastCharge)
		for _, name := range names {
			hot.check(t, c, 1)
			(&file{name: string(name), keys: []int64{1}}).check(t, c, 1)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 4 || hot.builds != 1 {
		t.Errorf("the directory has %v, and the index in steady use was built %d times", entries, hot.builds)
	}
	hot.check(t, NewCache(dir, 1), 1) // An index larger than the limit is still used.
}

func TestATableKeepsOnlyItsListedIndexesOfAnEarlierRun(t *testing.T) {
	dir := t.TempDir()
	kept, gone, others := &file{table: "a", name: "kept"}, &file{table: "a", name: "gone"}, &file{table: "b", name: "gone"}
	for _, f := range []*file{kept, gone, others} {
		f.check(t, NewCache(dir, 1<<30))
	}
	c := NewCache(dir, 1<<30)
	c.KeepOnly("a", []string{"kept"})
	for f, want := range map[*file]int{kept: 1, gone: 2, others: 1} {
		if f.check(t, c); f.builds != want {
			t.Errorf("%s of table %s was built %d times, want %d", f.name, f.table, f.builds, want)
		}
	}
}

func TestADirectoryThatCannotBeWritten(t *testing.T) {
	err := NewCache(os.DevNull, 1<<30).Use([]Source{(&file{}).source(t)}, func([]*Index) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "key_cache.directory") {
		t.Errorf("got %v", err)
	}
}
