package inputfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

// readAhead is more than a parser reads past the end of a small record.
const readAhead = 64 << 10

// textReader reads a file as UTF-8. It fails when a record goes on past the
// size limit, since the parsers above it would hold all of one in memory.
type textReader struct {
	io.Closer
	raw     countingReader
	text    io.Reader
	options decode.Options
	// sinceRecord counts the bytes read since the last record ended.
	sinceRecord int
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}

func openText(path string, o decode.Options) (*textReader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &textReader{Closer: f, raw: countingReader{Reader: f}, options: o}
	r.text = transform.NewReader(&r.raw, unicode.BOMOverride(transform.Nop))
	return r, nil
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.sinceRecord > r.options.MaxRecordBytes+readAhead {
		return 0, r.options.TooLarge()
	}
	n, err := r.text.Read(p)
	r.sinceRecord += n
	return n, err
}

// returnsAsNewlines works on bytes, where runes.Map would replace those that are not UTF-8.
type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// sheetColumns is how many cells a spreadsheet may pad a row to.
const sheetColumns = 16_384

// cellLimiter fails in a CSV row with far too many cells. Each costs the
// parser about a hundred bytes, so the limit on size alone would allow gigabytes.
type cellLimiter struct {
	io.Reader
	// separator is the first byte of the separator.
	separator byte
	options   decode.Options

	quoted bool
	cells  int
}

func (r *cellLimiter) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		switch {
		case c == '"':
			r.quoted = !r.quoted
		case r.quoted:
		case c == '\n':
			r.cells = 0
		case c == r.separator:
			r.cells++
			if r.cells > max(r.options.MaxColumns, sheetColumns) {
				return i, r.options.TooWide()
			}
		}
	}
	return n, err
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }
