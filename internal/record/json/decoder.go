package json

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// decoder reads JSON objects as rows of one schema. It allocates nothing for a record that it accepts.
type decoder struct {
	scanner
	options decode.Options
	parser  *literal.Parser
	root    *field
	batch   *column.Batch
	// unknown reads the value of a field that parent has no column for.
	unknown func(parent *field, object uint64) error

	// objects numbers the objects read so far.
	objects uint64
	// name is the last one that needed folding, and folded its [schema.Fold].
	name, folded []byte
	keys         column.KeySet
	// binary and spelling are the bytes and the text of the last encoded value.
	binary, spelling []byte
	// ignored and untyped count the fields of the record at hand that were skipped.
	ignored, untyped int
	// room is the bytes that its row may still take, and rowRoom those that a row of nulls leaves.
	room, rowRoom int
	// splitter is nil until a record is rescued.
	splitter *splitter
}

// field is a schema node with what the decoder has learnt about it.
type field struct {
	*schema.Node
	// kind is the node's, jsonText, encoded or unread.
	kind     schema.Kind
	rule     *decode.Rule
	parser   *literal.Parser
	children []*field
	byName   map[string]*field
	dropped  []string
	// skipped has the unread fields so far, by folded name.
	skipped map[string]*field
	// depth counts the objects and arrays around a value.
	depth int
	// entrySize is the [column.EntrySize] of the node.
	entrySize int
	takesJSON bool

	token string
	// first is the child that came first last time, and next the sibling that
	// followed this field. Producers keep to an order, so most names cost one comparison.
	first, next *field
	guesses     guesses[field]
	// seenIn is the last object that had this field.
	seenIn uint64
	// fallback is the column's default, or nil.
	fallback *constraint.Default
}

const (
	// jsonText is the kind of a column that keeps any value as it is written.
	jsonText schema.Kind = 0
	// unread is the kind of a field that is skipped. It has no node, and only takes part in the order of the fields.
	unread schema.Kind = math.MaxUint8
	// encoded is the kind of a column whose rule says how its values are to be decoded.
	encoded = unread - 1
)

// maxSpellings bounds the names remembered for each column.
const maxSpellings = 4

func newDecoder(o decode.Options, s *schema.Schema) *decoder {
	o = o.WithDefaults()
	d := &decoder{scanner: scanner{maxNesting: o.MaxNesting}, options: o, parser: o.NewParser()}
	d.unknown = d.skipUnknown
	if s != nil {
		d.root, d.rowRoom = d.newField(s.Root, o.Rules, 0), o.MaxRowBytes-column.RowSize(s)
	}
	return d
}

func (d *decoder) newField(n *schema.Node, rule *decode.Rule, depth int) *field {
	f := &field{
		Node: n, rule: rule, kind: n.Type.Kind, parser: rule.Parser(d.parser), depth: depth,
		token: token(n.Name), dropped: n.Type.Dropped(), entrySize: column.EntrySize(n), takesJSON: n.TakesJSON(), fallback: constraint.DefaultOf(n),
	}
	if rule.IsJSON() && f.kind == schema.String {
		f.kind = jsonText
	} else if rule != nil && (rule.Base64 || rule.ClockPlaces > 0) && f.kind == rule.Type.Kind {
		f.kind = encoded
	}
	if n.Type.IsNested() {
		f.byName, f.skipped = make(map[string]*field, len(n.Children)), map[string]*field{}
	}
	for _, node := range n.Children {
		child := d.newField(node, rule.Under(node), depth+1)
		f.children = append(f.children, child)
		for _, name := range node.Names() {
			if !child.rule.IsSkipped() {
				f.byName[name] = child
			}
		}
	}
	return f
}

// skips reports whether the field of that folded name is left unread.
func (f *field) skips(name []byte) bool {
	return slices.Contains(f.dropped, string(name)) || f.rule.HasChildren() && f.rule.Child(string(name)).IsSkipped()
}

// token returns `"name":` as a compact encoder writes it.
func token(name string) string {
	quoted, _ := json.Marshal(name) // A string always encodes.
	return string(quoted) + ":"
}

func (d *decoder) Decode(batch *column.Batch, _ string, record []byte) error {
	if err := d.begin(record); err != nil {
		return err
	}
	return d.row(batch)
}

// row reads the object at hand.
func (d *decoder) row(batch *column.Batch) error {
	d.batch, d.ignored, d.untyped, d.room = batch, 0, 0, d.rowRoom
	rows := batch.Rows()
	err := d.object(d.root, 0)
	if err == nil {
		err = d.reserve(0)
	}
	if err := d.finish(err); err != nil {
		batch.Undo(rows)
		return err
	}
	d.options.Count(d.ignored, d.untyped)
	return nil
}

