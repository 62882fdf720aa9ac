package inputfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

// The start of a file, from which its layout is found.
const (
	sampleBytes = 1 << 20
	sampleRows  = 100
)

// layout is how a CSV file is cut into cells, and where its table starts.
type layout struct {
	separator rune
	// spaced is set if a space follows each separator.
	spaced bool
	// returnsOnly is set if lines end in a carriage return alone.
	returnsOnly bool
	// headerLine is 0 in a file with no rows.
	headerLine int
	// titled is set if text above the header was passed over without the user's word.
	titled bool
}

type row struct {
	line  int
	cells []string
}

// separatorLine is how Excel lets a file name its separator.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([^"\r\n\x00\x{FFFD}])"?[,;\t]*\r?\n`)

func findLayout(sample []byte, o Options, tabs bool) (l layout, err error) {
	if l.returnsOnly = bytes.IndexByte(sample, '\n') < 0; l.returnsOnly {
		sample = bytes.ReplaceAll(sample, []byte("\r"), []byte("\n"))
	}
	separator := o.Separator
	if match := separatorLine.FindSubmatch(sample); match != nil {
		separator, sample = cmp.Or(separator, string(match[1])), sample[len(match[0])-1:]
	}
	if first, _, _ := bytes.Cut(sample, []byte("\n")); bytes.IndexByte(first, 0) >= 0 {
		return l, errNotText
	}
	if separator != "" {
		l.separator = []rune(separator)[0]
	} else if l.separator, err = findSeparator(sample, o.HeaderLine, tabs); err != nil {
		return l, err
	}
	rows := firstRows(sample, l.separator, o.HeaderLine)
	if len(rows) == 0 {
		if o.HeaderLine > 0 {
			return l, fault.Usagef("--header-line is %d, and no header is there", o.HeaderLine)
		}
		return l, nil
	}
	header := rows[0]
	if o.HeaderLine == 0 {
		header = rows[titleRows(rows)]
		l.titled = header.line > rows[0].line
		if l.titled && slices.ContainsFunc(header.cells, isValue) || !slices.ContainsFunc(header.cells, isName) {
			return l, atLine(header.line, fault.Usagef("%.48q looks like values, not the names of columns; add a header, or pass --header-line or --separator", header.cells[:min(len(header.cells), 5)]))
		}
	}
	l.headerLine = header.line
	l.spaced = l.separator != '\t' && len(header.cells) > 1 &&
		!slices.ContainsFunc(header.cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	return l, nil
}

// titleRows counts the rows above the header. A title fills only its first
// cell, or is a few rows with a gap between them and a wider table.
func titleRows(rows []row) int {
	const few = 4
	widest := 0
	for i, r := range rows[:min(few, len(rows)-1)] {
		widest = max(widest, r.width())
		if next := rows[i+1]; widest > 1 && next.line > r.line+1 && next.width() > widest &&
			!slices.ContainsFunc(next.cells[:next.width()], func(cell string) bool { return !isName(cell) }) {
			return i + 1
		}
	}
	return max(slices.IndexFunc(rows, func(r row) bool { return r.width() > 1 }), 0)
}

// width does not count the blank cells at the end.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && blank(r.cells[n-1:n]) {
		n--
	}
	return n
}

// findSeparator takes the one that cuts the most rows into equally many cells.
func findSeparator(sample []byte, firstLine int, tabs bool) (rune, error) {
	usual := ','
	if tabs {
		usual = '\t'
	}
	best, most := []rune{usual}, 0
	for _, separator := range ",;\t|" {
		rows := firstRows(sample, separator, firstLine)
		switch even := evenRows(rows); {
		case even == 0, tabs && separator != usual && len(rows[0].cells) == 1:
		case even > most:
			best, most = []rune{separator}, even
		case even == most:
			best = append(best, separator)
		}
	}
	if tabs && slices.Contains(best, usual) {
		return usual, nil
	}
	if len(best) > 1 {
		return 0, fault.Usagef("its cells could be separated by %q or by %q; say which with --separator", best[0], best[1])
	}
	return best[0], nil
}

// evenRows counts the rows as wide as the first that has several cells, unless more rows after that one have a single cell.
func evenRows(rows []row) int {
	width, even, single := 1, 0, 0
	for _, r := range rows {
		if width == 1 {
			width = len(r.cells)
		}
		if width > 1 && len(r.cells) == width {
			even++
		} else if width > 1 && len(r.cells) == 1 {
			single++
		}
	}
	if single >= even {
		return 0
	}
	return even
}

// firstRows returns rows that are not blank, from firstLine on. It forgives what the real read will report.
func firstRows(sample []byte, separator rune, firstLine int) (rows []row) {
	r := csv.NewReader(bytes.NewReader(sample))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = separator, -1, true
	for len(rows) < sampleRows {
		cells, err := r.Read()
		if err != nil {
			break
		}
		if line, _ := r.FieldPos(0); line >= firstLine && !blank(cells) {
			rows = append(rows, row{line, cells})
		}
	}
	return rows
}

func readSample(path string, o Options) ([]byte, error) {
	text, err := openText(path, o.Decode)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return io.ReadAll(io.LimitReader(text.text, sampleBytes))
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func isValue(cell string) bool {
	cell = strings.TrimSpace(cell)
	return isNumber(cell) || isISOTime(cell)
}

func isName(cell string) bool { return strings.TrimSpace(cell) != "" && !isValue(cell) }
