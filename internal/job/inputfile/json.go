package inputfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// jsonFile is objects, or arrays of them, with any white space between.
type jsonFile struct {
	content *io.SectionReader
	options decode.Options
}

func (f jsonFile) read(_ *schema.Schema, _ bool, yield func([]byte, int64) error) error {
	text, err := openText(f.content, f.options)
	if err != nil {
		return err
	}
	defer text.Close()
	lines := bufio.NewReaderSize(text, readAhead/2)
	// Most files have one object a line. Those are taken as they are, since checking them here too would take most of a load's time.
	var offset int64
	for {
		line, err := lines.ReadSlice('\n')
		record := bytes.Trim(line, " \t\r\n")
		isPlain := err == nil && (len(record) == 0 || isOneObject(record))
		if isPlain && len(record) > 0 {
			text.sinceRecord = 0
			err = yield(record, text.raw.count)
			isPlain = err == nil || errors.Is(err, errStopped) || json.Valid(record)
		}
		if !isPlain { // After a failed read, the next one fails again.
			return f.readValues(text, io.MultiReader(bytes.NewReader(bytes.Clone(line)), lines), offset, yield)
		} else if err != nil {
			return f.located(offset, err)
		}
		offset += int64(len(line))
	}
}

// isOneObject reports whether the brace that opens text is closed by its last byte.
func isOneObject(text []byte) bool {
	depth := 0
	for i := 0; i < len(text) && text[0] == '{'; i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i == len(text)-1
			}
		}
	}
	return false
}

// readValues reads the rest of the text, which starts at offset, whatever its lines.
func (f jsonFile) readValues(text *textReader, rest io.Reader, offset int64, yield func([]byte, int64) error) (err error) {
	values := json.NewDecoder(rest)
	var record json.RawMessage
	for inArray := false; ; {
		more := values.More()
		start := offset + values.InputOffset()
		switch {
		case !more: // The end of the array or the file, or a fault.
			_, err = values.Token()
			if errors.Is(err, io.EOF) && !inArray {
				return nil
			}
			inArray = false
		case !inArray && opensArray(values):
			_, err = values.Token()
			inArray = true
		default:
			err = values.Decode(&record)
			if err == nil {
				text.sinceRecord = 0
				err = yield(record, text.raw.count)
			}
		}
		if err != nil {
			return f.located(start, err)
		}
	}
}

// opensArray must follow More, which steps to the next value.
func opensArray(values *json.Decoder) bool {
	var first [1]byte
	_, _ = values.Buffered().Read(first[:]) // More has seen this byte.
	return first[0] == '['
}

// located adds the line of the value at offset to err. Only a fault pays for counting lines.
func (f jsonFile) located(offset int64, err error) error {
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		err = fmt.Errorf("the record that starts here is not valid JSON: %w", err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file ends inside a record or an array; it may have been cut short")
	} else if errors.Is(err, errStopped) {
		return err
	}
	text, openErr := openText(f.content, f.options)
	if openErr != nil {
		return err
	}
	defer text.Close()
	line := 1
	for r := bufio.NewReader(text.text); ; offset-- {
		c, readErr := r.ReadByte()
		if readErr != nil || offset <= 0 && strings.IndexByte(" \t\r\n,", c) < 0 {
			return atLine(line, err)
		}
		if c == '\n' {
			line++
		}
	}
}
