package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/connect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// keyReader finds the keys of records that bring no row. It decodes just the fields that
// the key's columns are made of, and derives those columns as a row's would be.
type keyReader struct {
	opener *connect.Opener
	// keys has a row for each key that was added, and fields shares those of its columns that are not parts.
	keys, fields *column.Batch
	parts        []partColumn
	// whole reads an object. single reads a bare value into bare, and is nil unless there is just one field.
	whole, single *connect.Decoder
	bare          *column.Batch

	shaper  *shape.Shaper
	binding *keyed.Binding
	found   []foundKey
	// err is why no key can be read, if so.
	err error
}

// foundKey is an ID, or the reason why there is none.
type foundKey struct {
	id  keyed.ID
	err error
}

func (l Layout) newKeyReader(p plan) *keyReader {
	k, columns := &keyReader{opener: connect.NewOpener(l.Format)}, columnsOf(p.shaper.Schema(), p.key.key.Columns)
	input := p.shaper.Exploded().Project(p.shaper.Sources(columns...))
	if input == nil {
		k.err = errors.New("no record so far has had the fields that the key is made of")
		return k
	}
	k.shaper, k.err = l.shaping.Deriving(p.shaper, columns...).Bind(input, p.rows)
	if k.err == nil {
		k.binding, k.err = keyed.Key{Columns: p.key.key.Columns}.Bind(k.shaper.Schema())
	}
	k.keys = column.NewBatch(input)
	for _, part := range l.Parts {
		if n := input.Root.Child(part.ColumnName()); n != nil {
			k.parts = append(k.parts, partColumn{part, n})
		}
	}
	if fields := input.Select(l.isPayload); fields != nil {
		k.useFields(fields, l.Format.Options())
	}
	return k
}

func (k *keyReader) useFields(fields *schema.Schema, options decode.Options) {
	options = options.Uncounted()
	options.IgnoreUnknown, options.RescueMisfits, options.RescueUnknown = true, false, false
	options.Excuses = nil
	k.fields, k.whole = &column.Batch{Schema: fields}, connect.NewDecoder(options, fields)
	for _, leaf := range fields.Leaves {
		k.fields.Columns = append(k.fields.Columns, k.keys.Columns[k.keys.Schema.Find(leaf).FirstLeaf])
	}
	if leaf := fields.Leaves[0]; len(fields.Leaves) == 1 && leaf.Rep == 0 {
		rule := options.Rules.Clone().At(leaf.FieldPath())
		options.Rules = &decode.Rule{}
		*options.Rules.At([]string{connect.BareField}) = *rule
		bare, _ := schema.New([]schema.Field{{Name: connect.BareField, Type: leaf.Type}}) // The type is a valid schema's.
		k.bare, k.single = &column.Batch{Schema: bare, Columns: k.fields.Columns}, connect.NewDecoder(options, bare)
	}
}

// errLacksField is wrapped by the error for a record's key that does not have all that the table's key is made of.
var errLacksField = errors.New("it lacks a field that key.columns needs")

// await has a deleting record wait for an inference, while the key is made of a field that no record has shown.
func (k *keyReader) await(observed bool) error {
	if !observed && (k.err != nil || k.shaper.Unseen() != nil) {
		return decode.ErrNoColumn
	}
	return nil
}

// addKey adds the key of a record, and returns its place among those of the next [keyReader.finish].
// If isExact, the record's key may have no other fields.
func (k *keyReader) addKey(r *kgo.Record, isExact bool) (int, error) {
	if k.err != nil || k.fields == nil {
		return k.add(r, nil, nil, connect.Object{})
	}
	key, names, err := k.opener.Key(r.Topic, r.Key)
	if err != nil {
		return 0, err
	}
	switch missing := k.missingFrom(names); {
	case missing == nil && isExact && len(names) > len(k.fields.Schema.Root.Children):
		return 0, k.otherFields(names)
	case missing == nil:
		return k.add(r, k.whole, k.fields, key)
	case k.single != nil && connect.IsBare(names):
		return k.add(r, k.single, k.bare, key)
	default:
		return 0, &decode.Error{Field: missing.Name, Reason: errLacksField}
	}
}

