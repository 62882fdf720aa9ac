package indexer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

const (
	// MaxColumns is the most that can be indexed. A cube has two to that power children.
	MaxColumns = 16
	// Overflow is the ID of the revision for points that no range should stretch to, such as NaN and
	// outliers. Its transformations are all zero, and its root is its only cube.
	Overflow int64 = 1_000_000
)

// Revision is one tree over one space. It never changes once it has files. Its JSON is that of qbeast-spark.
type Revision struct {
	ID int64 `json:"revisionID"`
	// CreatedMillis and Table are for the caller to fill in. This package does not read them.
	CreatedMillis int64  `json:"timestamp"`
	Table         string `json:"tableID"`
	// CubeSize is about the number of rows that a cube keeps.
	CubeSize int `json:"desiredCubeSize"`
	// Transformers and Transformations have an entry for each dimension.
	Transformers    []transform.Transformer    `json:"columnTransformers"`
	Transformations []transform.Transformation `json:"transformations"`
}

// Validate checks that the revision has 1 to [MaxColumns] dimensions, each with a transformation, and a cube size.
func (r *Revision) Validate() error {
	if n := len(r.Transformers); n == 0 || n > MaxColumns || n != len(r.Transformations) || r.CubeSize < 1 {
		return fmt.Errorf("the revision has %d columns, %d transformations and a cube size of %d; it needs 1 to %d columns, as many transformations, and a cube size above 0",
			n, len(r.Transformations), r.CubeSize, MaxColumns)
	}
	return nil
}

// Settings are the user's choices for an index.
type Settings struct {
	// Transformers has one for each indexed column. Where a Kind is zero, the column's type decides.
	Transformers []transform.Transformer
	// Hints has what is known about the first columns, or about all of them, or is nil.
	Hints    []transform.Hint
	CubeSize int
}

// Revise returns current if it has these settings and room for the points, outliers aside.
// Otherwise it returns a new revision with the next ID, which needs a new [Tree]. current is nil at first.
func (s Settings) Revise(current *Revision, points Points) (*Revision, error) {
	current = cmp.Or(current, &Revision{})
	n := len(s.Transformers)
	next := &Revision{
		ID: current.ID + 1, CubeSize: s.CubeSize,
		Transformers: make([]transform.Transformer, n), Transformations: make([]transform.Transformation, n),
	}
	if err := cmp.Or(next.Validate(), points.check(s.Transformers)); err != nil {
		return nil, err
	}
	hints, outgrown := make([]transform.Hint, n), current.CubeSize != next.CubeSize
	copy(hints, s.Hints)
	copy(next.Transformations, current.Transformations)
	for d, given := range s.Transformers {
		t, err := transform.NewTransformer(given.Column, given.Type, given.Kind)
		if err != nil {
			return nil, err
		}
		if err := hints[d].Validate(); err != nil {
			return nil, fmt.Errorf("the hint for column %q: %w", t.Column, err)
		}
		old := next.Transformations[d]
		revised, changed := t.Revise(old, t.Stats(old, &points.Columns[d]), hints[d])
		next.Transformers[d], next.Transformations[d], outgrown = t, revised, outgrown || changed
	}
	if !outgrown && slices.Equal(current.Transformers, next.Transformers) {
		return current, nil
	}
	return next, nil
}
