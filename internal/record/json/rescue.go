package json

import (
	"bytes"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// splitter cuts a record into two: what fits, with null for each value that does
// not, and those values, each in its place. Only a record that was refused pays for it.
type splitter struct {
	*decoder
	// trial takes each single value, to see whether it fits.
	trial         *column.Batch
	kept, rescued []byte
}

// maxSpare bounds the memory that a splitter keeps from one record to the next.
const maxSpare = 1 << 20

// Rescue implements [decode.Rescuer].
func (d *decoder) Rescue(batch *column.Batch, _ string, record []byte) ([]byte, error) {
	kept, rescued, err := d.split(batch.Schema, record)
	if err != nil {
		return nil, err
	}
	d.reset(kept)
	return rescued, d.row(batch)
}

func (d *decoder) split(s *schema.Schema, record []byte) (kept, rescued []byte, _ error) {
	if err := d.begin(record); err != nil {
		return nil, nil, err
	}
	start := d.pos
	if _, err := d.skipValue(0); err != nil {
		return nil, nil, err
	}
	if err := d.end(); err != nil {
		return nil, nil, err
	}
	if d.splitter == nil || cap(d.splitter.kept)+cap(d.splitter.rescued) > maxSpare {
		d.splitter = &splitter{decoder: d, trial: column.NewBatch(s)}
	}
	sp, batch := d.splitter, d.batch
	sp.kept, sp.rescued, d.pos, d.batch = sp.kept[:0], sp.rescued[:0], start, sp.trial
	sp.splitObject(d.root)
	d.batch = batch
	return sp.kept, sp.rescued, nil
}

// The methods below read JSON that is known to be valid. Each reports whether it added to rescued.

func (sp *splitter) splitValue(f *field) bool {
	switch c := sp.peek(); {
	case c == '{' && f.Type.Kind == schema.Struct:
		return sp.splitObject(f)
	case c == '[' && f.Type.Kind == schema.Array:
		return sp.splitArray(f)
	}
	start := sp.pos
	sp.room = sp.rowRoom
	err := sp.value(f, 0)
	for _, c := range sp.trial.Columns[f.FirstLeaf:f.EndLeaf] {
		c.Truncate(0)
	}
	sp.pos = start
	text := sp.raw()
	if !sp.options.RescuesFrom(err) || !f.Nullable || f.rule.BarsRescue() {
		sp.kept = append(sp.kept, text...)
		return false
	}
	sp.kept, sp.rescued = append(sp.kept, "null"...), append(sp.rescued, text...)
	return true
}

func (sp *splitter) splitArray(f *field) (found bool) {
	start := len(sp.rescued)
	sp.kept, sp.rescued = append(sp.kept, '['), append(sp.rescued, '[')
	end := start
	for more := sp.enter(']'); more; more, _ = sp.next(']') {
		if sp.splitValue(f.children[0]) {
			end = len(sp.rescued)
		} else {
			sp.rescued = append(sp.rescued, "null"...)
		}
		sp.kept, sp.rescued = append(sp.kept, ','), append(sp.rescued, ',')
	}
	sp.kept, sp.rescued = closed(sp.kept, ']'), sp.rescued[:end]
	if end > start {
		sp.rescued = append(sp.rescued, ']')
	}
	return end > start
}

func (sp *splitter) splitObject(f *field) (found bool) {
	start := len(sp.rescued)
	sp.kept, sp.rescued = append(sp.kept, '{'), append(sp.rescued, '{')
	sp.objects++
	object := sp.objects
	for more := sp.enter('}'); more; more, _ = sp.next('}') {
		before := len(sp.rescued)
		if sp.splitMember(f, object) {
			found, sp.rescued = true, append(sp.rescued, ',')
		} else {
			sp.rescued = sp.rescued[:before]
		}
	}
	sp.kept, sp.rescued = closed(sp.kept, '}'), closed(sp.rescued, '}')
	if !found {
		sp.rescued = sp.rescued[:start]
	}
	return found
}

func (sp *splitter) splitMember(f *field, object uint64) (found bool) {
	name, key := sp.rawKey()
	sp.setName(name)
	child, start := f.byName[string(sp.folded)], sp.pos
	sp.rescued = append(sp.rescued, key...)
	if child != nil && child.seenIn != object {
		child.seenIn, sp.kept = object, append(sp.kept, key...)
		found = sp.splitValue(child)
		sp.kept = append(sp.kept, ',')
		return found
	}
	hasValue, _ := sp.skipValue(0)
	if child != nil {
		found = sp.options.RescueMisfits
	} else {
		found = sp.options.RescueUnknown && hasValue && !f.skips(sp.folded) && !f.rule.Child(string(sp.folded)).BarsRescue()
	}
	if found {
		sp.rescued = append(sp.rescued, bytes.TrimSpace(sp.in[start:sp.pos])...)
	} else {
		sp.kept = append(append(append(sp.kept, key...), sp.in[start:sp.pos]...), ',')
	}
	return found
}

// closed ends an object or array, each member of which has a comma after it.
func closed(text []byte, closing byte) []byte {
	return append(bytes.TrimSuffix(text, []byte(",")), closing)
}

// raw steps over a valid value, and returns it as it is written.
func (s *scanner) raw() []byte {
	s.peek()
	start := s.pos
	_, _ = s.skipValue(0)
	return s.in[start:s.pos]
}

// rawKey steps over a valid name and its colon, and returns the name, and both as they are written.
func (s *scanner) rawKey() (name, written []byte) {
	s.peek()
	start := s.pos
	name, _ = s.key()
	return name, s.in[start:s.pos]
}

// AppendWithout appends a JSON text without the fields that rule skips. Text that is not JSON has no fields.
func AppendWithout(dst, text []byte, rule *decode.Rule) []byte {
	if len(text) == 0 {
		return dst
	}
	s := scanner{in: text, maxNesting: schema.MaxDepth}
	if _, err := s.skipValue(0); err != nil || s.end() != nil {
		return append(dst, text...)
	}
	s.pos = 0
	return s.appendWithout(dst, rule)
}

func (s *scanner) appendWithout(dst []byte, rule *decode.Rule) []byte {
	opening := s.peek()
	if rule.HasChildren() && opening == '"' { // Producers often send JSON inside a string.
		start := s.pos
		inner, _ := s.string()
		if cut := AppendWithout(nil, inner, rule); !bytes.Equal(cut, inner) {
			return append(dst, scalar.String(string(cut)).JSON()...)
		}
		s.pos = start
	}
	if !rule.HasChildren() || opening != '{' && opening != '[' {
		return append(dst, s.raw()...)
	}
	dst, closing := append(dst, opening), opening+2
	for more := s.enter(closing); more; more, _ = s.next(closing) {
		inner := rule
		if opening == '{' {
			name, key := s.rawKey()
			inner = rule.Child(string(name))
			if inner.IsSkipped() {
				s.raw()
				continue
			}
			dst = append(dst, key...)
		}
		dst = append(s.appendWithout(dst, inner), ',')
	}
	return closed(dst, closing)
}