func (d *decoder) RowSize() int { return d.options.MaxRowBytes - d.room }

func (d *decoder) begin(record []byte) error {
	if len(record) > d.options.MaxRecordBytes {
		return d.options.TooLarge()
	}
	return d.beginObject(record)
}

// beginObject turns to a record, which may be framed.
func (s *scanner) beginObject(record []byte) error {
	payload := registry.Unframed(record)
	s.reset(payload)
	switch {
	case s.peek() == '{':
		return nil
	case len(payload) < len(record):
		return &decode.Error{Reason: errFramed}
	default:
		return cmp.Or[error](decode.Compressed(record), &decode.Error{Reason: errNotObject, Excerpt: "it is " + s.kind()})
	}
}

// reserve counts size more bytes toward the row.
func (d *decoder) reserve(size int) error {
	d.room -= size
	if d.room < 0 {
		return d.options.RowTooLarge()
	}
	return nil
}

// finish takes the outcome of reading the record's object. A fault that no
// schema could mend comes before one that depends on the schema.
func (d *decoder) finish(outcome error) error {
	if outcome != nil {
		d.pos = 0
		if _, err := d.skipValue(0); err != nil {
			return err
		}
	}
	if err := d.end(); err != nil {
		return err
	}
	return outcome
}

func (d *decoder) value(f *field, rep uint8) error {
	var word int64
	var isPlain bool
	switch c, kind := d.peek(), f.kind; {
	case kind == schema.String && c == '"':
		text, err := d.string()
		if err == nil {
			d.room -= len(text)
			d.batch.Columns[f.FirstLeaf].AppendBytes(text, rep)
		}
		return err
	case kind == schema.Long:
		word, isPlain = d.plainLong()
	case kind == schema.Double:
		word, isPlain = d.plainDouble()
	case kind == schema.Timestamp && c == '"':
		word, isPlain = d.plainTime(f.parser)
	}
	if !isPlain {
		return d.otherValue(f, rep)
	}
	d.batch.Columns[f.FirstLeaf].AppendWord(word, rep)
	return nil
}

// plainTime reads a string that is a time in UTC, spelt as most producers do.
func (d *decoder) plainTime(p *literal.Parser) (micros int64, ok bool) {
	text := d.in[d.pos+1:]
	micros, length := p.LeadingUTC(text)
	if length == 0 || length == len(text) || text[length] != '"' {
		return 0, false
	}
	d.pos += length + 2
	return micros, true
}

func (d *decoder) otherValue(f *field, rep uint8) error {
	switch c, kind := d.peek(), f.kind; {
	case kind == unread:
		d.ignored++
		_, err := d.skipValue(f.depth)
		return err
	case c == 'n' && d.skip("null"):
		return d.null(f, rep)
	case kind == encoded:
		return d.encoded(f, rep)
	case kind != jsonText && c != '{' && c != '[' && f.children == nil:
		text, err := d.scalar()
		if err != nil {
			return err
		}
		return d.text(f, text, rep)
	default:
		return d.whole(f, rep)
	}
}

// whole reads a value for a nested column, or for one that keeps JSON text.
func (d *decoder) whole(f *field, rep uint8) error {
	switch c, kind := d.peek(), f.kind; {
	case f.depth >= d.maxNesting && (c == '{' || c == '['):
		return d.tooDeep()
	case c == '{' && kind == schema.Struct:
		return d.object(f, rep)
	case c == '{' && kind == schema.Map:
		return d.entries(f, rep)
	case c == '[' && kind == schema.Array:
		return d.elements(f, rep)
	case f.takesJSON || kind == jsonText:
		start := d.pos
		if _, err := d.skipValue(f.depth); err != nil {
			return err
		}
		return d.text(f, d.in[start:d.pos], rep)
	default:
		return decode.Misfit(f.Node, nil, errors.New("it is "+d.kind()))
	}
}

// text adds a single value to a column that is not nested.
func (d *decoder) text(f *field, text []byte, rep uint8) error {
	c := d.batch.Columns[f.FirstLeaf]
	before := len(c.Data)
	if err := f.parser.Append(c, text, rep); err != nil {
		return d.misfit(f, text, err, rep)
	}
	if f.Type.Kind != schema.Decimal {
		d.room -= len(c.Data) - before
	}
	return nil
}

