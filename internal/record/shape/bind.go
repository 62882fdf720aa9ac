package shape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// ErrNoColumns means that the rows would have no column with a type. It is a [decode.ErrNoColumns].
var ErrNoColumns = fmt.Errorf("shape leaves no column: %w", decode.ErrNoColumns)

// Shaper shapes the records of one schema. It reuses its memory, and so serves one goroutine.
type Shaper struct {
	explosion *explosion
	// start is the schema before the first step.
	start *schema.Schema
	steps []derivation
	where *expr.Expression
	// output is the schema after the drops, and kept has the number that each of its leaves had before them.
	output *schema.Schema
	kept   []int
	unseen []error
	gaps   map[uint32]*Gap

	// exploded and filtered hold the rows of a piece that had to be copied.
	exploded, filtered *column.Batch
	keep               []bool
}

// derivation adds a column to the rows, replaces one, or takes away one that is replaced by a value without a type.
type derivation struct {
	name string
	// expression is nil if there is no type.
	expression *expr.Expression
	after      *schema.Schema
	// The leaves from first to end are replaced.
	first, end int
}

// Bind checks the settings against the schema of decoded records. A derived column that the table, which may be nil, already has
// gets that column's type. A name that input lacks is no error: see [Shaper.Unseen].
func (s *Shape) Bind(input, table *schema.Schema) (_ *Shaper, err error) {
	sh, rows := &Shaper{}, input
	if s.explode != nil && input != nil {
		sh.explosion, err = newExplosion(input, s.explode)
		if err != nil {
			return nil, fmt.Errorf("shape.explode: %w", err)
		}
		rows, sh.exploded = sh.explosion.output, column.NewBatch(sh.explosion.output)
		if sh.explosion.end == nil {
			sh.noteMissing("shape.explode", s.explode, input)
		}
	}
	sh.start = rows
	for _, c := range s.settings.Columns {
		step, err := sh.derive(c, rows, table, s.options())
		if err != nil {
			return nil, fmt.Errorf("shape.columns.%s: %w", c.Name, err)
		}
		sh.steps, rows = append(sh.steps, step), step.after
	}
	if s.settings.Where != "" {
		sh.where, err = expr.CompileCondition(s.settings.Where, rows, s.options())
		if err != nil {
			return nil, fmt.Errorf("shape.where: %w", err)
		}
		sh.note("shape.where", sh.where.Unseen()...)
	}
	if rows == nil {
		return nil, ErrNoColumns
	}
	if err := sh.drop(s.drop, rows); err != nil {
		return nil, err
	}
	return sh, nil
}

// Schema is that of the rows. It has no derived column that still waits for a type.
func (sh *Shaper) Schema() *schema.Schema { return sh.output }

// Unseen has a remark for each name in the settings that the records lack, with the nearest one that they have.
// Such a field is null until a record shows it. It may also be a typing mistake.
func (sh *Shaper) Unseen() []error { return sh.unseen }

func (sh *Shaper) note(key string, remarks ...error) {
	for _, remark := range remarks {
		sh.unseen = append(sh.unseen, fmt.Errorf("%s: %w", key, remark))
	}
}

func (sh *Shaper) noteMissing(key string, missing path, in *schema.Schema) {
	var known []string
	for n := range in.Root.All() {
		known = append(known, strings.Join(n.FieldPath(), "."))
	}
	typed := strings.Join(missing, ".")
	sh.note(key, fmt.Errorf("there is no field %q%s", typed, suggest.Nearest(typed, known)))
}

// child follows a column that has been renamed since the settings were written.
func child(n *schema.Node, name string) *schema.Node { return cmp.Or(n.Child(name), n.Receiver(name)) }

func (sh *Shaper) derive(c Column, before, table *schema.Schema, o expr.Options) (step derivation, err error) {
	e, err := expr.Compile(c.Expression, before, o)
	if err != nil {
		return step, err
	}
	sh.note("shape.columns."+c.Name, e.Unseen()...)
	field := schema.Field{Name: c.Name, Nullable: true}
	if table != nil && child(table.Root, c.Name) != nil {
		stored := child(table.Root, c.Name)
		field.Name = stored.Name
		field.SetFormerNames(stored.FormerNames())
		e, err = e.StoredAs(stored.Type)
	} else if t, _ := e.Type(); t.Kind == schema.Integer && e.Unseen() != nil {
		e, err = e.StoredAs(schema.Type{Kind: schema.Long}) // As in coalesce(n, 0): once n is seen, it is a long.
	}
	if err != nil {
		return step, fmt.Errorf("the column has its type already: %w", err)
	}
	fields := slices.Clone(rootType(before).Fields)
	place := len(fields)
	if before != nil {
		step.first, step.end = len(before.Leaves), len(before.Leaves)
		if replaced := child(before.Root, c.Name); replaced != nil {
			step.first, step.end, place = replaced.FirstLeaf, replaced.EndLeaf, slices.Index(before.Root.Children, replaced)
			fields = slices.Delete(fields, place, place+1)
		}
	}
	if t, typed := e.Type(); typed {
		field.Type = withoutMetadata(t)
		step.name, step.expression, fields = field.Name, e, slices.Insert(fields, place, field)
	}
	if len(fields) > 0 {
		step.after, err = schema.New(fields)
	}
	return step, err
}

// withoutMetadata keeps a copy of a nested column from claiming the original's IDs and physical names.
func withoutMetadata(t schema.Type) schema.Type {
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i] = schema.Field{Name: f.Name, Type: withoutMetadata(f.Type), Nullable: f.Nullable}
	}
	return t
}

func (sh *Shaper) drop(paths []path, rows *schema.Schema) (err error) {
	var dropped []*schema.Node
	for _, p := range paths {
		n, err := findInArrays(rows.Root, p)
		if err != nil {
			return fmt.Errorf("shape.drop: %w", err)
		}
		if n == nil {
			sh.noteMissing("shape.drop", p, rows)
		}
		dropped = append(dropped, n)
	}
	fields := sh.keepFields(rows.Root, dropped)
	if fields == nil {
		return ErrNoColumns
	}
	sh.output, err = schema.New(fields)
	if err == nil {
		sh.filtered = column.NewBatch(sh.output)
	}
	return err
}

// findInArrays returns nil for a field that has not been seen.
func findInArrays(n *schema.Node, p path) (*schema.Node, error) {
	for _, name := range p {
		for n.Type.Kind == schema.Array {
			n = n.Children[0]
		}
		if n.Type.Kind != schema.Struct {
			return nil, fmt.Errorf("%q is %s, so %q cannot be taken out of it; drop all of it", n.Path(), n.Type, name)
		}
		if n = child(n, name); n == nil {
			break
		}
	}
	return n, nil
}

// keepFields also leaves out a struct or an array that the drops have emptied.
func (sh *Shaper) keepFields(parent *schema.Node, dropped []*schema.Node) (fields []schema.Field) {
	for _, n := range parent.Children {
		field := n.Field
		if slices.Contains(dropped, n) {
			continue
		}
		if !n.Type.IsNested() {
			sh.kept = append(sh.kept, n.FirstLeaf)
		} else if field.Type.Fields = sh.keepFields(n, dropped); field.Type.Fields == nil {
			continue
		}
		fields = append(fields, field)
	}
	return fields
}
