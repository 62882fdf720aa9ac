package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func columns(pairs ...string) (derived []shape.Column) {
	for pair := range slices.Chunk(pairs, 2) {
		derived = append(derived, shape.Column{Name: pair[0], Expression: pair[1]})
	}
	return derived
}

func newShape(tb testing.TB, settings shape.Settings) *shape.Shape {
	tb.Helper()
	s, err := shape.New(settings)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func schemaOf(tb testing.TB, fields string) *schema.Schema {
	tb.Helper()
	if fields == "" {
		return nil
	}
	return rowtest.Schema(tb, fields)
}

func infer(tb testing.TB, records []string) *column.Batch {
	tb.Helper()
	inference := json.Format{}.NewInference(nil)
	for _, record := range records {
		if err := inference.Observe("", []byte(record)); err != nil {
			tb.Fatal(err)
		}
	}
	s, err := inference.Schema()
	if err != nil {
		tb.Fatal(err)
	}
	return rowtest.Batch(tb, s, records...)
}

// describe prints each row and failure after its record, and then the counts.
func describe(t *testing.T, sh *shape.Shaper, records *column.Batch, budget int64) (_ string, pieces int) {
	t.Helper()
	lines, next, filtered, empty := make([]string, records.Rows()), 0, 0, 0
	for piece := range sh.Apply(records, budget) {
		if piece.First != next {
			t.Errorf("a piece starts at %d, after one that ended at %d", piece.First, next)
		}
		copied := column.NewBatch(sh.Schema())
		if err := copied.Append(piece.Rows); err != nil {
			t.Fatal(err)
		}
		for row, text := range rowtest.JSON(copied) {
			lines[piece.Records[row]] += fmt.Sprintln(piece.Records[row], text)
		}
		for _, f := range piece.Failed {
			lines[f.Record] += fmt.Sprintln(f.Record, f.Err)
		}
		next, filtered, empty, pieces = piece.End, filtered+piece.Filtered, empty+piece.Empty, pieces+1
	}
	if next != records.Rows() {
		t.Errorf("the pieces end at %d of %d", next, records.Rows())
	}
	return fmt.Sprintf("%sfiltered %d, empty %d", strings.Join(lines, ""), filtered, empty), pieces
}

func TestApply(t *testing.T) {
	const logs = "resourceLogs.scopeLogs.logRecords"
	for name, c := range map[string]struct {
		settings             shape.Settings
		table, records, want string
	}{
		"analytics": {
			settings: shape.Settings{
				Columns: columns("day", "CAST(at AS DATE)", "lat", "geo.lat", "hash", "substring(sha2(lower(email), 256), 1, 8)", "keyed", "hmac(kind)"),
				Where:   "kind <> 'heartbeat'", Drop: []string{"email", "geo.ip", "at", "kind"}, HMACKey: []byte("Jefe"),
			},
			records: `{"kind":"what do ya want for nothing?","at":"2026-01-31T23:00:00Z","email":"ABC","geo":{"lat":1.5,"ip":"10.0.0.1"}}
				{"kind":"heartbeat"}
				{"email":"x"}`,
			// The keyed hash is test case 2 of RFC 4231.
			want: `0 {"geo":{"lat":1.5},"day":"2026-01-31","lat":1.5,"hash":"ba7816bf","keyed":"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"}
				filtered 2, empty 0`,
		},
		"OpenTelemetry": {
			settings: shape.Settings{Explode: logs, Drop: []string{"resourceLogs"}, Columns: columns(
				"service", "get(filter(resourceLogs.resource.attributes, a -> a.key = 'service.name'), 0).value.stringValue",
				"time", "timestamp_micros("+logs+".timeUnixNano div 1000)", "body", logs+".body.stringValue")},
			records: `{"resourceLogs":[{"resource":{"attributes":[{"key":"pid","value":{"intValue":"7"}},{"key":"service.name","value":{"stringValue":"cart"}}]},` +
				`"scopeLogs":[{"logRecords":[{"timeUnixNano":"1544712660300000000","body":{"stringValue":"a"}},{"timeUnixNano":"1544712661000001999"}]},{"logRecords":[]}]},` +
				`{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"b"}}]}]}]}
				{"resourceLogs":[{"scopeLogs":[]}]}`,
			want: `0 {"service":"cart","time":"2018-12-13T14:51:00.3Z","body":"a"}
				0 {"service":"cart","time":"2018-12-13T14:51:01.000001Z","body":null}
				0 {"service":null,"time":null,"body":"b"}
				filtered 0, empty 1`,
		},
		"GeoJSON": {
			settings: shape.Settings{
				Explode: "features", Drop: []string{"features"},
				Columns: columns("lon", "features.geometry.coordinates[0]", "lat", "features.geometry.coordinates[1]"),
			},
			records: `{"features":[{"geometry":{"coordinates":[2.1,41.4]}},{"geometry":null}]}`,
			want: `0 {"lon":2.1,"lat":41.4}
				0 {"lon":null,"lat":null}
				filtered 0, empty 0`,
		},
		"the rows of a record land together": {
			settings: shape.Settings{Explode: "n", Columns: columns("q", "6 div n"), Where: "6 div (n - 1) > 3"},
			records: `{"n":[2,0,3]}
				{"n":[2,3]}
				{"n":[2,1]}`,
			want: `0 shape.columns.q: at position 3 ("div n"): it divides by zero; try_divide gives null instead
				1 {"n":2,"q":3}
				2 shape.where: at position 3 ("div (n - 1) > 3"): it divides by zero; try_divide gives null instead
				filtered 1, empty 0`,
		},
		"unseen fields": {
			settings: shape.Settings{Columns: columns("waits", "x + 1", "text", "lower(waits)", "n", "x.y[0]", "stored", "x", "q", "CASE WHEN id > 1 THEN 1 / coalesce(x, 0) END")},
			table:    "stored:date", records: `{"id":1,"n":5}`,
			want: `0 {"id":1,"text":null,"stored":null,"q":null}
				filtered 0, empty 0`,
		},
		"an unseen array": {settings: shape.Settings{Explode: "a.b"}, records: `{"a":[{"c":1}]}`, want: "filtered 0, empty 1"},
		"the table's types": {
			settings: shape.Settings{Columns: columns("price", "price", "n", "price * 2", "copy", "s"), Drop: []string{"s"}},
			table:    "price:decimal(5,1),n:integer,copy:struct<a:array<string>>",
			records: `{"price":"1.54","s":{"a":[1],"b":true}}
				{"price":"secret"}
				{"price":"1.2"}
				{"price":"2"}`,
			want: `0 {"price":1.5,"n":3,"copy":{"a":["1"],"b":true}}
				1 shape.columns.price: at position 1 ("price"): this string does not fit type decimal(5,1); try_cast gives null instead
				2 shape.columns.n: at position 7 ("* 2"): the value has a fraction, and its column holds integers; use round or CAST
				3 {"price":2.0,"n":4,"copy":null}
				filtered 0, empty 0`,
		},
		"drops inside arrays": {
			settings: shape.Settings{Drop: []string{"a.secret", "b.secret"}},
			records:  `{"a":[{"secret":1,"n":2},null],"b":[{"secret":1}]}`,
			want: `0 {"a":[{"n":2},null]}
				filtered 0, empty 0`,
		},
	} {
		records := infer(t, strings.Split(c.records, "\n"))
		sh, err := newShape(t, c.settings).Bind(records.Schema, schemaOf(t, c.table))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, _ := describe(t, sh, records, 1<<20); got != strings.ReplaceAll(c.want, "\t", "") {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

// The expected rows are built beside the records, from the same parts.
func TestExplodeRandomRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	tags := func() string { return oneOf("null", "[]", `["x"]`, `[null,"y","z"]`) }
	var records []string
	var want strings.Builder
	empty := 0
	for id := range 300 {
		outer, before := tags(), want.Len()
		var as []string
		for range random.IntN(4) {
			middle := tags()
			var cs []string
			for range random.IntN(4) {
				c := oneOf("null", fmt.Sprintf(`{"t":%s,"n":%s}`, tags(), oneOf("null", "1", "2")))
				cs = append(cs, c)
				fmt.Fprintf(&want, `%d {"t":%s,"a":{"t":%s,"b":{"c":%s}},"id":%[1]d}`+"\n", id, outer, middle, c)
			}
			a := fmt.Sprintf(`{"t":%s,"b":{"c":[%s]}}`, middle, strings.Join(cs, ","))
			if cs == nil {
				a = oneOf(a, "null", "{}", `{"b":{}}`)
			}
			as = append(as, a)
		}
		if want.Len() == before {
			empty++
		}
		records = append(records, fmt.Sprintf(`{"t":%s,"a":[%s],"id":%d}`, outer, strings.Join(as, ","), id))
	}
	fmt.Fprintf(&want, "filtered 0, empty %d", empty)
	s := rowtest.Schema(t, "t:array<string>,a:array<struct<t:array<string>,b:struct<c:array<struct<t:array<string>,n:long>>>>>,id:long!")
	sh, err := newShape(t, shape.Settings{Explode: "a.b.c"}).Bind(s, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, budget := range []int64{1000, 1 << 20} {
		got, pieces := describe(t, sh, rowtest.Batch(t, s, records...), budget)
		if got != want.String() || pieces > 1 != (budget == 1000) {
			t.Errorf("within %d bytes: got %d pieces with\n%.2000s", budget, pieces, got)
		}
	}
}

func TestBudget(t *testing.T) {
	small, large := `{"s":"aa","n":[1]}`, `{"s":"`+strings.Repeat("a", 400)+`","n":[1,2,3]}`
	records := infer(t, []string{small, small, large, small})
	for _, settings := range []shape.Settings{
		{Explode: "n", Columns: columns("size", "length(s)"), Drop: []string{"s", "n"}},
		{Columns: columns("size", "length(replace(s, 'a', 'bbb')) div 3L"), Drop: []string{"s", "n"}},
	} {
		sh, err := newShape(t, settings).Bind(records.Schema, nil)
		if err != nil {
			t.Fatal(err)
		}
		const want = `0 {"size":2}
1 {"size":2}
2 shaping the record would take more than the limit of 1000 bytes of memory; raise memory_limit to take it
3 {"size":2}
filtered 0, empty 0`
		if got, _ := describe(t, sh, records, 1000); got != want {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestInput(t *testing.T) {
	s := newShape(t, shape.Settings{Explode: "a.b", Columns: columns("day", "to_date(at)", "price", "round(price)"), Drop: []string{"email", "geo.ip"}})
	table := rowtest.Schema(t, "id:long!,price:long,geo:struct<lat:double>,a:struct<x:double,b:struct<y:double>>,day:date")
	for seen, want := range map[string]string{
		"": "id:long!,geo:struct<lat:double>",
		"email:string,price:double,geo:struct<ip:string,lat:long>,new:long": "id:long!,geo:struct<lat:double,ip:string>,email:string,price:double,new:long",
		"a:array<struct<x:long>>":                  "id:long!,geo:struct<lat:double>,a:array<struct<x:double>>",
		"a:struct<b:array<struct<z:long,y:long>>>": "id:long!,geo:struct<lat:double>,a:struct<x:double,b:array<struct<y:double,z:long>>>",
	} {
		input, err := s.Input(table, schemaOf(t, seen))
		if err != nil || !input.Equal(rowtest.Schema(t, want)) {
			t.Fatalf("after %q: got %v, %v", seen, input.Root.Type, err)
		}
		if again, _ := s.Input(table, input); again != input {
			t.Errorf("after %q: a second call gives %v", seen, again.Root.Type)
		}
		sh, err := s.Bind(input, table)
		if err == nil {
			_, err = schema.Merge(table, sh.Schema())
		}
		if err != nil {
			t.Errorf("after %q: %v", seen, err)
		}
	}
	if !s.Hides("Email") || !s.Hides("geo", "ip", "v4") || !s.Hides("price") || s.Hides("geo") || !s.HidesPartOf("geo") || s.HidesPartOf("id") {
		t.Error("the wrong fields are hidden")
	}
}

func TestMistakes(t *testing.T) {
	input := rowtest.Schema(t, "id:long,email:string,properties:map<string,string>,items:array<struct<price:double>>")
	for want, settings := range map[string]shape.Settings{
		`shape.columns.a: at position 1 ("lowr(email)"): there is no function "lowr"; did you mean "lower"?`: {Columns: columns("a", "lowr(email)")},
		`shape.where: at position 1 ("emial <> ''"): there is no column "emial"; did you mean "email"?`:      {Where: "emial <> ''"},
		`shape.drop: there is no field "items.prize"; did you mean "items.price"?`:                           {Drop: []string{"items.prize"}},
		`shape.explode: there is no field "item"; did you mean "items"?`:                                     {Explode: "item"},

		"only for query and chart":  {Columns: columns("a", "now()")},
		"needs a secret key":        {Columns: columns("a", "hmac(email)")},
		"appears twice":             {Columns: columns("a", "1", "A", "2")},
		"cannot name a column":      {Columns: columns("a b", "1")},
		"in backquotes":             {Drop: []string{"user-agent"}},
		"drop all of it":            {Drop: []string{"properties.email"}},
		"give the path of an array": {Explode: "id"},
		"has its type already":      {Columns: columns("id", "items")},
		"leaves no column":          {Drop: []string{"id", "email", "properties", "items"}},
	} {
		s, err := shape.New(settings)
		if err == nil {
			var sh *shape.Shaper
			if sh, err = s.Bind(input, input); err == nil && sh.Unseen() != nil {
				err = sh.Unseen()[0]
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkApply(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []string
	for id := range 4096 {
		records = append(records, fmt.Sprintf(`{"id":%d,"at":"2026-01-31T10:00:00Z","kind":%q,"email":"User%d@example.com","price":%.2f,"geo":{"lat":41.4,"lon":2.1}}`,
			id, []string{"view", "view", "cart", "buy", "heartbeat"}[random.IntN(5)], random.IntN(1e6), 100*random.Float64()))
	}
	batch := infer(b, records)
	for name, derived := range map[string][]shape.Column{
		"fields": columns("day", "CAST(at AS DATE)", "lat", "geo.lat"),
		"hash":   columns("day", "CAST(at AS DATE)", "hash", "sha2(lower(email), 256)"),
	} {
		b.Run(name, func(b *testing.B) {
			sh, err := newShape(b, shape.Settings{Columns: derived, Where: "kind <> 'heartbeat'", Drop: []string{"email"}}).Bind(batch.Schema, nil)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				for piece := range sh.Apply(batch, 1<<30) {
					b.ReportMetric(float64(piece.Rows.Rows()), "rows")
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
		})
	}
}
