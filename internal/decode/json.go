// Package decode turns records into typed columns, and infers a schema from
// them. A value lands exactly as it was sent, or its record is refused with
// the field and the cause.
package decode

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

var errNotObject = errors.New("the record is not a JSON object")

// JSON decodes JSON objects into rows of one schema. It allocates nothing for
// a record whose spelling of field names it has met. It is not safe for concurrent use.
type JSON struct {
	scanner
	scalars scalars
	root    *field
	batch   *column.Batch
	// objects numbers the objects read so far.
	objects uint64
}

// field is a schema node with what the decoder has learnt about it.
type field struct {
	*schema.Node
	children []*field
	byName   map[string]*field

	// token is `"name":` as a compact encoder writes it.
	token string
	// first is the child that came first last time, and next the sibling that
	// followed this field. Producers keep to an order, so most names cost one comparison.
	first, next *field
	// seenIn is the last object that had this field.
	seenIn uint64
}

// maxSpellings bounds the names remembered for each column.
const maxSpellings = 4

// NewJSON returns a decoder for rows of s.
func NewJSON(s *schema.Schema) *JSON { return &JSON{root: newField(s.Root)} }

func newField(n *schema.Node) *field {
	quoted, _ := json.Marshal(n.Name) // A string always encodes.
	f := &field{Node: n, token: string(quoted) + ":"}
	if n.Type.IsNested() {
		f.byName = make(map[string]*field, len(n.Children))
	}
	for _, node := range n.Children {
		child := newField(node)
		f.children = append(f.children, child)
		f.byName[schema.Fold(node.Name)] = child
	}
	return f
}

// Decode adds record to batch as one row. On an error the batch is unchanged.
func (d *JSON) Decode(batch *column.Batch, record []byte) error {
	d.reset(record)
	if d.peek() != '{' {
		return errNotObject
	}
	d.batch = batch
	rows := batch.Rows()
	err := d.object(d.root, 0)
	if err == nil {
		err = d.end()
	}
	if err != nil {
		batch.Truncate(rows)
	}
	return err
}

func (d *JSON) value(f *field, rep uint8) error {
	switch c, kind := d.peek(), f.Type.Kind; {
	case kind == schema.Long && d.plainLong(f, rep):
		return nil
	case c == 'n' && d.skip("null"):
		return d.null(f, rep)
	case c == '{' && kind == schema.Struct:
		return d.object(f, rep)
	case c == '{' && kind == schema.Map:
		return d.entries(f, rep)
	case c == '[' && kind == schema.Array:
		return d.elements(f, rep)
	case c == '{':
		return fmt.Errorf("field %q: an object does not fit type %s", f.Path(), f.Type)
	case c == '[':
		return fmt.Errorf("field %q: an array does not fit type %s", f.Path(), f.Type)
	}
	text, err := d.scalar()
	if err != nil {
		return err
	}
	return d.text(f, text, rep)
}

func (d *JSON) text(f *field, text []byte, rep uint8) error {
	if f.children != nil {
		return misfit(f.Node, text, errors.New("it is a single value"))
	}
	return d.scalars.append(d.batch.Columns[f.FirstLeaf], text, rep)
}

// plainLong takes the commonest value, bare digits, in one pass.
func (d *JSON) plainLong(f *field, rep uint8) bool {
	in, i := d.in, d.pos
	var n uint64
	for ; i < len(in) && in[i]-'0' <= 9; i++ {
		n = n*10 + uint64(in[i]-'0')
	}
	digits := i - d.pos
	if digits == 0 || digits > 19 || int64(n) < 0 || digits > 1 && in[d.pos] == '0' ||
		i == len(in) || in[i] == '.' || in[i]|0x20 == 'e' {
		return false
	}
	d.pos = i
	d.batch.Columns[f.FirstLeaf].AppendWord(int64(n), rep)
	return true
}

func (d *JSON) null(f *field, rep uint8) error {
	if !f.Nullable {
		return fmt.Errorf("field %q is null or missing, and its column is not nullable", f.Path())
	}
	d.batch.AppendNull(f.Node, f.Def-1, rep)
	return nil
}

func (d *JSON) object(f *field, rep uint8) (err error) {
	d.objects++
	object, missing, expected := d.objects, len(f.children), &f.first
	for more := d.enter('}'); more; {
		child := *expected
		if d.peek(); child == nil || !d.skip(child.token) {
			if child, err = d.member(f); err != nil {
				return err
			}
		}
		if child != nil {
			if child.seenIn == object {
				return fmt.Errorf("two fields of the record belong in column %q", child.Path())
			}
			child.seenIn = object
			if *expected != child {
				*expected = child
			}
			expected = &child.next
			missing--
			if err := d.value(child, rep); err != nil {
				return err
			}
		}
		if more, err = d.next('}'); err != nil {
			return err
		}
	}
	for i := 0; missing > 0; i++ {
		if child := f.children[i]; child.seenIn != object {
			if err := d.null(child, rep); err != nil {
				return err
			}
			missing--
		}
	}
	return nil
}

// member reads a name and returns its column. A field that has no column is
// skipped, and nil returned, only if it holds no value that would be lost.
func (d *JSON) member(f *field) (*field, error) {
	key, err := d.key()
	if err != nil {
		return nil, err
	}
	if child := f.byName[string(key)]; child != nil {
		return child, nil
	}
	name := string(key)
	if child := f.byName[schema.Fold(name)]; child != nil {
		if len(f.byName) < maxSpellings*len(f.children) {
			f.byName[name] = child
		}
		return child, nil
	}
	if d.skipVoid(0) {
		return nil, nil
	}
	if f.Parent != nil {
		name = f.Path() + "." + name
	}
	return nil, fmt.Errorf("field %s: %w", excerpt([]byte(name)), ErrNoColumn)
}

// skipVoid steps over null, or over arrays and objects with nothing else in them.
func (d *JSON) skipVoid(depth int) bool {
	opening := d.peek()
	if opening != '{' && opening != '[' || depth >= maxNesting {
		return d.skip("null")
	}
	closing := opening + 2
	for more := d.enter(closing); more; {
		var err error
		if opening == '{' {
			_, err = d.key()
		}
		if err != nil || !d.skipVoid(depth+1) {
			return false
		}
		if more, err = d.next(closing); err != nil {
			return false
		}
	}
	return true
}

func (d *JSON) elements(f *field, rep uint8) (err error) {
	more := d.enter(']')
	if !more {
		d.batch.AppendNull(f.Node, f.Def, rep)
	}
	for ; more && err == nil; rep = f.Rep + 1 {
		if err = d.value(f.children[0], rep); err == nil {
			more, err = d.next(']')
		}
	}
	return err
}

func (d *JSON) entries(f *field, rep uint8) error {
	more := d.enter('}')
	if !more {
		d.batch.AppendNull(f.Node, f.Def, rep)
	}
	for ; more; rep = f.Rep + 1 {
		key, err := d.key()
		if err != nil {
			return err
		}
		if err := d.text(f.children[0], key, rep); err != nil {
			return err
		}
		if err := d.value(f.children[1], rep); err != nil {
			return err
		}
		if more, err = d.next('}'); err != nil {
			return err
		}
	}
	return nil
}
