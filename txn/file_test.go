package txn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnyAddComesBackAsItWasPacked(t *testing.T) {
	pieces := []string{
		":", ":", ":", `"`, `"`, ",", "{", "}", "[", "]", "-", "0", "7", "00", "1.5e3", `\`, " ", "\x00", "\xff", "é", "null",
		"2147483647", "999999999999999999", "9223372036854775807", "18446744073709551616", strings.Repeat("long", 40),
	}
	var p packer
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 1))
		text := func() (s string) {
			for range r.IntN(12) {
				s += pieces[r.IntN(len(pieces))]
			}
			return s
		}
		add := &Add{Path: text(), PartitionValues: StringMap{}, Size: r.Int64(), ModificationTime: r.Int64(), DataChange: r.IntN(2) == 0, Stats: text()}
		for range r.IntN(3) {
			add.PartitionValues[pieces[r.IntN(4)]] = pieces[r.IntN(4)]
		}
		if r.IntN(4) > 0 {
			add.Tags = StringMap{text(): text(), text(): text(), "maybe null": ""}
			add.nulls = []nullEntries{nil, {{"tags", "maybe null"}}}[r.IntN(2)]
		}
		f := p.pack(add)
		if got := f.Add(); !reflect.DeepEqual(got, add) {
			t.Fatalf("seed %d: got %#v, want %#v", seed, got, add)
		}
		for name, want := range add.Tags {
			if got, found := f.Tag(name); got != want || found == slices.Contains(add.nulls, mapEntry{"tags", name}) {
				t.Fatalf("seed %d: the tag %q is %q, %v; want %q", seed, name, got, found, want)
			}
		}
	}
}

func TestFilesThatAreAlikeKeepOnlyTheirValues(t *testing.T) {
	file := func(n int) *File {
		return Pack(&Add{
			Stats: fmt.Sprintf(`{"numRecords":%d,"minValues":{"brand":"b%[1]d","price":-%[1]d.5},"nullCount":{"brand":0}}`, n),
			Tags:  StringMap{"packing": fmt.Sprint("k", n), "blocks": fmt.Sprintf(`[{"cubeId":"wg","minWeight":-%d,"maxWeight":2147483647}]`, n)},
		})
	}
	if a, b := file(1), file(100); a.form != b.form || len(b.values) > 40 {
		t.Errorf("the frames are %q and %q, and the values %q", a.form.Value().frames, b.form.Value().frames, b.values)
	}
}

// rangeCounter notes the ranged reads of a store, and the longest read of any kind.
type rangeCounter struct {
	Store
	reads, longest atomic.Int64
}

func (c *rangeCounter) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := c.Store.Get(ctx, name)
	c.longest.Store(max(c.longest.Load(), int64(len(data))))
	return data, err
}

func (c *rangeCounter) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	c.reads.Add(1)
	c.longest.Store(max(c.longest.Load(), int64(len(p))))
	return c.Store.ReadAt(ctx, name, p, offset)
}

func TestALargeCheckpointIsFetchedARowGroupAtATime(t *testing.T) {
	const groups = 5
	s := newTable(t)
	l, many := open(t, s), appending("a")
	for i := range groups * checkpointRows {
		add := &Add{Path: fmt.Sprint(i)}
		for part := range 8 {
			add.Stats += fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i, part)))
		}
		many.Adds = append(many.Adds, add)
	}
	must(t, try(t, l, many))
	must(t, try(t, l, appending("b")))
	cleanUp(t, s)

	counted := &rangeCounter{Store: s}
	if !slices.Equal(state(t, open(t, counted)), state(t, l)) {
		t.Error("the checkpoint differs from the commits")
	}
	if reads, longest := counted.reads.Load(), counted.longest.Load(); reads < groups || reads > groups+4 || longest > wholeCheckpointBytes/2 {
		t.Errorf("it took %d ranged reads, and the longest read had %d bytes", reads, longest)
	}
}
