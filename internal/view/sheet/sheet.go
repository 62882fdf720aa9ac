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

type csvWriter struct{ *bufio.Writer }

// NewCSV writes null as nothing and the empty string as "", a difference that encoding/csv cannot make.
func NewCSV(out io.Writer, header []scalar.Cell) Writer {
	w := csvWriter{bufio.NewWriter(out)}
	_ = w.Write(header) // The buffer keeps an error for the next call.
	return w
}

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

// NewJSON writes one object a line.
func NewJSON(out io.Writer, header []scalar.Cell) Writer {
	w := jsonWriter{Writer: bufio.NewWriter(out)}
	for _, name := range header {
		w.keys = append(w.keys, scalar.String(name.Text).JSON()+":")
	}
	return w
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
