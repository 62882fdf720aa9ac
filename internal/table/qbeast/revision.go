package qbeast

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Two revision numbers have a fixed meaning.
const (
	// Staging holds the files that are not indexed yet.
	Staging int64 = 0
	// Overflow holds the rows that no linear range should stretch to. It never takes ordinary appends.
	Overflow int64 = 1_000_000
)

// Revision is one tree over one space. It never changes once written.
type Revision struct {
	ID              int64                      `json:"revisionID"`
	CreatedMillis   int64                      `json:"timestamp"`
	Table           string                     `json:"tableID"`
	CubeSize        int                        `json:"desiredCubeSize"`
	Transformers    []transform.Transformer    `json:"columnTransformers"`
	Transformations []transform.Transformation `json:"transformations"`
}

func parseRevision(text string) (*Revision, error) {
	var in struct {
		Revision
		Transformations []json.RawMessage `json:"transformations"`
	}
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		return nil, err
	}
	r := &in.Revision
	for _, text := range in.Transformations {
		t, err := transform.ParseTransformation(text)
		if err != nil {
			return nil, err
		}
		r.Transformations = append(r.Transformations, t)
	}
	if n := len(r.Transformers); n == 0 || n > MaxColumns || n != len(r.Transformations) || r.CubeSize < 1 {
		return nil, fmt.Errorf("it has %d columns, %d transformations and a cube size of %d", n, len(r.Transformations), r.CubeSize)
	}
	return r, nil
}

// equal compares what is stored. A number alone is no identity: racing writers and overwrites use one twice.
func (r *Revision) equal(other *Revision) bool {
	if r == other || other == nil {
		return r == other
	}
	a, errA := json.Marshal(r)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// unclustered returns a revision like r in which every row is at the origin.
func (r *Revision) unclustered(id int64) *Revision {
	out := &Revision{ID: id, CreatedMillis: r.CreatedMillis, Table: r.Table, CubeSize: r.CubeSize}
	for _, t := range r.Transformers {
		if id == Staging {
			t = transform.Transformer{Column: t.Column}
		}
		out.Transformers = append(out.Transformers, t)
		out.Transformations = append(out.Transformations, transform.Empty())
	}
	return out
}
