package inputfile

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// member is how one CSV column is written in a JSON record.
type member struct {
	key []byte
	// target is the type of its column in the table, or the zero Type if it has none.
	target   schema.Type
	notation notation
}

func (f *csvFile) observe(in decode.Inference, base *schema.Schema) error {
	return f.records(base, false, func(record []byte, _ int64) error { return in.Observe("", record) })
}

func (f *csvFile) read(s *schema.Schema, yield func([]byte, int64) error) error {
	return f.records(s, f.options.Decode.IgnoreUnknown, yield)
}

func (f *csvFile) records(s *schema.Schema, ignoreUnknown bool, yield func([]byte, int64) error) error {
	members, err := f.members(s, ignoreUnknown)
	if err != nil {
		return err
	}
	var record []byte
	return f.rows(func(r row, bytesRead int64) error {
		record = record[:0]
		for i, m := range members {
			if f.names[i] != "" {
				record = m.appendValue(append(record, m.key...), r.cells[i])
			}
		}
		record = append(record, '}')
		return yield(record, bytesRead)
	})
}

func (f *csvFile) members(s *schema.Schema, ignoreUnknown bool) (_ []member, err error) {
	if err := f.survey(); err != nil {
		return nil, err
	}
	members, lead := make([]member, len(f.names)), "{"
	for i, name := range f.names {
		m := &members[i]
		m.key, lead = append(appendString([]byte(lead), name), ':'), ","
		if s != nil && s.Root.Child(name) != nil {
			m.target = s.Root.Child(name).Type
		} else if ignoreUnknown {
			continue // It is dropped, so its notation does not matter.
		}
		if m.target.Kind != schema.String && m.target.Kind != schema.Binary && !m.target.IsNested() {
			if m.notation, err = f.surveys[i].notation(name, m.target.Kind, f.options); err != nil {
				return nil, err
			}
		}
	}
	return members, nil
}

func (m member) appendValue(record []byte, cell string) []byte {
	if m.target.Kind == schema.String && cell != "" {
		return appendString(record, cell)
	}
	if cell = strings.TrimSpace(cell); cell == "" {
		return append(record, "null"...)
	}
	if m.notation != nil {
		cell, _ = m.notation(cell) // The survey found that it reads every cell.
	}
	switch {
	case m.target.IsNested() && json.Valid([]byte(cell)):
		return append(record, cell...)
	case m.target.Kind != 0: // A decoder takes any value in quotes, which only an inference heeds.
		return appendString(record, cell)
	case isNumber(cell):
		return append(record, cell...)
	case strings.EqualFold(cell, "true"), strings.EqualFold(cell, "false"):
		return fmt.Append(record, len(cell) == len("true"))
	default:
		return appendString(record, cell)
	}
}

// appendString writes valid UTF-8 as a JSON string, without the allocation of [json.Marshal].
func appendString(record []byte, text string) []byte {
	record = append(record, '"')
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			record = fmt.Appendf(record, `\u%04x`, c)
		} else {
			record = append(record, c)
		}
	}
	return append(record, '"')
}
