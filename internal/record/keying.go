package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// Keying says how records change a table that has one row for each key. Its names are those of columns, after shaping.
type Keying struct {
	// Key has no columns if they are to be the table's, or else the fields of the records' keys.
	Key keyed.Key
	// KeepsFirst drops a row whose key has one. Tombstones are then skipped.
	KeepsFirst bool
	// DeleteWhen, unless empty, is the condition under which a row deletes its key's row.
	DeleteWhen string
}

// keying is a [Keying] with its columns, if they are known yet.
type keying struct {
	Keying
	// isDefault says that the settings named no columns.
	isDefault bool
}

// WithKey returns l for a keyed table. It must follow [Layout.WithShape].
func (l Layout) WithKey(k Keying) (Layout, error) {
	l.keying = &keying{k, !k.Key.IsSet()}
	l = l.alwaysShaping()
	names := append(slices.Clone(k.Key.Columns), k.Key.OrderBy)
	if k.DeleteWhen != "" {
		if _, err := expr.CompileCondition(k.DeleteWhen, nil, expr.Options{AllowUnseen: true}); err != nil {
			return l, fmt.Errorf("key.delete_when: %w", err)
		}
		tokens, _ := syntax.Scan(k.DeleteWhen)
		for before, token := (syntax.Token{}), tokens.Next(); token.Kind != syntax.End; before, token = token, tokens.Next() {
			if (token.Kind == syntax.Word || token.Kind == syntax.Name) && !before.Is(".") && !tokens.Peek(0).Is("(") {
				names = append(names, token.Text)
			}
		}
	}
	if i := slices.IndexFunc(names, l.shaping.Drops); i >= 0 {
		return l, fmt.Errorf("the settings under key read the column %q, which shape.drop takes out before they see it; keep that column", names[i])
	}
	return l, nil
}

// IsKeyed reports whether batches come with [keyed.Changes].
func (l Layout) IsKeyed() bool { return l.keying != nil }

// KeepsFirst is [Keying.KeepsFirst].
func (l Layout) KeepsFirst() bool { return l.IsKeyed() && l.keying.KeepsFirst }

// Key is that of the settings, or else of the table of [Layout.For]. It has no columns while they are left to the first record.
func (l Layout) Key() keyed.Key {
	if !l.IsKeyed() {
		return keyed.Key{}
	}
	return l.keying.Key
}

// withKeyColumns gives a key that has no columns those of another.
func (l Layout) withKeyColumns(other keyed.Key) Layout {
	if l.IsKeyed() && !l.Key().IsSet() {
		k := *l.keying
		k.Key.Columns, l.keying = other.Columns, &k
	}
	return l
}

// keyBinding is a keying for one schema of rows.
type keyBinding struct {
	*keyed.Binding
	key keyed.Key
	// deleteWhen may be nil. It reads the shaper's rows.
	deleteWhen *expr.Expression
	deletes    []bool
	// decisive are the columns of the shaper's rows that say which row of a key is kept, if any.
	decisive []*schema.Node
}

var errKeyUnknown = errors.New("key.columns is not set, and neither the table nor a record's key names them; set it, or set key.keep to all")

// bindKey leaves in p.unkeyed why the rows cannot have a key yet, which an inference may mend.
func (l Layout) bindKey(p plan) (err error) {
	k, shaped := &keyBinding{key: l.Key()}, p.shaper.Schema()
	if l.keying.DeleteWhen != "" {
		k.deleteWhen, err = expr.CompileCondition(l.keying.DeleteWhen, shaped, expr.Options{AllowUnseen: true})
		if err != nil {
			return fmt.Errorf("key.delete_when: %w", err)
		}
		k.decisive = slices.Clone(k.deleteWhen.Columns())
	}
	for _, name := range k.key.Columns {
		if _, err := p.rows.Column(name); err != nil {
			p.unkeyed = fmt.Errorf("key.columns: %w; %s", err, missingKeyAdvice(p.rows, name))
			return nil // It is kept for after the inference.
		}
	}
	if !k.key.IsSet() {
		p.unkeyed = errKeyUnknown
		return nil
	}
	k.Binding, err = k.key.Bind(p.rows)
	k.decisive, p.key = append(k.decisive, columnsOf(shaped, append(slices.Clone(k.key.Columns), k.key.OrderBy))...), k
	return err
}

func missingKeyAdvice(rows *schema.Schema, name string) string {
	switch outer, _, _ := strings.Cut(name, "."); {
	case len(columnsOf(rows, []string{"op", "source", "after"})) == 3:
		return "these look like Debezium's events, so set envelope: debezium"
	case rows.Root.Child(outer) != nil:
		return "shape.columns can derive one"
	default:
		return "correct the name, or have the producer send that field"
	}
}

// columnsOf returns those of the named columns that s has.
func columnsOf(s *schema.Schema, names []string) (columns []*schema.Node) {
	for _, name := range names {
		if n := s.Root.Child(name); n != nil {
			columns = append(columns, n)
		}
	}
	return columns
}

// unseen remarks on the names that no column has, which may be typing mistakes.
func (k *keyBinding) unseen() (remarks []string) {
	if k.key.OrderBy != "" && k.OrderBy == nil {
		remarks = append(remarks, fmt.Sprintf("key.order_by: there is no column %q, so the later offset wins until there is", k.key.OrderBy))
	}
	if k.deleteWhen != nil {
		for _, remark := range k.deleteWhen.Unseen() {
			remarks = append(remarks, "key.delete_when: "+remark.Error())
		}
	}
	return remarks
}

// appendChanges adds one change for each of the last rows of a batch, which are the first of a piece's.
// It stops before a row that can have none, and says why.
func (k *keyBinding) appendChanges(changes []keyed.Change, rows *column.Batch, first int, piece shape.Piece, budget int64) (_ []keyed.Change, cause error) {
	count := rows.Rows() - first
	if k.deleteWhen != nil && count > 0 {
		k.deletes = slices.Grow(k.deletes[:0], len(piece.Records))[:len(piece.Records)]
		failures, err := k.deleteWhen.Match(piece.Rows, k.deletes, budget)
		if err != nil {
			failures = []expr.Failure{{Err: err}}
		}
		if len(failures) > 0 {
			failure := slices.MinFunc(failures, func(a, b expr.Failure) int { return cmp.Compare(a.Row, b.Row) })
			if failure.Row < count {
				count, cause = failure.Row, &decode.Error{Reason: fmt.Errorf("key.delete_when: %w", failure.Err)}
			}
		}
	}
	for i := range count {
		id, null := k.ID(rows, first+i)
		if null != nil {
			return changes, nullKey(null)
		}
		c := keyed.Change{ID: id, Order: k.Order(rows, first+i), Row: uint32(first + i)}
		if k.deleteWhen != nil && k.deletes[i] {
			c.Op = keyed.Delete
		}
		changes = append(changes, c)
	}
	return changes, cause
}

var errNullKey = errors.New("it is null or missing, and the row's key needs it")

func nullKey(n *schema.Node) error { return &decode.Error{Field: n.Path(), Reason: errNullKey} }
