package statuspage_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/statuspage"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// marked is text that would add elements if it were taken for markup, in a title, an attribute or a picture.
func marked(name string) string {
	return name + `"'></title></svg><img src=x onerror=alert(1)><script>alert(1)</script>&amp;`
}

func markedMap() *indexmap.Map {
	return &indexmap.Map{
		Columns: []string{marked("x"), marked("y")},
		X:       indexmap.Axis{Column: marked("x"), Ticks: []indexmap.Tick{{At: 0, Label: "<img src=tick>", Value: marked("value")}}},
		Y:       indexmap.Axis{Column: marked("y")},
		Boxes: []indexmap.Box{{
			File: &table.File{File: txn.Pack(&txn.Add{Path: marked("file")})},
			X:    indexmap.Span{From: 0.5, To: 1}, Y: indexmap.Span{From: 0, To: 0.25},
		}},
	}
}

// document is what a page came to.
type document struct {
	text     string
	elements map[string][]map[string]string
}

func parse(t *testing.T, markup []byte) document {
	t.Helper()
	root, err := html.Parse(bytes.NewReader(markup))
	if err != nil {
		t.Fatal(err)
	}
	d := document{elements: map[string][]map[string]string{}}
	for n := range root.Descendants() {
		attributes := map[string]string{}
		for _, a := range n.Attr {
			attributes[a.Key] = a.Val
		}
		if n.Type == html.TextNode {
			d.text += n.Data
		} else {
			d.elements[n.Data] = append(d.elements[n.Data], attributes)
		}
	}
	return d
}

// inChromium returns a page as the browser has it once it has loaded.
func inChromium(t *testing.T, markup []byte) []byte {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(markup) }))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--user-data-dir=" + t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 { // The sandbox cannot start as root, which is how containers run tests.
		flags = append(flags, "--no-sandbox")
	}
	dom, err := exec.CommandContext(ctx, browser, append(flags, "--dump-dom", server.URL)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return dom
}

// check runs on a page both as it is written and as a browser has it.
func check(t *testing.T, write func(io.Writer) error, texts []string, more func(*testing.T, document)) {
	t.Helper()
	t.Parallel()
	var markup bytes.Buffer
	if err := write(&markup); err != nil {
		t.Fatal(err)
	}
	for name, load := range map[string]func(*testing.T, []byte) []byte{"as written": func(_ *testing.T, b []byte) []byte { return b }, "in Chromium": inChromium} {
		t.Run(name, func(t *testing.T) {
			d := parse(t, load(t, markup.Bytes()))
			for _, tag := range []string{"img", "link"} {
				if d.elements[tag] != nil {
					t.Errorf("the page has the element %s", tag)
				}
			}
			for _, text := range append(texts, marked("x"), marked("file"), "<img src=tick>") {
				if !strings.Contains(d.text, text) {
					t.Errorf("the page does not say %s", text)
				}
			}
			more(t, d)
		})
	}
}

func TestTheStatusPageKeepsTextAsText(t *testing.T) {
	pipelines := []statuspage.Pipeline{
		{
			Name: marked("name"), Topics: marked("topic"), Table: marked("table"), Problems: []statuspage.Problem{{Text: marked("problem")}}, State: "stopped",
			Figures: &statuspage.Figures{
				Map: markedMap(), RowsPerSecond: 1234.5, Commits: []statuspage.Commit{{Commit: table.Commit{Kind: change.Direct}}},
				DeadLetters: statuspage.DeadLetters{Count: 1, Latest: []*deadletter.Group{{Reason: marked("reason"), Detail: "a payload"}}},
			},
		},
		{Name: "new", Figures: &statuspage.Figures{Policy: staging.Policy{Size: 1024}, MapError: errors.New(marked("no map"))}},
	}
	texts := []string{marked("name"), marked("topic"), marked("table"), marked("problem"), marked("reason"), marked("no map"), "stopped", "1,234 rows/s", "direct"}
	texts = append(texts, "0 B of 1.0 KiB", "staging is off", marked("missing"))
	view := statuspage.NewView(url.Values{"pipeline": {marked("missing")}}, len(pipelines))
	check(t, func(out io.Writer) error { return statuspage.Status(out, pipelines, time.Time{}, view) }, texts, func(t *testing.T, d document) {
		t.Helper()
		if n := len(d.elements["script"]); n != 1 {
			t.Errorf("the page has %d scripts, want only its own", n)
		}
		if strings.Contains(d.text, "a payload") {
			t.Error("the page shows a record")
		}
		swap := url.Values{"pipeline": {marked("missing"), marked("name")}, "x": {"", marked("y")}, "y": {"", marked("x")}}.Encode()
		if !slices.ContainsFunc(d.elements["a"], func(a map[string]string) bool {
			link, err := url.Parse(a["href"])
			return err == nil && link.Query().Encode() == swap
		}) {
			t.Errorf("no link swaps the axes: %v", d.elements["a"])
		}
	})
}

func TestTheIndexPageKeepsTextAsText(t *testing.T) {
	report := inspect.Report{Location: marked("table"), Columns: marked("columns")}
	write := func(out io.Writer) error { return statuspage.Index(out, report, markedMap()) }
	check(t, write, []string{marked("table"), marked("columns")}, func(t *testing.T, d document) {
		t.Helper()
		if d.elements["script"] != nil {
			t.Error("the page has a script")
		}
		boxes := d.elements["rect"]
		if len(boxes) != 1 || boxes[0]["x"]+" "+boxes[0]["y"]+" "+boxes[0]["width"]+" "+boxes[0]["height"] != "280.0 255.0 280.0 85.0" {
			t.Errorf("want one box in the lower right corner, got %v", boxes)
		}
	})
}