// addRow is [keyReader.addKey] for the key of a whole row.
func (k *keyReader) addRow(r *kgo.Record, row connect.Object) (int, error) {
	return k.add(r, k.whole, k.fields, row)
}

// isInKey reports whether a record's key has all that the table's is made of.
func (k *keyReader) isInKey(r *kgo.Record) bool {
	if k.fields == nil {
		return true
	}
	_, names, err := k.opener.Key(r.Topic, r.Key)
	return err == nil && k.missingFrom(names) == nil
}

// checkFields refuses a record whose key does not have just the fields that the table's is made of.
func (k *keyReader) checkFields(r *kgo.Record) error {
	if k.fields == nil {
		return nil
	}
	_, names, err := k.opener.Key(r.Topic, r.Key)
	switch {
	case err != nil:
		return unreadableKey("the record's key", err)
	case len(names) == len(k.fields.Schema.Root.Children) && (k.missingFrom(names) == nil || connect.IsBare(names)):
		return nil
	default:
		return k.otherFields(names)
	}
}

func (k *keyReader) otherFields(names [][]byte) error {
	var own []string
	for _, n := range k.fields.Schema.Root.Children {
		own = append(own, n.Name)
	}
	reason := fmt.Errorf("the record's key has other fields than the table's, which has %q; if the primary key has changed, mirror it to a new table, or set key.columns", own)
	return &decode.Error{Reason: reason, Excerpt: decode.Excerpt(bytes.Join(names, []byte(", ")))}
}

// missingFrom returns a field of the table's key that is not among names, or nil.
func (k *keyReader) missingFrom(names [][]byte) *schema.Node {
	for i, n := range k.fields.Schema.Root.Children {
		if i < len(names) && string(names[i]) == n.Name {
			continue
		}
		if !slices.ContainsFunc(names, func(name []byte) bool { return k.fields.Schema.Root.Receiver(string(name)) == n }) {
			return n
		}
	}
	return nil
}

func (k *keyReader) add(r *kgo.Record, d *connect.Decoder, into *column.Batch, key connect.Object) (place int, err error) {
	if k.err != nil {
		return 0, k.err
	}
	place = k.keys.Rows()
	if d != nil {
		err = d.Decode(into, key)
	}
	for i := 0; i < len(k.parts) && err == nil; i++ {
		err = k.parts[i].part.Append(k.keys, k.parts[i].node, r)
	}
	for i := 0; i < len(k.keys.Columns) && err == nil; i++ {
		// An expression could make another row's key of a field that is only missing.
		if c := k.keys.Columns[i]; c.Leaf.Rep == 0 && c.IsNull(place) {
			err = nullKey(c.Leaf)
		}
	}
	if err != nil {
		k.keys.Truncate(place)
	}
	return place, err
}

// finish returns the keys that were added since it was last called.
func (k *keyReader) finish(budget int64) []foundKey {
	if k.err != nil || k.keys.Rows() == 0 {
		return nil
	}
	k.found = slices.Grow(k.found[:0], k.keys.Rows())[:k.keys.Rows()]
	for piece := range k.shaper.Apply(k.keys, budget) {
		for _, failure := range piece.Failed {
			k.found[failure.Record] = foundKey{err: failure.Err}
		}
		for row, place := range piece.Records {
			id, null := k.binding.ID(piece.Rows, row)
			if k.found[place] = (foundKey{id: id}); null != nil {
				k.found[place].err = nullKey(null)
			}
		}
	}
	k.keys.Undo(0)
	return k.found
}

// unreadableKey says that a record is a misfit for a fault in what names the row that it deletes.
func unreadableKey(what string, cause error) error {
	e := decode.Error{Reason: cause}
	if inner, ok := errors.AsType[*decode.Error](cause); ok {
		e = *inner
	}
	e.Reason = fmt.Errorf("%s cannot be read: %w", what, e.Reason)
	return &e
}
