package qbeast

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// points returns records of x and y that are spread evenly from 0 to 1.
func points(random *rand.Rand, n int) []string {
	return generate(n, func(int) string { return fmt.Sprintf(`{"x":%f,"y":%f}`, random.Float64(), random.Float64()) })
}

const unitSquare = `{"x_min":0,"x_max":1,"y_min":0,"y_max":1}`

func TestDegenerateRowsAreIndexed(t *testing.T) {
	for name, distinct := range map[string][]string{
		"one null":  {`{}`},
		"one value": {`{"x":0.5,"y":0.5}`},
		"some null": {`{"x":0.5}`, `{"y":0.25}`, `{}`},
		"corners":   {`{"x":0,"y":0}`, `{"x":0,"y":1}`, `{"x":1,"y":0}`, `{"x":1,"y":1}`, `{"x":-0.0,"y":0.5}`},
	} {
		for _, stats := range []string{"", unitSquare} {
			t.Run(name, func(t *testing.T) {
				m := newModel(t, "x:double,y:double")
				settings := Settings{Columns: on(t, "x,y"), CubeSize: 20, ColumnStats: stats}
				for range 3 {
					for _, f := range m.append(settings, generate(300, func(i int) string { return distinct[i%len(distinct)] })...) {
						if len(f.records) > 2*settings.CubeSize {
							t.Fatalf("a file has %d rows", len(f.records))
						}
					}
				}
				m.rewrite(1, func(modelFile) bool { return true })
				m.wantRows("0:0 1:900")
			})
		}
	}
}

func TestEveryFileIsSoundAlone(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(options ...string) string { return options[random.IntN(len(options))] }
			specs := []string{
				"i" + pick("", ":hash", ":quantiles"), "l" + pick("", ":hash", ":quantiles"), "f" + pick("", ":quantiles"),
				"d" + pick("", ":quantiles"), "m" + pick("", ":hash"), "s" + pick("", ":histogram", ":quantiles"), "t" + pick("", ":quantiles"),
			}
			random.Shuffle(len(specs), func(i, j int) { specs[i], specs[j] = specs[j], specs[i] })
			settings := Settings{Columns: on(t, strings.Join(specs[:1+random.IntN(len(specs))], ",")), CubeSize: 1 + random.IntN(40)}

			m := newModel(t, "i:integer,l:long,f:float,d:double,m:decimal(20,2),s:string,t:timestamp")
			for step := range 6 {
				spread := 1 + random.IntN(1<<random.IntN(16))
				field := func(name, format string, odd ...string) string {
					value := fmt.Sprintf(format, step*spread/2+random.IntN(spread))
					if random.IntN(30) == 0 {
						value = pick(append(odd, "null")...)
					}
					return fmt.Sprintf("%q:%s", name, value)
				}
				m.append(settings, generate(1+random.IntN(200), func(int) string {
					return "{" + strings.Join([]string{
						field("i", "%d", "-2147483648"), field("l", "%d", "9223372036854775807"), field("f", "%d.1", `"Infinity"`),
						field("d", "%d.7", `"NaN"`, "-1e300", "-0.0"), field("m", "%d.25"), field("s", `"%x"`, `""`, `"😀"`),
						field("t", `"2026-01-01T00:00:00.%06dZ"`, `"0001-01-01T00:00:00Z"`),
					}, ",") + "}"
				})...)
				if random.IntN(2) == 0 {
					m.rewrite(m.files[random.IntN(len(m.files))].Revision, func(modelFile) bool { return random.IntN(2) == 0 })
				}
			}
		})
	}
}

func TestAFileThatLosesItsCutsIsUnsoundUntilTheyAreRestored(t *testing.T) {
	m := newModel(t, "x:double,y:double")
	var broken int
	for _, f := range m.append(Settings{Columns: on(t, "x,y"), CubeSize: 20}, points(rand.New(rand.NewPCG(1, 1)), 1000)...) {
		if missing := m.index().MissingCuts(f.Blocks); missing != nil {
			t.Errorf("a sound file misses %v", missing)
		}
		f.Blocks = slices.DeleteFunc(f.Blocks, func(b Block) bool { return b.Rows == 0 })
		if len(m.faults(m.index(), f)) > 0 {
			broken++
		}
		f.Blocks = append(f.Blocks, m.index().MissingCuts(f.Blocks)...)
		if faults := m.faults(m.index(), f); len(faults) > 0 {
			t.Error(faults)
		}
	}
	if broken == 0 {
		t.Error("no file needed its empty blocks")
	}
}

func TestASmallAppendToALargeTableAddsAlmostNothingToTheRoot(t *testing.T) {
	m, random := newModel(t, "x:double,y:double"), rand.New(rand.NewPCG(1, 1))
	m.append(Settings{Columns: on(t, "x,y"), CubeSize: 200, ColumnStats: unitSquare}, points(random, 20_000)...)
	root := func() int64 { return m.metrics(1).Inner.Levels[0].CubeRows.Mean }
	before := root()
	m.append(Settings{}, points(random, 200)...)
	// On its own the append would fit in the root. Its share of the root is two rows.
	if added := root() - before; before < 160 || before > 240 || added > 8 {
		t.Errorf("the root had %d rows, and got %d more", before, added)
	}
}

