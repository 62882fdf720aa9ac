package inputfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

const (
	// readAhead is more than a parser reads past the end of a small record.
	readAhead = 64 << 10
	// fetchBytes is what one request asks a store for.
	fetchBytes = 4 << 20
	// maxZstdWindow is the most memory that the zstd program itself gives a file unasked.
	maxZstdWindow = 128 << 20
)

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

// openText knows gzip and zstd by their first bytes, since some programs leave them out of a file's name.
func openText(content *io.SectionReader, o decode.Options) (*textReader, error) {
	fetched := bufio.NewReaderSize(io.NewSectionReader(content, 0, content.Size()), int(min(content.Size(), fetchBytes)))
	r := &textReader{raw: countingReader{Reader: fetched}, options: o}
	start, err := fetched.Peek(len(zstdMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	plain := io.NopCloser(&r.raw)
	if bytes.HasPrefix(start, gzipMagic) {
		stream, err := gzip.NewReader(&r.raw)
		if err != nil {
			return nil, unpackError(err)
		}
		plain = unpacker{stream}
	} else if isZstd(start) {
		stream, err := zstd.NewReader(&r.raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		plain = unpacker{stream.IOReadCloser()}
	}
	r.Closer, r.text = plain, transform.NewReader(plain, unicode.BOMOverride(transform.Nop))
	return r, nil
}

var gzipMagic, zstdMagic = []byte{0x1f, 0x8b}, []byte{0x28, 0xb5, 0x2f, 0xfd}

// isZstd also knows the skippable frame with which pzstd starts a file.
func isZstd(start []byte) bool {
	return bytes.Equal(start, zstdMagic) || string(start) == "\x50\x2a\x4d\x18"
}

func isCompressed(content io.ReaderAt) bool {
	start := make([]byte, len(zstdMagic))
	_, err := content.ReadAt(start, 0)
	return err == nil && (bytes.HasPrefix(start, gzipMagic) || isZstd(start))
}

// unpacker keeps the early end of compressed data from being taken for the end of the text.
type unpacker struct{ io.ReadCloser }

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unpackError(err)
	}
	return n, err
}

func unpackError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed data ends early; the file may have been cut short")
	}
	return fmt.Errorf("unpacking it: %w", err)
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
