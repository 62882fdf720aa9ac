package inputfile

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var errNotText = errors.New("the text is not UTF-8; save the file as UTF-8")

const layoutAdvice = "if the header or the separator was mistaken, pass --header-line or --separator"

// csvFile is a header and rows of cells.
type csvFile struct {
	layout
	path    string
	options Options
	names   []string
	// surveys has one for each name, once the file was first read.
	surveys []survey
}

func openCSV(path string, o Options, tabs bool) (*csvFile, error) {
	f := &csvFile{path: path, options: o}
	sample, err := readSample(path, o)
	if err != nil {
		return nil, err
	}
	if f.layout, err = findLayout(sample, o, tabs); err != nil {
		return nil, err
	}
	err = f.scan(func(header row, _ int64) error {
		if err := f.setNames(header.cells); err != nil {
			return err
		}
		return errStopped
	})
	if err != nil && !errors.Is(err, errStopped) {
		return nil, err
	}
	return f, nil
}

func (f *csvFile) setNames(header []string) error {
	taken := map[string]string{}
	for i, name := range header {
		if name = strings.TrimSpace(name); name == "" && i == 0 {
			name = "_c0" // A data frame's index, by the name that Spark gives it.
		}
		if other, ok := taken[schema.Fold(name)]; ok && name != "" {
			return fmt.Errorf("the header's %q and %q belong in one column; rename one", other, name)
		}
		taken[schema.Fold(name)], f.names = name, append(f.names, name)
	}
	for f.names[len(f.names)-1] == "" {
		f.names = f.names[:len(f.names)-1]
	}
	return nil
}

// scan yields the header and each row after it that is not blank.
func (f *csvFile) scan(yield func(r row, bytesRead int64) error) error {
	text, err := openText(f.path, f.options.Decode)
	if err != nil {
		return err
	}
	defer text.Close()
	if f.returnsOnly {
		text.text = returnsAsNewlines{text.text}
	}
	// What is above the header need not be CSV.
	lines, above := bufio.NewReader(text), max(f.headerLine-1, 0)
	for range above {
		if _, err := lines.ReadString('\n'); err != nil {
			return err
		}
	}
	r := csv.NewReader(&cellLimiter{Reader: lines, separator: string(f.separator), options: f.options.Decode})
	r.Comma, r.TrimLeadingSpace, r.FieldsPerRecord, r.ReuseRecord = f.separator, f.spaced, -1, true
	for line := above; f.headerLine > 0; text.sinceRecord = 0 {
		cells, err := r.Read()
		switch fault, malformed := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, io.EOF):
			return nil
		case malformed:
			return atLine(above+fault.StartLine, fmt.Errorf("%w; a cell with a quote must be in quotes, with its own doubled", fault.Err))
		case err != nil:
			return fmt.Errorf("after line %d: %w", line, err)
		}
		line, _ = r.FieldPos(0)
		line += above
		if slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }) {
			err = errNotText
		} else if !blank(cells) {
			err = yield(row{line, cells}, text.raw.count)
		}
		if err != nil {
			return atLine(line, err)
		}
	}
	return nil
}

// rows yields the rows under the header, each with one cell for each name.
func (f *csvFile) rows(yield func(r row, bytesRead int64) error) error {
	return f.scan(func(r row, bytesRead int64) error {
		switch width := len(f.names); {
		case r.line == f.headerLine:
			return nil
		case len(r.cells) < width || !blank(r.cells[width:]):
			return fmt.Errorf("the row has %d cells, and the header on line %d has %d; %s", len(r.cells), f.headerLine, width, layoutAdvice)
		case width > 1 && slices.Equal(r.cells[:width], f.names):
			return errors.New("the header is repeated; remove it, or load the parts as separate files")
		}
		r.cells = r.cells[:len(f.names)]
		for i, name := range f.names {
			if name == "" && !blank(r.cells[i:i+1]) {
				return fmt.Errorf("cell %d has a value, and no name in the header on line %d; %s", i+1, f.headerLine, layoutAdvice)
			}
		}
		return yield(r, bytesRead)
	})
}

func (f *csvFile) survey() error {
	if f.surveys != nil {
		return nil
	}
	surveys := make([]survey, len(f.names))
	err := f.rows(func(r row, _ int64) error {
		for i, cell := range r.cells {
			if cell = strings.TrimSpace(cell); cell != "" {
				surveys[i].add(cellAt{cell, r.line})
			}
		}
		return nil
	})
	if err == nil {
		f.surveys = surveys
	}
	return err
}

// strays describes each new column of s that a few cells, such as "n/a" or a row of totals, made a string.
func (f *csvFile) strays(base, s *schema.Schema) (notes []string) {
	for i, name := range f.names {
		n, found := s.Root.Child(name), &f.surveys[i]
		if n != nil && n.Type.Kind == schema.String && (base == nil || base.Root.Child(name) == nil) && found.words > 0 && found.values > found.words {
			notes = append(notes, fmt.Sprintf("%q: column %q is a string because of cells such as %q on line %d, though most are numbers or times",
				f.path, name, found.firstWord.text, found.firstWord.line))
		}
	}
	return notes
}
