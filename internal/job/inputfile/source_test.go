package inputfile_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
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
	files, err := inputfile.Open(paths, o)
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
		"wide title.csv":  "Exported,2024-03-01\n\n" + clean,
		"utf16.csv":       utf16,
		"semicolons.csv":  with(", ", ", ", ",", ";"),
		"tabs.tsv":        with(", ", ", ", ",", "\t"),
		"sep line.csv":    "sep=:\n" + with(", ", ", ", ",", ":"),
		"spaced.csv":      with(", ", ", ", ",", ", "),
		"title.csv":       "The \"big\" orders\n2024,,,,,\n\n" + clean,
		"empty rows.csv":  with("\n", "\n\n,,,,,\n"),
		"empty cells.csv": with("\n", ",,\n"),
		"thousands.csv":   with("1234.5", `"1,234.50"`),
		"day first.csv":   with("2024-02-01", "01/02/2024", "2024-02-13", "13/02/2024"),
		"month first.csv": with("2024-02-01", "2/1/2024", "2024-02-13", "2/13/2024"),
		"month names.csv": with("2024-02-01", `"Feb 1, 2024"`, "2024-02-13", "13-Feb-2024"),
		"lines.jsonl":     "\uFEFF" + first + "\r\n\r\n" + second,
		"array.json":      "[\n" + first + ",\n" + second + "\n]\n",
		"joined.json":     first + "[]" + second,
	} {
		if got, err := load(inputfile.Options{}, nil, save(t, name, content)); got != first+second {
			t.Errorf("%s: got %s, %v", name, got, err)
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
		{inputfile.Options{}, "", "a\nx;y\nz", `{"a":"x;y"}{"a":"z"}`},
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
		{"csv", "n,d\n1,05/05/2024\n2,01/02/2024", `line 3: "01/02/2024" in column "d"`, "--date-order"},
		{"csv", "n;p\n1;2,5", `line 2: "2,5" in column "p"`, "--decimal-separator"},
		{"csv", "n;p,q\n1;2,5", "separated by", "--separator"},
		{"csv", "p\n1,5\n2,5", "line 2", "looks like values"},
		{"csv", "title\nn,a\n1,\"x\ny\"\nz,w", "line 5", "does not fit type long"},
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
		{"csv", "n,day\n1,13/02/2024\n2,soon", `line 3: "soon"`, "not a date"},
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
	write := func(items ...item) string {
		var file bytes.Buffer
		if err := parquet.Write(&file, items); err != nil {
			t.Fatal(err)
		}
		return save(t, "parquet", file.String())
	}
	path, base := write(item{1, "a"}), rowtest.Schema(t, "ID:long")
	got, err := load(inputfile.Options{}, base, save(t, "csv", "id,x\n2,true"), path)
	if got != `{"ID":2,"name":null,"x":true}{"ID":1,"name":"a","x":null}` {
		t.Errorf("got %s, %v", got, err)
	}
	for _, ignore := range []bool{false, true} {
		files, _ := inputfile.Open([]string{path}, inputfile.Options{Decode: decode.Options{IgnoreUnknown: ignore}})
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
		files, _ := inputfile.Open([]string{path}, inputfile.Options{Decode: decode.Options{IgnoreUnknown: ignore}})
		if _, err := read(files, renamed); err == nil || !strings.Contains(err.Error(), `renamed to "title"`) {
			t.Errorf("with a renamed column, got %v", err)
		}
	}
	if _, err := load(inputfile.Options{}, nil, write(item{1, "a"}, item{2, "\xff"})); err == nil || !strings.Contains(err.Error(), "row 2") {
		t.Errorf("with a string that is not UTF-8, got %v", err)
	}
}

func TestBatchesAreSmallAndRepeatable(t *testing.T) {
	files, err := inputfile.Open([]string{save(t, "csv", "n\n"+strings.Repeat("1\n", 20_000)), save(t, "csv", ""), save(t, "json", `{"n":2}`)}, inputfile.Options{})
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
	files, err := inputfile.Open([]string{save(t, "csv", "Sales\nid,n\n1,1\n2,2\nTotal,3")}, inputfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = files.Schema(nil)
	if notes := files.Notes(); len(notes) != 2 || !strings.Contains(notes[0], "line 2 as the header") || !strings.Contains(notes[1], `"Total" on line 5`) {
		t.Errorf("got %q, %v", notes, err)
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
			files, err := inputfile.Open([]string{path}, o)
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
