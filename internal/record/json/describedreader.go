package json

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// describedReader parses JSON by the schema that came with it.
type describedReader struct {
	scanner
	root   *described
	target *typed.Target
	sink   *typed.Sink

	// seen has a mark for each field of the objects that are open.
	seen   []bool
	binary []byte
}

func (r *describedReader) Read(payload []byte) error {
	r.in, r.pos, r.seen = payload, 0, r.seen[:0]
	defer func() { r.in = nil }()
	if r.peek() != '{' {
		return notAsDescribed(r.target)
	}
	if err := r.object(r.root, r.target, 0); err != nil {
		return err
	}
	return r.end()
}

func notAsDescribed(t *typed.Target) error {
	return t.Refuse("it is not of the type that its schema gives")
}

func (r *describedReader) value(n *described, t *typed.Target, rep uint8) error {
	switch c := r.peek(); {
	case c == 'n' && r.skip("null"):
		return r.sink.Null(t, rep)
	case c == '{' && n.encoding == asStruct:
		return r.object(n, t, rep)
	case c == '[' && (n.encoding == asArray || n.encoding == asMap), c == '{' && n.encoding == asMap:
		return r.elements(n, t, rep)
	case c == '{' && n.encoding == asVariableDecimal:
		unscaled, scale, ok := r.variableDecimal(r.binary[:0])
		if r.binary = unscaled; !ok {
			return notAsDescribed(t)
		}
		return r.sink.Decimal(t, unscaled, scale, rep)
	case c == '{' || c == '[':
		return notAsDescribed(t)
	default:
		text, err := r.scalar()
		if err != nil {
			return err
		}
		return r.single(n, t, text, c == '"', rep)
	}
}

func (r *describedReader) single(n *described, t *typed.Target, text []byte, quoted bool, rep uint8) (err error) {
	switch e := n.encoding; {
	case e == asString && quoted, e == asDecimal && !quoted && text[0] <= '9':
		return r.sink.String(t, text, rep)
	case e == asBoolean && !quoted && text[0] > '9':
		return r.sink.Boolean(t, text[0] == 't', rep)
	case e == asInteger:
		if number, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return r.sink.Long(t, number, rep)
		}
	case e == asFloat, e == asDouble: // NaN and the infinities are in quotes.
		size := 32 << (e - asFloat)
		if number, err := strconv.ParseFloat(string(text), size); err == nil {
			return r.sink.Float(t, number, size, rep)
		}
	case quoted && (e == asBytes || e == asDecimal):
		r.binary, err = base64.StdEncoding.AppendDecode(r.binary[:0], text)
		if err == nil && e == asBytes {
			return r.sink.Bytes(t, r.binary, rep)
		} else if err == nil && len(r.binary) > 0 {
			return r.sink.Decimal(t, r.binary, n.scale, rep)
		}
	}
	return notAsDescribed(t)
}

func (r *describedReader) object(n *described, t *typed.Target, rep uint8) (err error) {
	if err := r.sink.Struct(t, rep); err != nil {
		return err
	}
	first := len(r.seen)
	r.seen = append(r.seen, make([]bool, len(n.children))...)
	for i, more := 0, r.enter('}'); more; i++ {
		if r.peek(); i >= len(n.children) || !r.skip(n.children[i].token) {
			name, err := r.key()
			if err != nil {
				return err
			}
			i = slices.IndexFunc(n.children, func(child *described) bool { return child.field.Name == string(name) })
		}
		if i < 0 || r.seen[first+i] {
			return t.Refuse("it has a field twice, or one that its schema does not declare")
		}
		r.seen[first+i] = true
		if err := r.value(n.children[i], t.Children[i], rep); err != nil {
			return err
		}
		more, err = r.next('}')
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(n.children) && err == nil; i++ {
		if !r.seen[first+i] {
			err = r.sink.Null(t.Children[i], rep)
		}
	}
	r.seen = r.seen[:first]
	return err
}

// elements reads an array or a map. A map is an object if its keys are strings, and otherwise an array of pairs.
func (r *describedReader) elements(n *described, t *typed.Target, rep uint8) (err error) {
	closing, count := r.peek()+2, 0
	for more, next := r.enter(closing), rep; more; count, next = count+1, t.NextRep() {
		if err := r.sink.Elements(t, count, 1); err != nil {
			return err
		}
		switch {
		case n.encoding == asArray:
			err = r.value(n.children[0], t.Children[0], next)
		case closing == '}':
			err = r.entry(n, t, ":", next)
		default:
			err = r.pair(n, t, next)
		}
		if err == nil {
			more, err = r.next(closing)
		}
		if err != nil {
			return err
		}
	}
	return r.sink.End(t, count, rep)
}

func (r *describedReader) entry(n *described, t *typed.Target, separator string, rep uint8) error {
	if err := r.value(n.children[0], t.Children[0], rep); err != nil {
		return err
	}
	if r.peek(); !r.skip(separator) {
		return notAsDescribed(t)
	}
	return r.value(n.children[1], t.Children[1], rep)
}

func (r *describedReader) pair(n *described, t *typed.Target, rep uint8) error {
	if r.peek(); !r.skip("[") {
		return notAsDescribed(t)
	}
	if err := r.entry(n, t, ",", rep); err != nil {
		return err
	}
	if r.peek(); !r.skip("]") {
		return notAsDescribed(t)
	}
	return nil
}

// variableDecimal reads Debezium's object of a scale and a base64 value, which it appends to unscaled.
func (s *scanner) variableDecimal(unscaled []byte) (_ []byte, scale int, ok bool) {
	var hasScale bool
	for more := s.enter('}'); more; {
		name, err := s.key()
		isScale, isValue := string(name) == "scale" && !hasScale, string(name) == "value" && len(unscaled) == 0
		if s.peek(); err != nil || !isScale && !isValue {
			return unscaled, 0, false
		}
		text, err := s.scalar()
		if err == nil && isScale {
			scale, err = strconv.Atoi(string(text))
			hasScale = true
		} else if err == nil {
			unscaled, err = base64.StdEncoding.AppendDecode(unscaled, text)
		}
		if err == nil {
			more, err = s.next('}')
		}
		if err != nil {
			return unscaled, 0, false
		}
	}
	return unscaled, scale, hasScale && len(unscaled) > 0
}