func TestASettingThatChangesStartsOneRevision(t *testing.T) {
	m, rows := newModel(t, "x:double,y:double"), points(rand.New(rand.NewPCG(1, 1)), 50)
	for _, settings := range []Settings{
		{Columns: on(t, "x,y"), CubeSize: 10, ColumnStats: unitSquare},
		{CubeSize: 20},
		{ColumnStats: `{'x_min':-5,'x_max':5}`},
		{Columns: on(t, "X,y:quantiles")},
	} {
		m.append(settings, rows...)
		m.append(settings, rows...)
		m.append(Settings{}, rows...)
	}
	m.append(Settings{Columns: on(t, "x,y")}, rows...)
	m.wantRows("0:0 1:150 2:150 3:150 4:200")
	if got := m.index().Settings; got.Columns.String() != "x:linear,y:quantiles" || got.CubeSize != 20 {
		t.Errorf("the table is left with %+v", got)
	}
	if got := m.properties["qbeast.revision.4"]; !strings.Contains(got, `"minNumber":-5.0,"maxNumber":5.0`) {
		t.Errorf("x has lost its range: %s", got)
	}
}

func TestAbsurdRowsShareOneOverflowRevision(t *testing.T) {
	m, rows := newModel(t, "x:double,y:double"), points(rand.New(rand.NewPCG(1, 1)), 50)
	m.append(Settings{Columns: on(t, "x,y"), CubeSize: 10}, append(rows, `{"x":"NaN"}`)...)
	m.append(Settings{}, `{"x":1e30}`, `{"y":"-Infinity"}`)
	m.append(Settings{}, `{"x":10}`)
	m.rewrite(Overflow, func(modelFile) bool { return true })
	m.wantRows("0:0 1:50 2:1 1000000:3")
	if got := m.metrics(Overflow); m.index().Newest != 2 || got.Height != 1 || got.BlockRows.Count != 1 {
		t.Errorf("the newest revision is %d, and the overflow is %+v", m.index().Newest, got)
	}
}

func TestAWriterIsStaleWhenAnotherTakesItsRevisionNumber(t *testing.T) {
	m := newModel(t, "x:long")
	m.append(Settings{Columns: on(t, "x")}, `{"x":1}`, `{"x":9}`)
	inside, err := m.writer(Settings{})
	must(t, err)
	outside, err := m.writer(Settings{})
	must(t, err)
	_, err = inside.Index(m.batch(`{"x":5}`))
	must(t, err)
	_, err = outside.Index(m.batch(`{"x":50}`))
	must(t, err)
	m.append(Settings{}, `{"x":-50}`)
	if inside.IsStale(m.index()) || !outside.IsStale(m.index()) {
		t.Errorf("stale: the writer to revision 1 %t, and the one to a new revision %t", inside.IsStale(m.index()), outside.IsStale(m.index()))
	}
}

func TestAutoPrefersATimeAndThenWhatIsLeastCorrelated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	rows := generate(2000, func(i int) string {
		rare := "null"
		if i%10 == 0 {
			rare = fmt.Sprint(random.Int32())
		}
		return fmt.Sprintf(`{"seq":%d,"same":1,"rare":%s,"flag":true,"drift":%d,"name":"%x","price":%f,"at":"2026-01-01T00:%02d:%02dZ"}`,
			i, rare, i+random.IntN(3000), random.Int32(), math.Exp(5*random.Float64()), i/60, i%60)
	})
	for limit, want := range map[int]string{
		1: "at:linear",
		3: "at:linear,price:linear,name:hashing",
		9: "at:linear,price:linear,name:hashing,drift:linear",
	} {
		m := newModel(t, "seq:long,same:long,rare:long,flag:boolean,drift:long,name:string,price:double,at:timestamp")
		w, err := m.writer(Settings{Auto: limit})
		must(t, err)
		m.commit(w, rows)
		if got := m.index().Settings.Columns.String(); got != want {
			t.Errorf("at most %d: got %s, want %s", limit, got, want)
		}
		_, why := w.Choice()
		for _, reason := range []string{"at is a time", "same (constant)", "rare (mostly null)", "seq (follows at)"} {
			if !strings.Contains(why, reason) {
				t.Errorf("%q does not say %q", why, reason)
			}
		}
	}

	m := newModel(t, "same:long")
	w, err := m.writer(Settings{Auto: 3})
	must(t, err)
	_, err = w.Index(m.batch(`{"same":1}`, `{"same":1}`))
	wantError(t, err, "name them with --columns-to-index: passed over same (constant)")
}
