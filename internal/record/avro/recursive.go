package avro

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

// recursive adds a record that is inside itself as JSON text, since no column's type has an open depth.
func (r *reader) recursive(n *node, t *typed.Target, rep uint8) error {
	defer func() { r.text = nil }()
	if err := r.writeJSON(n, t, 1); err != nil {
		return err
	}
	return r.sink.String(t, r.text, rep)
}

// writeJSON reads a value that is depth levels deep in t's, and appends it to r.text.
func (r *reader) writeJSON(n *node, t *typed.Target, depth int) error {
	if err := r.sink.CheckRoom(len(r.text)); err != nil {
		return err
	}
	switch n.op {
	case opNull:
		r.text = append(r.text, "null"...)
		return nil
	case opRecursive:
		return r.writeJSON(n.children[0], t, depth)
	case opRecord:
		return r.writeObject(n.children, t, depth)
	case opOptional, opUnion:
		return r.writeBranch(n, t, depth)
	case opArray:
		return r.writeBlocks("[]", n, t, depth)
	case opMap:
		return r.writeBlocks("{}", n, t, depth)
	default:
		text, err := r.sink.JSON(t, n.field.Kind, func(single *typed.Target) error { return r.value(n, single, 0) })
		r.text = append(r.text, text...)
		return err
	}
}

func (r *reader) writeObject(fields []*node, t *typed.Target, depth int) error {
	if err := r.sink.Nest(t, depth); err != nil {
		return err
	}
	separator := "{"
	for _, field := range fields {
		r.text = append(r.text, separator+scalar.String(field.field.Name).JSON()+":"...)
		if err := r.writeJSON(field, t, depth+1); err != nil {
			return err
		}
		separator = ","
	}
	r.text = append(r.text, '}')
	return nil
}

// writeBranch writes a wider union as an object with one field, which is named as the branch's column would be.
func (r *reader) writeBranch(n *node, t *typed.Target, depth int) error {
	index, ok := r.long()
	switch {
	case !ok:
		return cutShort(t)
	case uint64(index) >= uint64(len(n.branches)):
		return noSuchBranch(t)
	case n.branches[index] == nullBranch:
		r.text = append(r.text, "null"...)
		return nil
	case n.op == opOptional:
		return r.writeJSON(n.children[0], t, depth)
	default:
		return r.writeObject(n.children[n.branches[index]:][:1], t, depth)
	}
}

func (r *reader) writeBlocks(brackets string, n *node, t *typed.Target, depth int) error {
	if err := r.sink.Nest(t, depth); err != nil {
		return err
	}
	r.text = append(r.text, brackets[0])
	for start := len(r.text); ; {
		count, end, ok := r.block()
		switch {
		case !ok:
			return cutShort(t)
		case count == 0:
			r.text = append(r.text, brackets[1])
			return nil
		}
		for range count {
			for i, part := range n.children { // An element, or a key and its value.
				if len(r.text) > start {
					r.text = append(r.text, ",:"[i])
				}
				if err := r.writeJSON(part, t, depth+1); err != nil {
					return err
				}
			}
		}
		if end != 0 && end != int64(r.pos) {
			return wrongBlockSize(t)
		}
	}
}
