package buffer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

// shaped takes the derived columns as names and expressions in turn.
func shaped(t *testing.T, layout record.Layout, steps shape.Settings, columns ...string) record.Layout {
	t.Helper()
	for pair := range slices.Chunk(columns, 2) {
		steps.Columns = append(steps.Columns, shape.Column{Name: pair[0], Expression: pair[1]})
	}
	layout, err := layout.WithShape(steps)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestShapedRecordsGiveTheSameRowsAfterARestart(t *testing.T) {
	records := []string{`{"id":1,"key":"A","l":[{"n":2},{"n":3}]}`, "", `{"id":2,"l":[]}`, `{"id":3,"l":[{"n":2},{"n":0}]}`, `{"id":4,"l":[{"n":6}]}`, "junk", `{"l":[{"n":1}]}`}
	for drop, rows := range map[string][]string{
		"key":      {`{"id":1,"l":{"n":2},"k":"a","q":3}`, `{"id":1,"l":{"n":3},"k":"a","q":2}`, `{"id":null,"l":{"n":1},"k":null,"q":6}`},
		"key,l,id": {`{"k":"a","q":3}`, `{"k":"a","q":2}`, `{"k":null,"q":6}`},
	} {
		steps := shape.Settings{Explode: "l", Where: "q > 1", Drop: strings.Split(drop, ",")}
		f := newFeed(t, shaped(t, evolving, steps, "k", "lower(key)", "q", "6 div l.n"), "")
		f.mustAdd(first, records...)
		table := f.seal(nil, rows...).Rows.Schema

		for _, layout := range []record.Layout{
			evolving, {Format: json.Format{}}, {Format: json.Format{IgnoreUnknown: true}},
		} {
			b, err := buffer.New(buffer.Options{Layout: shaped(t, layout, steps, "k", "lower(key)", "q", "6 div l.n")}, table)
			if err != nil {
				t.Fatal(err)
			}
			f.Buffer = b
			for range 2 {
				f.mustAdd(first, records...)
				batch := f.seal(table, rows...)
				if batch.Counts != (record.Counts{Written: 2, Filtered: 2, Tombstones: 1}) || batch.Read() != 7 || batch.Misfits[0].Record.Offset%7 != 3 {
					t.Errorf("the batch is %+v", batch)
				}
			}
		}
	}
}

func TestAFieldThatIsReadNeedsNoColumn(t *testing.T) {
	records := []string{`{"id":1,"geo":{"lat":1.5}}`, `{"id":2,"geo":{"lat":2.5,"alt":9}}`}
	for name, c := range map[string]struct {
		format json.Format
		rows   []string
	}{
		"reject": {json.Format{}, []string{`{"id":1,"lat":1.5}`}},
		"ignore": {json.Format{IgnoreUnknown: true}, []string{`{"id":1,"lat":1.5}`, `{"id":2,"lat":2.5}`}},
		"rescue": {json.Format{RescueUnknown: true}, []string{`{"id":1,"_rescued_data":null,"lat":1.5}`, `{"id":2,"_rescued_data":"{\"geo\":{\"alt\":9}}","lat":2.5}`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, shaped(t, record.Layout{Format: c.format}, shape.Settings{}, "lat", "geo.lat"), "id:long")
			for range 2 {
				f.mustAdd(first, records...)
				f.seal(nil, c.rows...)
			}
		})
	}
}

func TestNoDroppedValueIsKeptOrQuoted(t *testing.T) {
	rules, _ := decode.ParseTypes(map[string]string{"p": "json", "pin": "long"})
	layout := record.Layout{Format: json.Format{Rules: rules, RescueMisfits: true, RescueUnknown: true}, Evolves: true, OmitRecord: true}
	layout.Parts = []kafkacolumn.Part{kafkacolumn.Key}
	steps := shape.Settings{Drop: []string{"email", "c.ip", "p.email", "pin", "kafka_key"}}
	f := newFeed(t, shaped(t, layout, steps, "size", "length(get_json_object(p, '$.email'))", "odd", "pin % 2", "name", "length(name)"), "c:struct<os:string>")
	f.mustAdd(first,
		`{"email":"secret","c":{"ip":"secret","os":"x"},"p":{"EMAIL":"secret","email":"secret","plan":1},"name":"secret"}`,
		`{"email":{"a":"secret"},"c":[{"\u0069p":"secret","os":1}],"p":[{"email":"secret"}]}`,
		`{"p":"{\"email\":\"secret\"}","c":"{\"ip\":\"secret\"}"}`, `{"pin":"secret"}`, `{"name":["secret"]}`, `{"email":"secret" "secret"}`, `{"name":"secret","NAME":"secret"}`)
	batch, err := f.Seal(nil)
	if err != nil {
		t.Fatal(err)
	}
	kept := fmt.Sprint(rowtest.JSON(batch.Rows), batch.Warnings)
	for _, m := range batch.Misfits {
		kept += fmt.Sprintf("%s %v", m.Record.Value, m.Err())
	}
	for _, want := range []string{`{\"plan\":1}`, `"size":6`, `{\"c\":[{\"os\":1}]}`, `field "pin"`} {
		if strings.Contains(kept, "secret") || !strings.Contains(kept, want) {
			t.Fatalf("this is kept, and should have %s: %s", want, kept)
		}
	}
}

