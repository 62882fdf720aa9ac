package sheet

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

const (
	// A table is aligned a page at a time, and its columns only ever widen.
	pageRows = 1000
	// A cell that is wider than maxPadded is printed whole, but does not widen its column.
	maxPadded = 60
	// Gap stands between columns.
	Gap = "  "
)

// Printable keeps text from a table, a file or a server from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Width is the columns that printable text takes on a terminal.
func Width(text string) int {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

// Shorten makes text printable, and cuts its middle out until it fits a width. Labels often differ only at their ends.
func Shorten(text string, width int) string {
	text = Printable(text)
	if Width(text) <= width {
		return text
	}
	runes := []rune(text)
	for keep := min(width, len(runes)) - 1; ; keep-- {
		if short := string(runes[:(keep+1)/2]) + "…" + string(runes[len(runes)-keep/2:]); keep == 0 || Width(short) <= width {
			return short
		}
	}
}

// Table writes aligned columns for a terminal. It does what text/tabwriter cannot:
// it measures wide characters, aligns numbers to the right, and holds only a page in memory.
type Table struct {
	out     *bufio.Writer
	page    [][]string
	columns []columnFormat
}

type columnFormat struct {
	width     int
	isNumeric bool
}

// NewTable starts a table. Its first row is the header.
func NewTable(out io.Writer) *Table { return &Table{out: bufio.NewWriter(out)} }

// Write adds a row.
func (t *Table) Write(row []scalar.Cell) error {
	texts := make([]string, len(row))
	for i, cell := range row {
		texts[i] = Printable(cell.Text)
		if cell.IsNull() {
			texts[i] = "NULL"
		}
		if i == len(t.columns) {
			t.columns = append(t.columns, columnFormat{})
		}
		c := &t.columns[i]
		c.width, c.isNumeric = max(c.width, min(Width(texts[i]), maxPadded)), c.isNumeric || cell.IsNumber()
	}
	t.page = append(t.page, texts)
	if len(t.page) < pageRows {
		return nil
	}
	return t.Flush()
}

// Row adds a row of values as [fmt.Print] writes them, aligned to the left. A row with one value
// or none stands between tables: the rows after it are aligned anew. Flush returns any error.
func (t *Table) Row(values ...any) {
	row := make([]scalar.Cell, len(values))
	for i, value := range values {
		row[i] = scalar.String(fmt.Sprint(value))
	}
	if len(row) > 1 {
		_ = t.Write(row)
		return
	}
	_ = t.Flush()
	t.columns = nil
	_, _ = t.out.WriteString(Printable(fmt.Sprint(values...)) + "\n")
}

// Flush prints the rows so far.
func (t *Table) Flush() error {
	for _, texts := range t.page {
		for i, text := range texts {
			padding := strings.Repeat(" ", max(t.columns[i].width-Width(text), 0))
			if t.columns[i].isNumeric {
				texts[i] = padding + text
			} else {
				texts[i] = text + padding
			}
		}
		_, _ = t.out.WriteString(strings.TrimRight(strings.Join(texts, Gap), " ") + "\n") // The buffer keeps the error.
	}
	t.page = slices.Delete(t.page, 0, len(t.page))
	return t.out.Flush()
}