// misfit returns the error for a single value, or adds a null if that is excused.
func (d *decoder) misfit(f *field, text []byte, cause error, rep uint8) error {
	if d.options.IsExcused(f.Node, text) {
		return d.null(f, rep)
	}
	if f.rule.IsSecret() {
		text = nil
	}
	return decode.Misfit(f.Node, text, cause)
}

func (d *decoder) null(f *field, rep uint8) error {
	if !f.Nullable {
		return &decode.Error{Field: f.Path(), Reason: errNull}
	}
	d.batch.AppendNull(f.Node, f.Def-1, rep)
	return nil
}

func (d *decoder) object(f *field, rep uint8) (err error) {
	d.objects++
	object, missing, expected := d.objects, len(f.children), &f.first
	for more := d.enter('}'); more; {
		child := *expected
		d.peek()
		if child == nil || !d.skip(child.token) {
			guess := f.guesses.at(&d.scanner, len(f.children))
			if child = *guess; child == nil || !d.skip(child.token) {
				child, err = d.member(f, object)
				if err != nil {
					return err
				}
				*guess = child
			}
		}
		if child != nil {
			if child.kind != unread {
				if child.seenIn == object {
					return &decode.Error{Field: child.Path(), Reason: errSameColumn}
				}
				child.seenIn = object
				missing--
			}
			if *expected != child {
				*expected = child
			}
			expected = &child.next
			if err := d.value(child, rep); err != nil {
				return err
			}
		}
		more, err = d.next('}')
		if err != nil {
			return err
		}
	}
	for i := 0; missing > 0; i++ {
		if child := f.children[i]; child.seenIn != object {
			if child.fallback != nil {
				d.room -= child.fallback.AppendTo(d.batch.Columns[child.FirstLeaf])
			} else if err := d.null(child, rep); err != nil {
				return err
			}
			missing--
		}
	}
	return nil
}

// member reads a name and returns its column. If it has none, member reads the value too.
func (d *decoder) member(f *field, object uint64) (*field, error) {
	key, err := d.key()
	if err != nil {
		return nil, err
	}
	if child := f.byName[string(key)]; child != nil {
		return child, nil
	}
	d.setName(key)
	child := f.byName[string(d.folded)]
	if child == nil && f.skips(d.folded) {
		if f.skipped[string(d.folded)] == nil {
			f.skipped[string(d.folded)] = &field{kind: unread, depth: f.depth + 1, token: token(string(key))}
		}
		return f.skipped[string(d.folded)], nil
	} else if child == nil {
		return nil, d.unknown(f, object)
	}
	if len(f.byName) < maxSpellings*len(f.children) {
		f.byName[string(key)] = child
	}
	return child, nil
}

func (d *decoder) setName(key []byte) {
	d.name, d.folded = append(d.name[:0], key...), schema.AppendFold(d.folded[:0], key)
}

func (d *decoder) skipUnknown(parent *field, _ uint64) error {
	switch hasValue, err := d.skipValue(parent.depth + 1); {
	case err != nil:
		return err
	case !hasValue && (d.in[d.pos-1] == 'l' || !parent.rule.Child(string(d.name)).IsJSON()): // As JSON text, only null is no value.
		d.untyped++
	case d.options.IgnoreUnknown:
		d.ignored++
	default:
		return &decode.Error{Field: parent.Path(), Reason: errUnknown, Excerpt: decode.Excerpt(d.name)}
	}
	return nil
}

// nextElement steps over what follows an element or entry of f, and makes room for another if there is one.
func (d *decoder) nextElement(f *field, closing byte) (bool, error) {
	more, err := d.next(closing)
	if more {
		err = d.reserve(f.entrySize)
	}
	return more, err
}

func (d *decoder) elements(f *field, rep uint8) (err error) {
	more := d.enter(']')
	if !more {
		d.batch.AppendNull(f.Node, f.Def, rep)
	}
	for ; more && err == nil; rep = f.Rep + 1 {
		err = d.value(f.children[0], rep)
		if err == nil {
			more, err = d.nextElement(f, ']')
		}
	}
	return err
}

func (d *decoder) entries(f *field, rep uint8) error {
	more := d.enter('}')
	switch {
	case !more:
		d.batch.AppendNull(f.Node, f.Def, rep)
		return nil
	case f.children[0].children != nil:
		return decode.Misfit(f.children[0].Node, nil, errors.New("it is a string"))
	}
	keys := d.batch.Columns[f.FirstLeaf]
	first := keys.Len()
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
		more, err = d.nextElement(f, '}')
		if err != nil {
			return err
		}
	}
	if d.keys.Repeats(keys, first) {
		return &decode.Error{Field: f.Path(), Reason: errRepeatedKey}
	}
	return nil
}
