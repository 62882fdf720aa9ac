package txn

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

// state prints all that a checkpoint must keep.
func state(t *testing.T, l *Log) []string {
	t.Helper()
	actions := l.snapshot.actions()
	for add := range l.snapshot.Files() {
		actions = append(actions, Action{Add: add})
	}
	for remove := range l.snapshot.Tombstones() {
		actions = append(actions, Action{Remove: remove})
	}
	text, err := encodeActions(actions)
	must(t, err)
	var lines []string
	for line := range bytes.Lines(text) {
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

func TestCheckpointKeepsTheWholeState(t *testing.T) {
	s := newTable(t)
	foreign(t, s, 1,
		`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[],"writerFeatures":["domainMetadata"]}}`,
		`{"txn":{"appId":"theirs","version":0}}`, `{"notYetInvented":{}}`,
		`{"domainMetadata":{"domain":"kept","configuration":"{}","removed":false}}`,
		`{"domainMetadata":{"domain":"dropped","configuration":"{}","removed":false}}`)
	foreign(t, s, 2, `{"domainMetadata":{"domain":"dropped","configuration":"","removed":true}}`)
	l := open(t, s)
	many := appending("a", Advance{"ours", None, -1})
	for i := range 3 * checkpointRows {
		add := &Add{Path: fmt.Sprint("f%20", i), Size: int64(i), ModificationTime: 5}
		if i%3 == 0 {
			add.Stats, add.Tags = fmt.Sprintf(`{"numRecords":%d}`, i), StringMap{"revision": fmt.Sprint(i), "empty": ""}
		}
		many.Adds = append(many.Adds, add)
	}
	must(t, try(t, l, many))
	must(t, try(t, l, rearranging("a", "b")))
	cleanUp(t, s)

	again := open(t, s)
	if !slices.Equal(state(t, again), state(t, l)) {
		t.Error("the checkpoint differs from the commits")
	}
	got := again.snapshot
	if len(got.txns) != 2 || got.tombstones.loose[logicalFile{path: "a"}] == nil || !slices.Equal(slices.Collect(maps.Keys(got.domains)), []string{"kept"}) {
		t.Errorf("got txns %v, tombstones %v and domains %v", got.txns, got.tombstones, got.domains)
	}
}

func TestCheckpointHasFeatureListsOnlyWhereTheProtocolDoes(t *testing.T) {
	for protocol, want := range map[string][2]bool{
		`"minReaderVersion":1,"minWriterVersion":2`:                                         {false, false},
		`"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["appendOnly"]`:         {false, true},
		`"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[],"writerFeatures":[]`: {true, true},
	} {
		s := newTable(t)
		foreign(t, s, 1, `{"protocol":{`+protocol+`}}`)
		cleanUp(t, s)
		cleanUp(t, s) // This one is made from the first.
		data, err := s.Get(t.Context(), logDir+"/"+versionName(1)+".checkpoint.parquet")
		must(t, err)
		r, rows := parquet.NewReader(bytes.NewReader(data)), make([]parquet.Row, 1)
		if n, err := r.ReadRows(rows); n == 0 {
			t.Fatal(err)
		}
		for i, list := range []string{"readerFeatures", "writerFeatures"} {
			leaf, _ := r.Schema().Lookup("protocol", list, "list", "element")
			value := rows[0][slices.IndexFunc(rows[0], func(v parquet.Value) bool { return v.Column() == leaf.ColumnIndex })]
			if present := value.DefinitionLevel() > 1; present != want[i] || !r.Schema().Fields()[0].Fields()[2+i].Optional() {
				t.Errorf("%s: %s is %+v in %s", protocol, list, value, r.Schema().Fields()[0])
			}
		}
	}
}

func TestTombstonesExpire(t *testing.T) {
	for retention, want := range map[string]int{"": 1, "interval 1 week 2 days": 2, "12 hours": 0, "a fortnight": 2} {
		synctest.Test(t, func(t *testing.T) {
			s := newTable(t, "delta.deletedFileRetentionDuration="+retention)
			l := open(t, s)
			must(t, try(t, l, appending("a")))
			must(t, try(t, l, rearranging("a", "b")))
			time.Sleep(7 * day)
			must(t, try(t, l, rearranging("b", "c")))
			time.Sleep(day)
			must(t, try(t, l, appending("d")))
			cleanUp(t, s)
			if got := open(t, s).snapshot.tombstones.count(); got != want {
				t.Errorf("%q keeps %d tombstones, want %d", retention, got, want)
			}
		})
	}
}

func TestHintsAndIncompleteCheckpointsDoNotMislead(t *testing.T) {
	for _, hint := range []string{"absent", "", `{"version":1}`, `{"version":4,"parts":2}`, `{"version":99}`, `{"version":-5}`, `{"vers`} {
		s := newTable(t)
		for _, path := range []string{"a", "b", "c"} {
			must(t, try(t, open(t, s), appending(path)))
			cleanUp(t, s)
		}
		must(t, try(t, open(t, s), appending("d")))
		for _, part := range []string{"0000000001.0000000002", "0000000002.0000000003"} {
			must(t, s.Put(t.Context(), logDir+"/"+versionName(4)+".checkpoint."+part+".parquet", nil))
		}
		must(t, s.Put(t.Context(), lastCheckpointPath, []byte(hint)))
		if hint == "absent" {
			must(t, s.Delete(t.Context(), lastCheckpointPath))
		}
		wantFiles(t, open(t, s), "a", "b", "c", "d")
	}
}

func TestDamageIsNamed(t *testing.T) {
	for name, text := range map[string]string{".json": `{"add":{"path":"a"`, ".checkpoint.parquet": "PAR1 not Parquet PAR1"} {
		s := newTable(t)
		must(t, s.Put(t.Context(), logDir+"/"+versionName(1)+name, []byte(text)))
		_, err := Open(t.Context(), s)
		wantMessage(t, err, versionName(1)+name)
	}
}

func TestCheckpointWithNullsAndMissingColumns(t *testing.T) {
	type add struct {
		Path *string            `parquet:"path"`
		Tags map[string]*string `parquet:"tags,optional"`
	}
	type protocol struct {
		MinReaderVersion *int32 `parquet:"minReaderVersion"`
	}
	type row struct {
		Add      *add      `parquet:"add"`
		Protocol *protocol `parquet:"protocol"`
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, []row{{}, {Protocol: &protocol{new(int32(1))}}, {Add: &add{new("a"), map[string]*string{"k": new("v"), "null": nil}}}}))
	s := newSnapshot()
	_, err := s.applyCheckpoint(wholeSource(file.Bytes()))
	must(t, err)
	if got := s.files["a"].Add(); len(s.files) != 1 || !reflect.DeepEqual(s.protocol, &Protocol{MinReaderVersion: 1}) || !reflect.DeepEqual(got.Tags, StringMap{"k": "v", "null": ""}) || len(got.PartitionValues) > 0 || got.DeletionVector != nil {
		t.Errorf("got %+v of %d files, and protocol %#v", got, len(s.files), s.protocol)
	}
}

func TestNullValuesOfMapsSurviveCheckpoints(t *testing.T) {
	s := newTable(t)
	metadata, err := encodeActions([]Action{{Metadata: open(t, s).snapshot.Metadata}})
	must(t, err)
	nulls := strings.NewReplacer(`"options":{}`, `"options":{"o":null}`, `"configuration":{`, `"configuration":{"c":null,`)
	foreign(t, s, 1, nulls.Replace(string(metadata)),
		`{"add":{"path":"a","partitionValues":{"k":null},"tags":{"k":"","n":null}}}`,
		fmt.Sprintf(`{"remove":{"path":"b","deletionTimestamp":%d,"partitionValues":{"r":null}}}`, time.Now().UnixMilli()))
	for range 2 {
		cleanUp(t, s)
		got := strings.Join(state(t, open(t, s)), "")
		for _, want := range []string{`{"o":null}`, `{"c":null,`, `"partitionValues":{"k":null}`, `"tags":{"k":"","n":null}`, `{"r":null}`} {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in %s", want, got)
			}
		}
	}
}

