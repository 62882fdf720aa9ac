package keyed_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func idsOf(t *testing.T, fields string, columns []string, records ...string) (ids []keyed.ID) {
	t.Helper()
	rows := rowtest.Batch(t, rowtest.Schema(t, fields), records...)
	binding, err := keyed.Key{Columns: columns}.Bind(rows.Schema)
	if err != nil {
		t.Fatal(err)
	}
	for row := range rows.Rows() {
		id, _ := binding.ID(rows, row)
		ids = append(ids, id)
	}
	return ids
}

func TestIDsTellKeysApart(t *testing.T) {
	ids := idsOf(t, "a:string,b:string", []string{"a", "b"},
		`{"a":"xy","b":"z"}`, `{"a":"x","b":"yz"}`, `{"a":"","b":"xyz"}`, `{"a":"long prefix 1","b":""}`, `{"a":"long prefix 2","b":""}`, `{"a":"x\u0000","b":"yz"}`)
	slices.SortFunc(ids, keyed.ID.Compare)
	if distinct := len(slices.Compact(ids)); distinct != 6 {
		t.Errorf("6 keys have %d IDs", distinct)
	}
	for _, columns := range [][]string{{"n"}, {"n", "s"}} {
		if narrow, wide := idsOf(t, "n:integer,s:string", columns, `{"n":-7,"s":"a"}`), idsOf(t, "s:string,n:long", columns, `{"n":-7,"s":"a"}`); narrow[0] != wide[0] {
			t.Errorf("the key %s has the ID %v as an integer and %v as a long", columns, narrow, wide)
		}
	}
}

func TestLeadsSortAsValuesDo(t *testing.T) {
	for fields, values := range map[string][]string{
		"k:string":        {`""`, `"A"`, `"a"`, `"ab"`, `"é"`},
		"k:long":          {"-9223372036854775808", "-1", "0", "9223372036854775807"},
		"k:decimal(38,0)": {"-1e30", "-1", "0", "1e30"},
	} {
		var records []string
		for _, v := range values {
			records = append(records, `{"k":`+v+`}`)
		}
		if ids := idsOf(t, fields, []string{"k"}, records...); !slices.IsSortedFunc(ids, func(a, b keyed.ID) int { return cmp.Compare(a.Lead, b.Lead) }) {
			t.Errorf("%s: the leads of %s are %v", fields, values, ids)
		}
	}
}

func TestBindRefusesWhatCannotBeAKey(t *testing.T) {
	s := rowtest.Schema(t, "id:long,x:double,s:string,at:struct<y:long>")
	for reason, key := range map[string]keyed.Key{
		`no column "di"`:    {Columns: []string{"di"}},
		"cannot be a key":   {Columns: []string{"id", "x"}},
		"is nested":         {Columns: []string{"at.y"}},
		"must be a date, a": {Columns: []string{"id"}, OrderBy: "s"},
	} {
		if _, err := key.Bind(s); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%+v: got %v, want %q", key, err, reason)
		}
	}
}

func TestSortedIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, leads := range [][]int64{{0}, {1, 2, 3}, {math.MinInt64, -1, 0, 1, math.MaxInt64 - 1, math.MaxInt64}} {
		for _, n := range []int{0, 1, 2, 255, 256, 1000} {
			ids := make([]keyed.ID, n)
			for i := range ids {
				ids[i] = keyed.ID{Lead: leads[random.IntN(len(leads))], High: random.Uint64N(3), Low: random.Uint64N(3)}
			}
			want := column.Sequence(n)
			slices.SortStableFunc(want, func(a, b uint32) int { return ids[a].Compare(ids[b]) })
			if got := keyed.Sorted(n, func(i uint32) keyed.ID { return ids[i] }); !slices.Equal(got, want) {
				t.Errorf("%d IDs with the leads %v: got %v, want %v", n, leads, got, want)
			}
		}
	}
}

