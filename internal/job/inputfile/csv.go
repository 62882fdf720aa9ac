package inputfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	usualSeparators = ",;\t|"
	headerAdvice    = "if a title stands above the header or the separator is another, pass --header-line or --separator"
)

var errNotText = errors.New("the text is not UTF-8; save the file as UTF-8")

// csvFile is a header and rows of cells.
type csvFile struct {
	content *io.SectionReader
	options Options
	// profiles has one for each column, once the file has been read through.
	profiles []profile
}

// A cell is the text of a CSV cell and its line. The zero value is no cell.
type cell struct {
	text string
	line int
}

// rowFunc takes a row that has one cell for each of the header's names.
type rowFunc func(names, cells []string, line int, bytesRead int64) error

// rows yields the rows under the header that are not blank. The header is the first row that is not, from --header-line on.
func (f *csvFile) rows(yield rowFunc) error {
	text, err := openText(f.content, f.options.Decode)
	if err != nil {
		return err
	}
	defer text.Close()
	r, skipped, err := f.reader(text)
	if err != nil {
		return err
	}
	var names []string
	for line := skipped; ; text.sinceRecord = 0 {
		cells, err := r.Read()
		malformed, isMalformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF) && names == nil && f.options.HeaderLine > 0:
			return fault.Usagef("--header-line is %d, and no header is there", f.options.HeaderLine)
		case errors.Is(err, io.EOF):
			return nil
		case isMalformed:
			return atLine(skipped+malformed.StartLine, fmt.Errorf("%w; a cell with a quote must be in quotes, with its own doubled; %s", malformed.Err, headerAdvice))
		case err != nil:
			return fmt.Errorf("after line %d: %w", line, err)
		}
		line, _ = r.FieldPos(0)
		line += skipped
		switch {
		case slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }):
			err = errNotText
		case isBlank(cells...):
		case names == nil:
			names, err = f.header(cells)
		default:
			err = f.checkRow(names, cells)
			if err == nil {
				err = yield(names, cells[:len(names)], line, text.raw.count)
			}
		}
		if err != nil {
			return atLine(line, err)
		}
	}
}

// reader returns one that starts at --header-line, and the number of lines before that, which need not be CSV.
func (f *csvFile) reader(text io.Reader) (r *csv.Reader, skipped int, err error) {
	lines := bufio.NewReaderSize(text, readAhead)
	// Peek gives what there is, and a later read meets its error again.
	if start, _ := lines.Peek(readAhead); !bytes.Contains(start, []byte("\n")) {
		lines = bufio.NewReaderSize(returnsAsNewlines{lines}, readAhead)
	}
	for ; skipped+1 < f.options.HeaderLine; skipped++ {
		if _, err := lines.ReadString('\n'); err != nil {
			break
		}
	}
	start, _ := lines.Peek(readAhead)
	header, _, _ := strings.Cut(strings.TrimLeft(string(start), "\r\n"), "\n")
	if strings.Contains(header, "\x00") {
		return nil, 0, errNotText
	}
	separator, err := f.separator(header)
	if err != nil {
		return nil, 0, err
	}
	r = csv.NewReader(&cellLimiter{Reader: lines, separator: separator[0], options: f.options.Decode})
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = []rune(separator)[0], -1, true
	r.TrimLeadingSpace = separator != "\t" && strings.Contains(header, separator+" ") && !strings.Contains(strings.ReplaceAll(header, separator+" ", ""), separator)
	return r, skipped, nil
}

// separator returns --separator, or else the usual one that the header has outside quotes.
func (f *csvFile) separator(header string) (string, error) {
	if f.options.Separator != "" {
		return f.options.Separator, nil
	}
	var found []rune
	quoted := false
	for _, c := range header {
		quoted = quoted != (c == '"')
		if !quoted && strings.ContainsRune(usualSeparators, c) && !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	if len(found) > 1 {
		return "", fault.Usagef("its cells could be separated by %q or by %q; %s", found[0], found[1], headerAdvice)
	}
	return string(append(found, ',')[0]), nil
}

// header returns the names in a header, without the empty ones at its end.
func (f *csvFile) header(cells []string) (names []string, err error) {
	taken := map[string]string{}
	for i, name := range cells {
		name = strings.TrimSpace(name)
		if name == "" && i == 0 {
			name = "_c0" // This is a data frame's index, by the name that Spark gives it.
		}
		if f.options.HeaderLine == 0 && isValue(name) {
			return nil, fault.Usagef("%.48q looks like a value, not the name of a column; add a header, or pass the header's line as --header-line", name)
		}
		if other, ok := taken[schema.Fold(name)]; ok && name != "" {
			return nil, fmt.Errorf("the header's %q and %q belong in one column; rename one", other, name)
		}
		taken[schema.Fold(name)], names = name, append(names, name)
	}
	for names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names, nil
}

func (f *csvFile) checkRow(names, cells []string) error {
	switch width := len(names); {
	case len(cells) < width || !isBlank(cells[width:]...):
		return fmt.Errorf("the row has %d cells, and the header has %d; %s", len(cells), width, headerAdvice)
	case width == 1 && f.options.Separator == "" && f.options.HeaderLine == 0 && strings.ContainsAny(cells[0], usualSeparators[1:]):
		return fmt.Errorf("the header has one cell, and this row may have several; %s; for one column, pass --header-line 1", headerAdvice)
	case width > 1 && slices.Equal(cells[:width], names):
		return errors.New("the header is repeated; remove it, or load the parts as separate files")
	}
	for i, name := range names {
		if name == "" && !isBlank(cells[i]) {
			return fmt.Errorf("cell %d has a value, and no name in the header; %s", i+1, headerAdvice)
		}
	}
	return nil
}

func isBlank(cells ...string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
