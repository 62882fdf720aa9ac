package sheet

import (
	"bufio"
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
	if text = Printable(text); Width(text) <= width {
		return text
	}
	runes := []rune(text)
	for keep := min(width, len(runes)) - 1; ; keep-- {
		if short := string(runes[:(keep+1)/2]) + "…" + string(runes[len(runes)-keep/2:]); keep == 0 || Width(short) <= width {
			return short
		}
	}
}

type tableWriter struct {
	out  *bufio.Writer
	page [][]string
	// numeric columns are aligned to the right.
	numeric []bool
	widths  []int
}

// NewTable writes for a terminal.
func NewTable(out io.Writer, header []scalar.Cell) Writer {
	w := &tableWriter{out: bufio.NewWriter(out), numeric: make([]bool, len(header)), widths: make([]int, len(header))}
	w.add(header)
	return w
}

func (w *tableWriter) add(row []scalar.Cell) {
	texts := make([]string, len(row))
	for i, cell := range row {
		if texts[i] = Printable(cell.Text); cell.IsNull() {
			texts[i] = "NULL"
		}
		w.widths[i] = max(w.widths[i], min(Width(texts[i]), maxPadded))
	}
	w.page = append(w.page, texts)
}

func (w *tableWriter) Write(row []scalar.Cell) error {
	for i, cell := range row {
		w.numeric[i] = w.numeric[i] || cell.IsNumber()
	}
	if w.add(row); len(w.page) < pageRows {
		return nil
	}
	return w.Flush()
}

func (w *tableWriter) Flush() error {
	for _, texts := range w.page {
		for i, text := range texts {
			if padding := strings.Repeat(" ", max(w.widths[i]-Width(text), 0)); w.numeric[i] {
				texts[i] = padding + text
			} else {
				texts[i] = text + padding
			}
		}
		_, _ = w.out.WriteString(strings.TrimRight(strings.Join(texts, Gap), " ") + "\n") // Flush has the error.
	}
	w.page = slices.Delete(w.page, 0, len(w.page))
	return w.out.Flush()
}