func TestAFieldThatCannotBeShapedCostsOnlyItsOwnRecords(t *testing.T) {
	f := newFeed(t, shaped(t, evolving, shape.Settings{Drop: []string{"a", "b"}}, "x", "lower(a)", "y", "lower(b)"), "x:string!,y:string")
	f.mustAdd(first, `{"a":"A"}`, `{"a":"A","b":{"c":1}}`, `{"a":null}`, `{"a":"B"}`)
	misfits := f.seal(nil, `{"x":"a","y":null}`, `{"x":"b","y":null}`).Misfits
	if len(misfits) != 2 || !strings.Contains(misfits[0].Cause.Error(), "shape.columns.y") || !strings.Contains(misfits[1].Cause.Error(), "null") {
		t.Errorf("the misfits are %v", misfits)
	}
	f.mustAdd(first, `{"a":"A","b":"B"}`)
	f.seal(nil, `{"x":"a","y":"b"}`)
}

func TestAMistypedNameIsPointedOut(t *testing.T) {
	f := newFeed(t, shaped(t, evolving, shape.Settings{Drop: []string{"emial", "ip"}}), "email:string")
	f.mustAdd(first, `{"email":"a","ip":"b"}`)
	if warnings := f.seal(nil, `{"email":"a"}`).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], `did you mean "email"`) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestShapedRowsDoNotDependOnTheBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records, want []string
	var wantMisfits []int64
	for id := range 3000 {
		var elements, rows []string
		for range random.IntN(30) {
			n := random.IntN(400)
			elements = append(elements, fmt.Sprint(n))
			if n%2 == 1 {
				rows = append(rows, fmt.Sprintf(`{"id":%d,"q":%d}`, id, 1000/n))
			}
		}
		records = append(records, fmt.Sprintf(`{"id":%d,"n":[%s]}`, id, strings.Join(elements, ",")))
		if slices.Contains(elements, "0") {
			wantMisfits = append(wantMisfits, int64(id))
		} else {
			want = append(want, rows...)
		}
	}
	for _, memory := range []int{32 << 10, 1 << 30} {
		layout := record.Layout{Format: json.Format{MaxRowBytes: memory / 2}, Evolves: true}
		layout = shaped(t, layout, shape.Settings{Explode: "n", Where: "n % 2 = 1", Drop: []string{"n"}}, "q", "1000 div n")
		f := feedOf(t, buffer.Options{Layout: layout, Memory: int64(memory)}, "id:long,q:long")
		f.mustAdd(first, records...)
		var got []string
		var misfits []int64
		for read := int64(0); read < int64(len(records)); {
			batch, err := f.Seal(nil)
			if err != nil {
				t.Fatal(err)
			}
			read += batch.Read()
			if batch.Last[first] != read-1 || batch.Rows.Footprint() > int64(memory)*3/2 {
				t.Fatalf("after %d records, a batch of %d bytes ends at %d", read, batch.Rows.Footprint(), batch.Last[first])
			}
			got = append(got, rowtest.JSON(batch.Rows)...)
			for _, m := range batch.Misfits {
				misfits = append(misfits, m.Record.Offset)
			}
		}
		if !slices.Equal(got, want) || !slices.Equal(misfits, wantMisfits) {
			t.Errorf("within %d bytes there are %d rows and %d misfits, want %d and %d", memory, len(got), len(misfits), len(want), len(wantMisfits))
		}
	}
}
