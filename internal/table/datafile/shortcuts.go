package datafile

import (
	"cmp"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
)

const (
	// A trial takes one row in trialShare, and is not worth making with fewer than leastTrialRows.
	trialShare     = 64
	leastTrialRows = 128
	// Files may grow by one part in growthShare, to spare zstd's search.
	growthShare = 32
)

// Shortcuts are the work that the files of one batch can do without. The zero value has none.
type Shortcuts struct{ columns []shortcut }

type shortcut struct {
	// dense says that each row has one value.
	dense bool
	// skipsSearch says that zstd would find too little to be worth its time.
	skipsSearch bool
	// codes is nil unless the column has few different strings.
	codes *codes
}

func (s Shortcuts) of(leaf int) shortcut {
	if leaf >= len(s.columns) {
		return shortcut{}
	}
	return s.columns[leaf]
}

// trial is what a column's sample took with zstd's search, how much more without it, and before compression.
type trial struct {
	*shortcut
	size, loss, input int64
}

// FindShortcuts encodes the start of one of batch's runs both with zstd's search and without. The columns that
// lose the least for their size then go without it. The result also serves a batch that starts with the same columns.
func FindShortcuts(batch *column.Batch, run []uint32) (Shortcuts, error) {
	run = run[:min(len(run), batch.Rows()/trialShare)]
	if len(run) < leastTrialRows {
		return Shortcuts{}, nil
	}
	sample, width := limitsOf(batch).paginate([][]uint32{run})[0], len(batch.Columns)
	sample.rows = min(batch.Rows(), groupRows) // It is given the dictionaries that a whole group would have.
	found, trials, errs := make([]shortcut, width), make([]trial, width), make([]error, width)
	cores.Each(width, cores.For(batch.Rows()*width), func(i int) {
		trials[i], errs[i] = found[i].try(batch.Columns[i], sample)
	})

	var allowance int64
	for _, t := range trials {
		allowance += t.size / growthShare
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(a.loss*b.input, b.loss*a.input) })
	for _, t := range trials {
		if t.loss <= allowance {
			t.skipsSearch, allowance = true, allowance-t.loss
		}
	}
	return Shortcuts{found}, cmp.Or(errs...)
}

func (s *shortcut) try(c *column.Column, sample *rowGroup) (trial, error) {
	s.dense = c.Leaf.Rep == 0 && !c.HasNulls()
	searched, err := encodeChunk(c, sample, *s)
	plain, plainErr := encodeChunk(c, sample, shortcut{dense: s.dense, skipsSearch: true})
	if searched.hasDictionary() && c.Offsets != nil {
		s.codes = newCodes(c)
	}
	return trial{s, int64(len(searched.data)), int64(len(plain.data) - len(searched.data)), plain.metadata.TotalUncompressedSize}, cmp.Or(err, plainErr)
}

// codes numbers the strings of a column in one pass, so that pages gather and compare two bytes in place of each.
type codes struct {
	ofEntry []uint16
	strings [][]byte
}

// newCodes returns nil if the strings do not fit a dictionary.
func newCodes(c *column.Column) *codes {
	e, _ := chunkEncoders.Get().(*chunkEncoder)
	defer chunkEncoders.Put(e)
	e.dictionary.reset(&c.Leaf.Type, c.Len())
	found := &codes{ofEntry: make([]uint16, c.Len())}
	for i := range found.ofEntry {
		code := e.dictionary.findString(c.Bytes(i))
		if code < 0 {
			return nil
		} else if code == len(found.strings) {
			found.strings = append(found.strings, c.Bytes(i))
		}
		found.ofEntry[i] = uint16(code)
	}
	return found
}

// spell turns v into strings if it has codes, and returns it. c may be nil.
func (c *codes) spell(v *values) *values {
	if c != nil {
		for _, code := range v.words {
			v.strings = append(v.strings, c.strings[code])
		}
		v.words = v.words[:0]
	}
	return v
}
