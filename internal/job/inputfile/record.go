package inputfile

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// member is how one CSV column is written in a JSON record.
type member struct {
	key []byte
	// target is the type of its column in the table, or the zero Type if it has none.
	target   schema.Type
	notation notation
	// isJSON says that the field is declared as json, so a cell is that text.
	isJSON bool
}

// newMember returns the member for a name, with lead before it. s may be nil.
func newMember(lead, name string, s *schema.Schema) member {
	m := member{key: append(appendString([]byte(lead), name), ':')}
	if n := receiver(s, name); n != nil {
		m.target = n.Type
	}
	return m
}

func (f *csvFile) read(s *schema.Schema, ignoreUnknown bool, yield func([]byte, int64) error) error {
	members, err := f.members(s, ignoreUnknown)
	if err != nil {
		return err
	}
	var record []byte
	return f.rows(func(names, cells []string, _ int, bytesRead int64) error {
		if len(names) != len(members) {
			return errChanged
		}
		record = record[:0]
		for i, m := range members {
			if names[i] != "" {
				record = m.appendValue(append(record, m.key...), cells[i])
			}
		}
		record = append(record, '}')
		return yield(record, bytesRead)
	})
}

func (f *csvFile) members(s *schema.Schema, ignoreUnknown bool) (members []member, err error) {
	if f.profiles == nil {
		f.profiles, err = f.profile()
		if err != nil {
			return nil, err
		}
	}
	lead := "{"
	for _, p := range f.profiles {
		m := newMember(lead, p.name, s)
		m.isJSON = f.options.Decode.Rules.Child(p.name).IsJSON()
		if (m.target.Kind != 0 || !ignoreUnknown) && !f.options.Decode.Rules.Child(p.name).IsSkipped() { // The notation of a column that is dropped does not matter.
			m.notation, err = p.notation(m.target, f.options)
			if err != nil {
				return nil, err
			}
		}
		members, lead = append(members, m), ","
	}
	return members, nil
}

func (m member) appendValue(record []byte, cell string) []byte {
	if m.isJSON && json.Valid([]byte(cell)) {
		return append(record, cell...)
	}
	if m.target.Kind == schema.String && cell != "" {
		return appendString(record, cell)
	}
	cell = strings.TrimSpace(cell)
	if cell == "" {
		return append(record, "null"...)
	}
	if m.notation != nil {
		cell, _ = m.notation(cell) // The profile shows that it reads every cell.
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
