package inputfile_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func save(t *testing.T, extension, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f."+extension)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// load returns the rows of the files, in the schema that they make of base.
func load(o inputfile.Options, base *schema.Schema, paths ...string) (string, error) {
	files, err := inputfile.Open(context.Background(), paths, o)
	if err != nil {
		return "", err
	}
	s, err := files.Schema(base)
	if err != nil {
		return "", err
	}
	return read(files, s)
}

func read(files *inputfile.Files, s *schema.Schema) (string, error) {
	var rows []string
	for batch, err := range files.Batches(s, nil) {
		if err != nil {
			return "", err
		}
		rows = append(rows, rowtest.JSON(batch)...)
	}
	return strings.Join(rows, ""), nil
}

func TestWaysToSaveOneTable(t *testing.T) {
	const (
		first  = `{"Order_Id":1,"code":"007","price":1234.5,"paid":true,"day":"2024-02-01","note":"é, \"b\""}`
		second = `{"Order_Id":2,"code":"12","price":2,"paid":false,"day":"2024-02-13","note":null}`
		clean  = "Order Id,code,price,paid,day,note\n1,007,1234.5,true,2024-02-01,\"é, \"\"b\"\"\"\n2,12,2,FALSE,2024-02-13,\n"
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean.csv":       clean,
		"windows.CSV":     "\uFEFF" + with("\n", "\r\n"),
		"old mac.csv":     with("\n", "\r"),
		"utf16.csv":       utf16,
		"semicolons.csv":  with(", ", ", ", ",", ";"),
		"tabs.tsv":        with(", ", ", ", ",", "\t"),
		"spaced.csv":      with(", ", ", ", ",", ", "),
		"empty rows.csv":  with("\n", "\n\n,,,,,\n"),
		"empty cells.csv": with("\n", ",,\n"),
		"month names.csv": with("2024-02-01", `"Feb 1, 2024"`, "2024-02-13", "13-Feb-2024"),
		"lines.jsonl":     "\uFEFF" + first + "\r\n\r\n" + second,
		"array.json":      "[\n" + first + ",\n" + second + "\n]\n",
		"joined.json":     first + "[]" + second,
	} {
		if got, err := load(inputfile.Options{}, nil, save(t, name, content)); got != first+second {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	semicolons := with(", ", ", ", ",", ";")
	for _, c := range []struct {
		content, flag string
		options       inputfile.Options
	}{
		{"Exported,2024-03-01\n\n" + clean, "--header-line", inputfile.Options{HeaderLine: 3}},
		{"The \"big\" orders\n2024,,,,,\n\n" + clean, "--header-line", inputfile.Options{HeaderLine: 4}},
		{"Orders,,,,,\n" + clean, "--header-line", inputfile.Options{HeaderLine: 2}},
		{"Orders\nof spring\n" + semicolons, "--header-line", inputfile.Options{HeaderLine: 3}},
		{"sep=;\n" + semicolons, "--header-line", inputfile.Options{HeaderLine: 2}},
		{with(", ", ", ", ",", ":"), "--separator", inputfile.Options{Separator: ":"}},
		{with("1234.5", `"1,234.50"`), "--decimal-separator", inputfile.Options{DecimalSeparator: "."}},
		{with("2024-02-01", "01/02/2024", "2024-02-13", "13/02/2024"), "--date-order", inputfile.Options{DateOrder: "dmy"}},
		{with("2024-02-01", "2/1/2024", "2024-02-13", "2/13/2024"), "--date-order", inputfile.Options{DateOrder: "mdy"}},
	} {
		path := save(t, "csv", c.content)
		if got, err := load(inputfile.Options{}, nil, path); err == nil || !strings.Contains(err.Error(), c.flag) {
			t.Errorf("%.30q: got %s, %v, want to be asked for %s", c.content, got, err, c.flag)
		}
		if got, err := load(c.options, nil, path); got != first+second {
			t.Errorf("%.30q with %s: got %s, %v", c.content, c.flag, got, err)
		}
	}
}

func TestCells(t *testing.T) {
	for _, c := range []struct {
		options             inputfile.Options
		base, content, want string
	}{
		{inputfile.Options{DecimalSeparator: ","}, "", "a;b\n1.234,5;1.234", `{"a":1234.5,"b":1234}`},
		{inputfile.Options{DecimalSeparator: "."}, "", "a;b\n1,234;1,5", `{"a":1234,"b":"1,5"}`},
		{inputfile.Options{DateOrder: "mdy"}, "", "a\n1/2/2024 3:04 pm", `{"a":"2024-01-02T15:04:00Z"}`},
		{inputfile.Options{HeaderLine: 2}, "", "made,today\n2020,2021\n1,2", `{"2020":1,"2021":2}`},
		{inputfile.Options{}, "", "a;b\n1,5;TRUE\nx;600 123 456", `{"a":"1,5","b":"TRUE"}{"a":"x","b":"600 123 456"}`},
		{inputfile.Options{}, "", "phone\n600 123 456", `{"phone":"600 123 456"}`},
		{inputfile.Options{HeaderLine: 1}, "", "a\nx;y\nz", `{"a":"x;y"}{"a":"z"}`},
		{inputfile.Options{Format: "tsv"}, "", "a\nx,y", `{"a":"x,y"}`},
		{inputfile.Options{}, "", "a\n−1.5", `{"a":-1.5}`},
		{inputfile.Options{}, "", ",a\n0,x", `{"_c0":0,"a":"x"}`},
		{inputfile.Options{}, "a:string,b:long,c:array<long>", "a;b;c\n 01/02/2024; 007 ;[1]", `{"a":" 01/02/2024","b":7,"c":[1]}`},
	} {
		var base *schema.Schema
		if c.base != "" {
			base = rowtest.Schema(t, c.base)
		}
		if got, err := load(c.options, base, save(t, "csv", c.content)); got != c.want {
			t.Errorf("%q: got %s, %v", c.content, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	huge := strings.Repeat("x", 1<<20)
	for _, c := range [][4]string{
		{"csv", "n,d\n1,05/05/2024\n2,01/02/2024", `line 2: "05/05/2024" in column "d"`, "--date-order"},
		{"csv", "n;p\n1;2,5", `line 2: "2,5" in column "p"`, "--decimal-separator"},
		{"csv", "n;p,q\n1;2,5", "separated by", "--separator"},
		{"csv", "p\n1,5\n2,5", "line 2", "has 2 cells"},
		{"csv", "1,x\n2,y", "line 1", "looks like a value"},
		{"csv", "\nn,a\n1,\"x\ny\"\nz,w", "line 5", "does not fit type long"},
		{"csv", "n,a\n1,2\n3", "line 3", "has 1 cells"},
		{"csv", "n,a\n1,2,3", "line 2", "has 3 cells"},
		{"csv", "n,,a\n1,2,3", "line 2", "no name"},
		{"csv", "n,a\n1,2\nn,a", "line 3", "repeated"},
		{"csv", "n,N\n1,2", "line 1", "one column"},
		{"csv", "n,a\n1,\xe9", "line 2", "UTF-8"},
		{"csv", "n,a\n1,\"x\n2,y", "line 2", "quote"},
		{"csv", "n,a\n1,\"" + huge, "after line 1", "limits.record_size"},
		{"csv", "n,a\n1," + huge, "after line 1", "limits.record_size"},
		{"csv", "n,a\n1" + strings.Repeat(",", 1<<20), "after line 1", "limits.columns"},
		{"csv", "n,day\n1,2024-02-13\n2,soon", "line 3", "not a date"},
		{"parquet", "", "is empty", "leave it out"},
		{"csv", "n\x00,\x00a\x00\n\x00", "UTF-8", "save"},
		{"json", "[{\"n\":1},\n\n{\"n\":\"x\"}]", "line 3", "does not fit type long"},
		{"json", "{\"n\":1}\n{\"n\":}", "line 2", "not valid JSON"},
		{"json", "{\"n\":1}\n]", "line 2", "not valid JSON"},
		{"json", "[{\"n\":1}", "line 1", "cut short"},
		{"json", "{\"a\":\"\xe9\"}", "line 1", "UTF-8"},
		{"json", "\n{\"a\":\"" + huge, "line 2", "limits.record_size"},
		{"xlsx", "", `"xlsx"`, "--format"},
	} {
		_, err := load(inputfile.Options{Decode: decode.Options{MaxRecordBytes: 1000}}, rowtest.Schema(t, "n:long,day:date"), save(t, c[0], c[1]))
		for _, want := range []string{"f." + c[0], c[2], c[3]} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q: got %v, want %q", c[1], err, want)
			}
		}
	}
}

func TestParquet(t *testing.T) {
	type item struct {
		ID   int32  `parquet:"id"`
		Name string `parquet:"name"`
	}
	path, base := writeParquet(t, item{1, "a"}), rowtest.Schema(t, "ID:long")
	got, err := load(inputfile.Options{}, base, save(t, "csv", "id,x\n2,true"), path)
	if got != `{"ID":2,"name":null,"x":true}{"ID":1,"name":"a","x":null}` {
		t.Errorf("got %s, %v", got, err)
	}
	for _, ignore := range []bool{false, true} {
		files, _ := inputfile.Open(t.Context(), []string{path}, inputfile.Options{Decode: decode.Options{IgnoreUnknown: ignore}})
		if got, err := read(files, base); ignore && got != `{"ID":1}` || !ignore && !errors.Is(err, decode.ErrNoColumn) {
			t.Errorf("with a column too many, got %s, %v", got, err)
		}
	}
	altered := func(change func([]schema.Field)) *schema.Schema {
		fields := rowtest.Schema(t, "id:long,title:string").Root.Type.Fields
		change(fields)
		s, err := schema.New(fields)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	dropped := altered(func(fields []schema.Field) { schema.SetDropped(fields, 0, []string{"name"}) })
	if got, err := load(inputfile.Options{}, dropped, path); got != `{"id":1,"title":null}` {
		t.Errorf("with a dropped column, got %s, %v", got, err)
	}
	renamed := altered(func(fields []schema.Field) { fields[1].SetFormerNames([]string{"name"}) })
	for _, ignore := range []bool{false, true} {
		files, _ := inputfile.Open(t.Context(), []string{path}, inputfile.Options{Decode: decode.Options{IgnoreUnknown: ignore}})
		if _, err := read(files, renamed); err == nil || !strings.Contains(err.Error(), `renamed to "title"`) {
			t.Errorf("with a renamed column, got %v", err)
		}
	}
	if _, err := load(inputfile.Options{}, nil, writeParquet(t, item{1, "a"}, item{2, "\xff"})); err == nil || !strings.Contains(err.Error(), "row 2") {
		t.Errorf("with a string that is not UTF-8, got %v", err)
	}
}

func TestBatchesAreSmallAndRepeatable(t *testing.T) {
	files, err := inputfile.Open(t.Context(), []string{save(t, "csv", "n\n"+strings.Repeat("1\n", 20_000)), save(t, "csv", ""), save(t, "json", `{"n":2}`)}, inputfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var progress []int64
	batches := files.Batches(rowtest.Schema(t, "n:long"), func(n int64) { progress = append(progress, n) })
	for _, err := range batches {
		if err != nil {
			t.Fatal(err)
		}
		break
	}
	var sizes []int
	for batch, err := range batches {
		if err != nil {
			t.Fatal(err)
		}
		sizes = append(sizes, batch.Rows())
	}
	if !slices.Equal(sizes, []int{8192, 8192, 3616, 1}) || !slices.IsSorted(progress) || slices.Max(progress) != files.Size() {
		t.Errorf("batches of %v, progress %v of %d", sizes, progress, files.Size())
	}
}

func TestNotes(t *testing.T) {
	var notes []string
	o := inputfile.Options{Note: func(note string) { notes = append(notes, note) }}
	_, err := load(o, nil, save(t, "csv", "id,n,remark,price\n1,1,,$1.5\n2,2,,2 €\nTotal,3,,"), save(t, "json", "\n"), withUntypedColumn(t))
	want := []string{`f.parquet": column "none" is left out`, `f.json": the file has no rows`, `"Total" on line 4`, `f.csv": column "remark" is left out`, `have a unit, such as "$1.5"`}
	if err != nil || !slices.EqualFunc(notes, want, strings.Contains) {
		t.Errorf("got %q, %v", notes, err)
	}
	if _, err := load(o, nil, save(t, "csv", "")); err == nil || !strings.Contains(err.Error(), "f.csv") {
		t.Errorf("with only an empty file, got %v", err)
	}
}

func writeParquet[Row any](t *testing.T, rows ...Row) string {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return save(t, "parquet", file.String())
}

// withUntypedColumn returns a file with a column of Parquet's type for only nulls.
func withUntypedColumn(t *testing.T) string {
	t.Helper()
	var file bytes.Buffer
	w := parquet.NewWriter(&file, parquet.NewSchema("", parquet.Group{"m": parquet.Int(64), "none": parquet.Optional(parquet.Leaf(parquet.NullType))}))
	_, err := w.WriteRows([]parquet.Row{{parquet.Int64Value(1).Level(0, 0, 0), parquet.NullValue().Level(0, 0, 1)}})
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return save(t, "parquet", file.String())
}

func TestPartitionFolders(t *testing.T) {
	type row struct {
		N int64 `parquet:"n"`
	}
	under := func(folders, path string) string {
		moved := filepath.Join(t.TempDir(), folders, filepath.Base(path))
		if err := errors.Join(os.MkdirAll(filepath.Dir(moved), 0o700), os.Rename(path, moved)); err != nil {
			t.Fatal(err)
		}
		return moved
	}
	var notes []string
	got, err := load(inputfile.Options{Note: func(note string) { notes = append(notes, note) }}, nil,
		under("day=2026-01-01/city=S%C3%A3o Paulo%2F1+2/hour=7", writeParquet(t, row{1}, row{2})),
		under("day=__HIVE_DEFAULT_PARTITION__/city=100%/hour=", save(t, "csv", "n\n3")),
		under("day=2026-01-02/other/city=007", save(t, "json", `{"n":4,"day":"2026-01-02"}`)))
	if want := `{"n":1,"day":"2026-01-01","city":"São Paulo/1+2","hour":7}{"n":2,"day":"2026-01-01","city":"São Paulo/1+2","hour":7}` +
		`{"n":3,"day":null,"city":"100%","hour":null}{"n":4,"day":"2026-01-02","city":"007","hour":null}`; got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if len(notes) != 3 || !strings.Contains(notes[2], `"hour=7" gives the new column "hour"`) {
		t.Errorf("got the notes %q", notes)
	}
	for _, c := range [][3]string{
		{"n:long,k:long!", "k=01", `{"n":1,"k":1}`},
		{"n:long!", "N=1", `{"n":1}`},
		{"n:long", "n=2", `folder "n=2": the file has another value`},
		{"n:long", "n=", "another value"},
		{"n:long,k:long!", "k=", "forbids"},
		{"n:long,k:date", "k=soon", "not a date"},
		{"n:long,k:array<long>", "k=1", "cannot take"},
		{"n:long", "k=1", "no column"},
		{"n:long", "k=1/K=2", "two folders"},
		{"n:long", "k=%ff", "UTF-8"},
	} {
		for _, path := range []string{writeParquet(t, row{1}), save(t, "csv", "n\n1")} {
			got := ""
			files, err := inputfile.Open(t.Context(), []string{under(c[1], path)}, inputfile.Options{})
			if err == nil {
				got, err = read(files, rowtest.Schema(t, c[0]))
			}
			if !strings.Contains(fmt.Sprint(got, err), c[2]) {
				t.Errorf("%s into %s: got %s, %v", c[1], c[0], got, err)
			}
		}
	}
}

// FuzzText takes its input as a file of each format, and then as one cell.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"sep=;\nT\n\na;b\n1.234,5;\"x\"\"\"", "a,b\r13/2/2024 1:02 PM,\"1,234.5\"", `[{"a":[1]},{"b":null}] {"a":[]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		path := save(t, "txt", content)
		for _, o := range []inputfile.Options{{Format: "csv"}, {Format: "tsv", DecimalSeparator: ",", DateOrder: "dmy"}, {Format: "json"}} {
			files, err := inputfile.Open(t.Context(), []string{path}, o)
			if err != nil {
				continue
			}
			// Only JSON can mix objects with single values, which no schema holds.
			if s, err := files.Schema(nil); err == nil {
				if _, err := read(files, s); err != nil && !strings.Contains(err.Error(), ": it is a") {
					t.Fatalf("%q as %s does not fit its own schema: %v", content, o.Format, err)
				}
			}
		}
		var file bytes.Buffer
		_ = csv.NewWriter(&file).WriteAll([][]string{{"n", "text"}, {"1", content}}) // A buffer takes anything.
		cells, _ := csv.NewReader(bytes.NewReader(file.Bytes())).ReadAll()
		row, err := load(inputfile.Options{Separator: ","}, rowtest.Schema(t, "text:string"), save(t, "csv", file.String()))
		var got struct{ Text string }
		if utf8.ValidString(content) != (err == nil) || err == nil && (json.Unmarshal([]byte(row), &got) != nil || got.Text != cells[1][1]) {
			t.Fatalf("the cell %q gave %s, %v", content, row, err)
		}
	})
}
