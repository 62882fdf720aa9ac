// Package sheet writes rows of cells as an aligned table, as CSV or as JSON lines. In each, text stays text.
package sheet

import (
	"bufio"
	"io"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Writer writes rows under a header, in bounded memory. Nothing need appear before Flush.
type Writer interface {
	Write(row []scalar.Cell) error
	Flush() error
}

// Format is a way to write rows, as --output names it.
type Format string

// The formats.
const (
	// Aligned is a [Table].
	Aligned Format = "table"
	// CSV has nothing for null and "" for the empty string, a difference that encoding/csv cannot make.
	CSV Format = "csv"
	// JSON has one object a line.
	JSON Format = "json"
)

// New starts to write rows under a header.
func New(out io.Writer, format Format, header []scalar.Cell) Writer {
	if format == JSON {
		w := jsonWriter{Writer: bufio.NewWriter(out)}
		for _, name := range header {
			w.keys = append(w.keys, scalar.String(name.Text).JSON()+":")
		}
		return w
	}
	var w Writer = NewTable(out)
	if format == CSV {
		w = csvWriter{bufio.NewWriter(out)}
	}
	_ = w.Write(header) // The buffer keeps an error for the next call.
	return w
}

// WriteAll writes a header and rows that are all in memory.
func WriteAll(out io.Writer, format Format, header []scalar.Cell, rows [][]scalar.Cell) error {
	w := New(out, format, header)
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Flush()
}

type csvWriter struct{ *bufio.Writer }

func (w csvWriter) Write(row []scalar.Cell) error {
	line := w.AvailableBuffer()
	for i, cell := range row {
		if i > 0 {
			line = append(line, ',')
		}
		text := cell.Text
		if (cell.Kind == schema.String || cell.Kind == schema.Binary) && isFormula(text) {
			text = "'" + text
		}
		// Some spreadsheets split at semicolons and tabs too.
		if text == "" && !cell.IsNull() || strings.ContainsAny(text, "\",;\t\r\n") {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		line = append(line, text...)
	}
	_, err := w.Writer.Write(append(line, '\n'))
	return err
}

// isFormula reports whether a spreadsheet might evaluate text.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, " ")
	return text != "" && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}

type jsonWriter struct {
	*bufio.Writer
	keys []string
}

func (w jsonWriter) Write(row []scalar.Cell) error {
	line := append(w.AvailableBuffer(), '{')
	for i, cell := range row {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(append(line, w.keys[i]...), cell.JSON()...)
	}
	_, err := w.Writer.Write(append(line, "}\n"...))
	return err
}
