package inputfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// FirstJSON returns up to limit records of the files, if they are all JSON. Unlike a
// load, it goes on after a line that is not valid, and returns that line as a record.
func (fs *Files) FirstJSON(limit int) (records [][]byte, isJSON bool, _ error) {
	for _, f := range fs.files {
		text, ok := f.text.(jsonFile)
		if !ok {
			return nil, false, nil
		}
		err := text.readLeniently(func(record []byte, _ int64) error {
			if len(records) == limit {
				return errStopped
			}
			records = append(records, bytes.Clone(record))
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			return nil, true, f.named(err)
		}
	}
	return records, true, nil
}

// Records yields the values of the partition folders and the records of the text files, as JSON that suits s.
// Each is valid until the next. They end at a fault, which [Files.Batches] reports.
func (fs *Files) Records(s *schema.Schema) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, f := range fs.files {
			for _, p := range f.partitions {
				if !yield(p.record(s)) {
					return
				}
			}
			if f.text != nil && f.text.read(s, true, func(record []byte, _ int64) error {
				if !yield(record) {
					return errStopped
				}
				return nil
			}) != nil {
				return
			}
		}
	}
}

func (f jsonFile) readLeniently(yield func([]byte, int64) error) error {
	text, err := openText(f.content, f.options)
	if err != nil {
		return err
	}
	defer text.Close()
	var rest io.Reader = text
	values := json.NewDecoder(rest)
	if values.More() && opensArray(values) {
		return f.read(nil, false, yield)
	}
	for {
		var record json.RawMessage
		err := values.Decode(&record)
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || errors.Is(err, io.ErrUnexpectedEOF) {
			lines := bufio.NewReader(io.MultiReader(values.Buffered(), rest))
			for err = nil; len(record) == 0 && err == nil; record = bytes.TrimSpace(record) {
				record, err = lines.ReadBytes('\n')
			}
			rest, values = lines, json.NewDecoder(lines)
		}
		if len(record) > 0 {
			text.sinceRecord, err = 0, yield(record, 0)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
