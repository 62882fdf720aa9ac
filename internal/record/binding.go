package record

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// binding is shaping for one schema of decoded records.
type binding struct {
	// table and seen are what was bound.
	table, seen *schema.Schema
	shaper      *shape.Shaper
	// enforcer is nil unless the table has constraints.
	enforcer *constraint.Enforcer
	// filler gives their defaults to the columns of dropped fields.
	filler *constraint.Filler
	// texts has the rule of each leaf of the shaper's rows that is JSON with hidden fields to cut out.
	texts map[int]*decode.Rule
	// inferred says that records have had a say in the schema.
	inferred bool
	// unneeded are the paths of the fields that were seen and get no column.
	unneeded [][]string
	// conflict is why a field that was seen cannot be shaped, or nil.
	conflict error
	// key is nil unless the table is keyed. It is also nil while unkeyed says why the rows have no key.
	key     *keyBinding
	unkeyed error
}

// placeholder gives a schema of records a field when the table tells of none. No row has it.
const placeholder = "_qbeast_ingest_no_field"

func (l Layout) bind(table, seen *schema.Schema) (p plan, err error) {
	s := l.shaping
	p.binding = &binding{table: table, seen: seen, texts: map[int]*decode.Rule{}}
	p.decoded, err = s.Input(l.constraints.Relax(table), seen)
	if err != nil {
		return p, err
	}
	if p.decoded == nil || p.decoded.Select(func(n *schema.Node) bool { return !l.isOwn(n.Name) }) == nil {
		p.decoded = extended(p.decoded, schema.Field{Name: placeholder, Type: schema.Type{Kind: schema.Boolean}, Nullable: true})
	}
	p.decoded, err = l.withOwnColumns(p.decoded)
	if err == nil {
		p.shaper, err = s.Bind(p.decoded, table)
	}
	if err != nil {
		return p, err
	}
	for i, leaf := range p.shaper.Schema().Leaves {
		if rule := l.hiddenIn(leaf); rule.HasChildren() {
			p.texts[i] = rule
		}
	}
	p.rows = keepFields(p.shaper.Schema(), func(path []string) bool {
		return path[0] != placeholder &&
			(table == nil || l.Evolves || has(table, path) || l.isOwn(path[0]) || slices.Contains(s.derived, schema.Fold(path[0])))
	})
	if table != nil {
		p.rows, err = schema.Merge(table, cmp.Or(p.rows, table))
	} else if p.rows == nil {
		err = shape.ErrNoColumns
	}
	if err != nil {
		return p, err
	}
	p.filler = constraint.NewFiller(p.shaper.Schema(), p.rows)
	if len(l.constraints) > 0 {
		p.enforcer, err = l.constraints.Bind(p.rows)
	}
	if err == nil && l.IsKeyed() {
		err = l.bindKey(p)
	}
	return p, err
}

// isOwn reports whether a top-level column is for a part or for rescued values.
func (l Layout) isOwn(name string) bool {
	return !l.isPayload(&schema.Node{Field: schema.Field{Name: name}}) || l.Format.Options().Rescues() && schema.Fold(name) == decode.RescuedColumn
}

func (l Layout) hiddenIn(leaf *schema.Node) *decode.Rule {
	path := leaf.FieldPath()
	switch rule := l.shaping.hidden; {
	case leaf.Type.Kind != schema.String:
		return nil
	case l.Format.Options().Rescues() && schema.Fold(path[0]) == decode.RescuedColumn:
		return rule
	default:
		for _, name := range path {
			rule = rule.Child(name)
		}
		return rule
	}
}

// bindInferred is bind after an inference has made seen of before.decoded. Records decide what that has, so a
// field that cannot be shaped must not stop a table that exists: it is left out, and its records become misfits.
func (l Layout) bindInferred(table *schema.Schema, before plan, seen *schema.Schema) (plan, error) {
	var unneeded [][]string
	if table != nil && !l.Evolves {
		seen = keepFields(seen, func(path []string) bool {
			needed := has(table, path) || has(before.decoded, path) || l.shaping.needs(path) || l.shaping.Hides(path...)
			if !needed {
				unneeded = append(unneeded, path)
			}
			return needed
		})
	}
	p, conflict := l.bind(table, seen)
	if conflict != nil && table == nil {
		return p, usageUnlessWaiting(conflict)
	}
	if conflict != nil {
		p = before
		for _, n := range seen.Root.Children {
			if wider, err := l.bind(table, extended(p.decoded, n.Field)); err == nil {
				p = wider
			}
		}
	}
	p.inferred, p.unneeded, p.conflict = true, unneeded, conflict
	return p, nil
}

