package avro

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func newWriter(root *node) *typed.Writer {
	return &typed.Writer{Root: root.field, NewReader: func(t *typed.Target, sink *typed.Sink) typed.Reader {
		return &reader{root: root, target: t, sink: sink}
	}}
}

// withMembers lets the payloads of a record be cut into its fields.
func withMembers(w *typed.Writer, root *node) *typed.Writer {
	if root.op != opRecord {
		return w
	}
	w.Cut, w.Members = root.cut, make([]*typed.Writer, len(root.children))
	for i, n := range root.children {
		if n.op == opOptional && n.children != nil {
			n = n.children[0]
		}
		if n.op == opRecord {
			w.Members[i] = newWriter(n)
		}
	}
	return w
}

func (n *node) cut(payload []byte, parts [][]byte) bool {
	r := reader{in: payload}
	for i, field := range n.children {
		parts[i] = nil
		if field.op == opOptional {
			member, ok := r.member(field)
			if !ok {
				return false
			} else if member == nil {
				continue
			}
			field = member
		}
		start := r.pos
		if !r.skip(field, 1) {
			return false
		}
		parts[i] = payload[start:r.pos]
		if field.op == opString {
			text := reader{in: parts[i]}
			text.long()
			parts[i] = parts[i][text.pos:]
		}
	}
	return r.pos == len(payload)
}

// member reads which branch a union has, which is nil for a null.
func (r *reader) member(union *node) (_ *node, ok bool) {
	index, ok := r.long()
	if !ok || uint64(index) >= uint64(len(union.branches)) {
		return nil, false
	} else if union.branches[index] == nullBranch {
		return nil, true
	}
	return union.children[union.branches[index]], true
}

// skip steps over a value, and reports whether it was whole.
func (r *reader) skip(n *node, depth int) (ok bool) {
	switch n.op {
	case opNull, opMarker:
		return true
	case opRecord, opRecursive:
		return depth < 2*schema.MaxDepth && r.skipAll(n.children, depth+1)
	case opOptional, opUnion:
		member, ok := r.member(n)
		return ok && (member == nil || r.skip(member, depth))
	case opArray, opMap:
		return r.skipBlocks(n, depth)
	case opBoolean, opFloat, opDouble, opUint32:
		_, ok = r.take(widths[n.op])
	case opString, opBytes, opDecimal, opUUID:
		_, ok = r.data(n.size)
	case opVariableDecimal:
		_, _, ok = r.variableDecimal()
	default:
		_, ok = r.long()
	}
	return ok
}

func (r *reader) skipAll(nodes []*node, depth int) bool {
	for _, n := range nodes {
		if !r.skip(n, depth) {
			return false
		}
	}
	return true
}

func (r *reader) skipBlocks(n *node, depth int) bool {
	for {
		count, _, ok := r.block()
		if !ok || count == 0 {
			return ok
		}
		for before := -1; count > 0 && r.pos != before; count-- { // If one element takes no bytes, none does.
			before = r.pos
			if !r.skipAll(n.children, depth+1) {
				return false
			}
		}
	}
}
