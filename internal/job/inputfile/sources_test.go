package inputfile_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func zstandard(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func TestCompressedText(t *testing.T) {
	const want = `{"n":1}{"n":2}`
	for name, content := range map[string]string{
		"csv.gz":           gzipped("\uFEFFn\n1\n2\n"),
		"JSON.GZ":          gzipped(`{"n":1}`) + gzipped(`{"n":2}`),
		"jsonl.zst":        zstandard(`{"n":1}`) + zstandard(`{"n":2}`),
		"unmarked.json":    gzipped(want),
		"unpacked.json.gz": want,
	} {
		if got, err := load(inputfile.Options{}, nil, save(t, name, content)); got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	if got, err := load(inputfile.Options{Format: "json", Stdin: strings.NewReader(zstandard(want))}, nil, "-"); got != want {
		t.Errorf("standard input: got %s, %v", got, err)
	}
}

func TestCompressedTextThatIsCutShortIsRefused(t *testing.T) {
	for _, pack := range []func(string) string{gzipped, zstandard} {
		for name, text := range map[string]string{"csv.gz": "n\n1\n2\n", "json.gz": "{\"n\":1}\n{\"n\":2}\n"} {
			whole := pack(text)
			for end := 2; end < len(whole); end++ { // One byte shows no compression.
				if got, err := load(inputfile.Options{}, rowtest.Schema(t, "n:long"), save(t, name, whole[:end])); err == nil {
					t.Errorf("%s: %d of %d bytes gave %q", name, end, len(whole), got)
				}
			}
		}
	}
}

func TestFoldersAndPatterns(t *testing.T) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq("a.json b[1].json _c.json .d.json x/e.json x/y/f.json x/_SUCCESS _tmp/g.json _p=1/h.json") {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../a.json", "x/link.json"); err != nil {
		t.Fatal(err)
	}
	for sources, want := range map[string]string{
		".":                   "./_p=1/h.json ./a.json ./b[1].json ./x/e.json ./x/link.json ./x/y/f.json",
		"*.json":              "a.json b[1].json",
		"b[1].json _c.json":   "b[1].json _c.json",
		"_*.json":             "_c.json",
		"**/[af].json":        "a.json x/y/f.json",
		"x/** x/y":            "x/e.json x/link.json x/y/f.json",
		"?/y/ x/_SUCCESS":     "x/y/f.json",
		"a.js* a.json a.json": "a.json a.json",
	} {
		files, err := inputfile.Open(t.Context(), strings.Fields(sources), inputfile.Options{})
		if err != nil {
			t.Fatal(sources, err)
		}
		var got []string
		for _, o := range files.Origins() {
			got = append(got, o.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", sources, got, want)
		}
	}
}

func TestFilesAreReadAtOnceAndYieldedInOrder(t *testing.T) {
	var paths []string
	var want strings.Builder
	for i, rows := range []int{20_000, 1, 0, 9000, 3, 8192, 5} {
		start := want.Len()
		for row := range rows {
			fmt.Fprintf(&want, `{"file":%d,"row":%d}`, i, row)
		}
		paths = append(paths, save(t, "json.gz", gzipped(want.String()[start:])))
	}
	bad := save(t, "json", strings.Repeat("{\"row\":1}\n", 9000)+`{"row":{}}`)
	for _, memory := range []int64{0, 1 << 30} {
		if got, err := load(inputfile.Options{Memory: memory}, nil, paths...); got != want.String() {
			t.Errorf("with %d bytes: got other rows, and %v", memory, err)
		}
		_, err := load(inputfile.Options{Memory: memory}, rowtest.Schema(t, "row:long"), append([]string{bad, save(t, "json", "[")}, paths...)...)
		if err == nil || !strings.Contains(err.Error(), "line 9001") {
			t.Errorf("with %d bytes: got %v", memory, err)
		}
	}
}

func TestLinesMayGiveWayToOtherLayouts(t *testing.T) {
	const first, long = `{"s":"}\\\"{"}`, 100_000
	text := strings.Repeat("x", long)
	for rest, want := range map[string]string{
		"{\"s\":\"a\"}{\"s\":\"b\"}\n":        `{"s":"a"}{"s":"b"}`,
		"{\"s\":\n\"a\"}\n[{\"s\":\"b\"}]\n":  `{"s":"a"}{"s":"b"}`,
		`{"s":"` + text + "\"}\n" + first:     `{"s":"` + text + `"}` + first,
		"\n{\"s\":\"a\",}\n":                  "line 3: the record that starts here is not valid JSON",
		"{\"s\":\"a}\n{\"s\":\"b\"}\n":        "line 2: the record that starts here is not valid JSON",
		"{\"s\":\"a\"}\n{\"s\":\"b\"} 7\n":    "line 3: ",
		"{\"s\":\"a\"}\n\n{\"s\":\"b\"\n\n\n": "line 4: the file ends inside a record",
	} {
		got, err := load(inputfile.Options{}, nil, save(t, "json", first+"\r\n"+rest))
		if err == nil && got != first+want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.80s, %v", rest, got, err)
		}
	}
}