func TestParsedStatisticsBecomeJSON(t *testing.T) {
	type bounds struct {
		Text   string           `parquet:"text"`
		Day    int32            `parquet:"day,date"`
		Time   int64            `parquet:"time,timestamp(microsecond)"`
		Local  int64            `parquet:"local,timestamp(millisecond:local)"`
		Old    deprecated.Int96 `parquet:"old"`
		Price  int32            `parquet:"price,decimal(2:5)"`
		Wide   [9]byte          `parquet:"wide,decimal(1:20)"`
		Nested struct {
			Ratio float32 `parquet:"ratio"`
			Limit float64 `parquet:"limit"`
			None  *int64  `parquet:"none"`
		} `parquet:"nested"`
	}
	type parsed struct {
		NumRecords int64   `parquet:"numRecords"`
		MinValues  *bounds `parquet:"minValues"`
	}
	type add struct {
		Path   string  `parquet:"path"`
		Stats  string  `parquet:"stats,optional"`
		Parsed *parsed `parquet:"stats_parsed"`
	}
	type row struct {
		Add *add `parquet:"add"`
	}
	low := bounds{Text: `a"`, Day: -1, Time: -1, Local: 1500, Old: deprecated.Int96{1e6, 0, 2_440_589}, Price: -5, Wide: [9]byte{0xff}}
	low.Nested.Ratio, low.Nested.Limit = 0.5, math.Inf(-1)
	rows := append(make([]row, checkpointRows),
		row{&add{"both", `{"numRecords":1}`, &parsed{NumRecords: 9}}}, row{&add{Path: "neither"}},
		row{&add{"count", "", &parsed{NumRecords: 2}}}, row{&add{"bounds", "", &parsed{3, &low}}})
	var file bytes.Buffer
	must(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(500)))
	s := newSnapshot()
	_, err := s.applyCheckpoint(wholeSource(file.Bytes()))
	must(t, err)
	for path, want := range map[string]string{
		"both": `{"numRecords":1}`, "neither": "", "count": `{"numRecords":2}`,
		"bounds": `{"numRecords":3,"minValues":{"text":"a\"","day":"1969-12-31","time":"1969-12-31T23:59:59.999999Z","local":"1970-01-01T00:00:01.5",` +
			`"old":"1970-01-02T00:00:00.001Z","price":-0.05,"wide":-1844674407370955161.6,"nested":{"ratio":5e-01,"limit":"-Infinity"}}}`,
	} {
		if got := s.files[path].Stats(); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAClockThatIsAheadExpiresNoTombstone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newTable(t), time.Now()
		s.Clock = func() time.Time { return start }
		l := open(t, s)
		must(t, try(t, l, appending("a")))
		must(t, try(t, l, rearranging("a", "b")))
		time.Sleep(365 * day)
		must(t, try(t, l, appending("c")))
		cleanUp(t, s)
		if got := open(t, s).snapshot.tombstones.count(); got != 1 {
			t.Errorf("%d tombstones are left", got)
		}
	})
}