func usageUnlessWaiting(err error) error {
	if errors.Is(err, decode.ErrNoColumns) {
		return err
	}
	return fault.Usage(err)
}

// unseen remarks on the names in the settings that records lack, which may be typing mistakes.
func (l Layout) unseen(table *schema.Schema, p plan, records iter.Seq[*kgo.Record]) (remarks []string) {
	// The skipped fields are looked for in the first records only, which is cheap.
	const firstRecords = 1000
	inference, observed := l.newObserver(l.Format.With(func(o *decode.Options) { o.Rules = l.shaping.declared }), p.decoded.Select(l.isPayload)), 0
	for r := range records {
		_ = inference.observe(r) // A misfit is reported when it is decoded.
		observed++
		if observed == firstRecords {
			break
		}
	}
	if seen, err := inference.Schema(); err == nil {
		if fuller, err := l.bind(table, seen.Select(l.isPayload)); err == nil {
			p = fuller
		}
	}
	for _, remark := range p.shaper.Unseen() {
		remarks = append(remarks, remark.Error())
	}
	if p.key != nil {
		remarks = append(remarks, p.key.unseen()...)
	}
	if l.envelope != nil && l.shaping.declared.Child("after").HasChildren() && p.decoded.Root.Child("after") == nil {
		remarks = append(remarks, `types: the rows have no field "after"; name the row's own fields, such as price and not after.price`)
	}
	return remarks
}

// appendTo adds the rows of a piece to those of a table, without their hidden fields. On an error it adds none.
func (b *binding) appendTo(rows, piece *column.Batch) error {
	if len(b.texts) > 0 {
		piece = &column.Batch{Schema: piece.Schema, Columns: slices.Clone(piece.Columns)}
	}
	for leaf, rule := range b.texts {
		if from := piece.Columns[leaf]; len(from.Data) > 0 {
			piece.Columns[leaf] = withoutFields(from, rule)
		}
	}
	piece = b.filler.Fill(piece)
	if b.enforcer != nil {
		return b.enforcer.Append(rows, piece)
	}
	return rows.Append(piece)
}

func withoutFields(texts *column.Column, rule *decode.Rule) *column.Column {
	cut := *texts
	cut.Offsets, cut.Data = make([]uint32, 1, len(texts.Offsets)), make([]byte, 0, len(texts.Data))
	for i := range texts.Len() {
		cut.Data = json.AppendWithout(cut.Data, texts.Bytes(i), rule)
		cut.Offsets = append(cut.Offsets, uint32(len(cut.Data)))
	}
	return &cut
}

// extended returns s, which may be nil, with a field of a valid schema in place of any of that name.
func extended(s *schema.Schema, f schema.Field) *schema.Schema {
	var fields []schema.Field
	if s != nil {
		fields = slices.Clone(s.Root.Type.Fields)
	}
	if i := slices.IndexFunc(fields, func(g schema.Field) bool { return schema.Fold(g.Name) == schema.Fold(f.Name) }); i >= 0 {
		fields[i] = f
	} else {
		fields = append(fields, f)
	}
	s, _ = schema.New(fields) // The names differ, and each field is valid.
	return s
}

// has reports whether s has a field of that path.
func has(s *schema.Schema, path []string) bool {
	n := s.Root
	for i := 0; i < len(path) && n != nil; i++ {
		for n.Type.Kind == schema.Array {
			n = n.Children[0]
		}
		n = n.Receiver(path[i])
	}
	return n != nil
}

// keepFields returns s without the fields whose paths keep refuses, or nil if none is left.
func keepFields(s *schema.Schema, keep func(path []string) bool) *schema.Schema {
	var kept func(n *schema.Node) []schema.Field
	kept = func(n *schema.Node) (fields []schema.Field) {
		for _, child := range n.Children {
			f := child.Field
			if n.Type.Kind == schema.Struct && !keep(child.FieldPath()) {
				continue
			}
			if f.Type.Kind == schema.Struct || f.Type.Kind == schema.Array {
				f.Type.Fields = kept(child)
			}
			if !f.Type.IsNested() || f.Type.Fields != nil {
				fields = append(fields, f)
			}
		}
		return fields
	}
	s, _ = schema.New(kept(s.Root)) // Parts of a valid schema are valid, so only none at all can fail.
	return s
}
