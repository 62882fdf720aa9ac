package inputfile

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Schema returns base, which may be nil, with the columns that the files and their partition folders add.
// Those of Parquet files come first, since they need no guess at their types.
func (fs *Files) Schema(base *schema.Schema) (_ *schema.Schema, err error) {
	for _, f := range fs.files {
		if f.text == nil {
			base, err = fs.extendByParquet(base, f)
			if err != nil {
				return nil, f.named(err)
			}
		}
	}
	in := json.Format(fs.options.Decode).NewInference(base)
	if err := fs.observe(in, base); err != nil {
		return nil, err
	}
	s, err := in.Schema()
	if errors.Is(err, decode.ErrNoColumns) && len(fs.files) == 1 {
		return nil, fs.files[0].named(err)
	} else if err != nil {
		return nil, err
	}
	for _, warning := range in.Warnings() {
		fs.note(fs.files[0], warning)
	}
	fs.noteColumns(base, s)
	return s, nil
}

// noteColumns says what may surprise the user in the way that base became s.
func (fs *Files) noteColumns(base, s *schema.Schema) {
	seen := map[string]bool{}
	for _, f := range fs.files {
		if c, ok := f.text.(*csvFile); ok {
			for _, p := range c.profiles {
				fs.note(f, p.note(base, s))
			}
		}
		for _, p := range f.partitions {
			switch {
			case seen[p.name]:
			case receiver(s, p.name) == nil && p.value == "":
				fs.note(f, fmt.Sprintf(noValues, p.name))
			case receiver(s, p.name) != nil && receiver(base, p.name) == nil:
				fs.note(f, fmt.Sprintf("the folder %q gives the new column %q", p.folder, p.name))
			}
			seen[p.name] = true
		}
	}
}

// records are some of a text file's, one after the other.
type records struct {
	text []byte
	ends []int
	// before counts the file's earlier records.
	before int
	isLast bool
}

// observe shows the files' records and partition values to an inference that started from base.
func (fs *Files) observe(in decode.Inference, base *schema.Schema) error {
	spare := sync.Pool{New: func() any { return new(records) }}
	next := func(before int) *records {
		r, _ := spare.Get().(*records)
		*r = records{text: r.text[:0], ends: r.ends[:0], before: before}
		return r
	}
	read := func(f file, emit func(*records) error) (err error) {
		r := next(0)
		if f.text != nil {
			err = f.text.read(base, false, func(record []byte, _ int64) error {
				r.text = append(r.text, record...)
				r.ends = append(r.ends, len(r.text))
				if len(r.ends) < batchRows && len(r.text) < batchBytes {
					return nil
				}
				full := r
				r = next(full.before + len(full.ends))
				return emit(full)
			})
		}
		r.isLast = err == nil
		return cmp.Or(emit(r), err) // A fault in an earlier record is the one to report.
	}
	return inOrder(fs.files, fs.options.Memory, read, func(f file, r *records) error {
		defer spare.Put(r)
		start := 0
		for i, end := range r.ends {
			if err := in.Observe("", r.text[start:end]); err != nil {
				return f.atRecord(r.before+i, base, err)
			}
			start = end
		}
		switch {
		case !r.isLast:
		case f.text != nil && r.before+len(r.ends) == 0:
			fs.note(f, noRows)
		default:
			for _, p := range f.partitions {
				if err := in.Observe("", p.record(base)); err != nil {
					return fmt.Errorf("folder %q: %w", p.folder, err)
				}
			}
		}
		return nil
	})
}

// atRecord adds to a fault the line of the record with that number. Only a fault pays for reading the file again.
func (f file) atRecord(number int, base *schema.Schema, fault error) error {
	return cmp.Or(f.text.read(base, false, func([]byte, int64) error {
		number--
		if number < 0 {
			return fault
		}
		return nil
	}), fault)
}