func TestOneKeysChanges(t *testing.T) {
	put := func(order int64) keyed.Change { return keyed.Change{Order: order} }
	remove, tombstone, truncate := keyed.Change{Op: keyed.Delete, Order: 5}, keyed.Change{Op: keyed.Tombstone}, keyed.Change{Op: keyed.Truncate}
	row := func(order int64) keyed.Held { return keyed.Held{Exists: true, Order: order} }
	from := func(partition int32, offset int64) keyed.Held {
		return keyed.Held{Exists: true, Order: 5, Origin: &keyed.Origin{Topic: "t", Partition: partition, Offset: offset}}
	}
	late := keyed.Rule{Late: &keyed.Late{Origins: []keyed.Origin{{Topic: "t", Offset: 20}, {Topic: "t", Offset: 10}}}}
	assuming := keyed.Rule{Late: &keyed.Late{Origins: late.Late.Origins, AssumesNewest: true}}
	for name, c := range map[string]struct {
		rule    keyed.Rule
		held    keyed.Held
		changes []keyed.Change
		want    string
	}{
		"the later wins a tie":                  {held: row(5), changes: []keyed.Change{put(5), put(5)}, want: "true [1] {0 2 0 0 0} 0"},
		"the higher order wins":                 {held: row(5), changes: []keyed.Change{put(7), put(6)}, want: "true [0] {0 1 0 1 0} 0"},
		"a null order is lowest":                {held: row(-9), changes: []keyed.Change{put(keyed.Unordered)}, want: "false [] {0 0 0 1 0} 0"},
		"an old delete loses":                   {held: row(6), changes: []keyed.Change{remove}, want: "false [] {0 0 0 1 0} 0"},
		"a tombstone never loses":               {held: row(6), changes: []keyed.Change{tombstone, tombstone}, want: "true [] {0 0 1 1 0} 0"},
		"a delete leaves no order":              {held: row(5), changes: []keyed.Change{remove, put(1)}, want: "true [1] {1 0 1 0 0} 0"},
		"a truncate undoes what came before":    {changes: []keyed.Change{put(9), truncate, put(1)}, want: "false [2] {1 0 0 0 0} 0"},
		"the first stays":                       {rule: keyed.Rule{KeepsFirst: true}, changes: []keyed.Change{put(0), put(0)}, want: "false [0] {1 0 0 1 0} 0"},
		"a late insert may follow a delete":     {rule: late, changes: []keyed.Change{put(5)}, want: "false [] {0 0 0 0 0} 1"},
		"a late tie needs an offset":            {rule: late, held: row(5), changes: []keyed.Change{put(5)}, want: "false [] {0 0 0 0 0} 1"},
		"another partition's offset is no help": {rule: late, held: from(1, 3), changes: []keyed.Change{tombstone}, want: "false [] {0 0 0 0 0} 1"},
		"late changes go by offset":             {rule: late, held: from(0, 15), changes: []keyed.Change{put(5), tombstone}, want: "true [0] {0 1 0 1 0} 0"},
		"an assumption inserts":                 {rule: assuming, changes: []keyed.Change{put(5)}, want: "false [0] {1 0 0 0 0} 0"},
		"an assumption yields to knowledge":     {rule: assuming, held: from(0, 30), changes: []keyed.Change{put(5)}, want: "false [] {0 0 0 1 0} 0"},
		"a late truncate is never applied":      {rule: assuming, changes: []keyed.Change{truncate, put(5)}, want: "false [1] {1 0 0 0 0} 1"},
	} {
		changes := &keyed.Changes{Key: keyed.Key{Columns: []string{"id"}, OrderBy: "at"}}
		for i, change := range c.changes {
			change.Row, change.Record = uint32(i), uint32(i)
			changes.List = append(changes.List, change)
		}
		o := changes.Plan(c.rule).Resolve([]keyed.Held{c.held})
		if got := fmt.Sprint(o.Replaces[0], o.Lands, o.Counts, len(o.Undecided)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
