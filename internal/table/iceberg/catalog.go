package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

// ErrForeign means that the Iceberg table of some name does not describe the Delta table in question.
var ErrForeign = errors.New("is another table, which was not published from this one; give iceberg.name another name or, if nobody needs that table, drop it from the catalog")

// Table is one state of an Iceberg table.
type Table struct {
	*Metadata
	// File is the URI of its metadata file, which no other state has.
	File string
}

// Catalog says which metadata is one table's current one.
type Catalog interface {
	// Load returns nil if there is no such table.
	Load(ctx context.Context) (*Table, error)
	// Commit puts next in the place of base, unless that has been replaced. If base is nil, it creates the table.
	// The snapshots that next adds have its current schema. After any error, only a load tells the outcome.
	Commit(ctx context.Context, base *Table, next *Metadata) (*Table, error)
	// String names the table for people.
	String() string
}

// ReadMetadata reads a metadata file of the table's.
func (f Files) ReadMetadata(ctx context.Context, uri string) (*Table, error) {
	text, err := f.get(ctx, uri)
	if err != nil {
		return nil, err
	}
	t := &Table{File: uri, Metadata: &Metadata{}}
	if err := json.Unmarshal(text, t.Metadata); err != nil {
		return nil, fault.Permanent(fmt.Errorf("%w: %s: %w", ErrDamaged, uri, err))
	}
	return t, nil
}

// WriteMetadata writes a metadata file under a new name, for a catalog that only points to one.
func (f Files) WriteMetadata(ctx context.Context, m *Metadata) (*Table, error) {
	return f.writeMetadata(ctx, f.newName(m.Version(), metadataSuffix), m, f.Store.Put)
}

func (f Files) writeMetadata(ctx context.Context, name string, m *Metadata, write func(context.Context, string, []byte) error) (*Table, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return &Table{Metadata: m, File: f.URI(name)}, write(ctx, name, text)
}

const hintName = Root + "/version-hint.text"

var numberedName = regexp.MustCompile(`^v([1-9]\d{0,17})\.metadata\.json$`)

// ByPath is the [Catalog] of a table that has none: the current metadata file is the one with the highest number.
type ByPath struct{ Files }

func (p ByPath) String() string { return p.URI(Root) }

func numbered(number int64) string { return fmt.Sprintf("%s/v%d.%s", Root, number, metadataSuffix) }

// numberOf returns 0 for the name of any other file.
func numberOf(base string) (number int64) {
	if match := numberedName.FindStringSubmatch(base); match != nil {
		number, _ = strconv.ParseInt(match[1], 10, 64) // It has few enough digits.
	}
	return number
}

// numbers returns those of the metadata files, rising, after a 0.
func (p ByPath) numbers(ctx context.Context) ([]int64, error) {
	objects, err := p.Store.List(ctx, Root, "v")
	numbers := []int64{0}
	for _, o := range objects {
		if number := numberOf(o.Name()); number > 0 {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Load implements [Catalog].
func (p ByPath) Load(ctx context.Context) (*Table, error) {
	for tried := int64(0); ; {
		numbers, err := p.numbers(ctx)
		newest := slices.Max(numbers)
		if err != nil || newest == 0 {
			return nil, err
		}
		t, err := p.ReadMetadata(ctx, p.URI(numbered(newest)))
		if !errors.Is(err, fs.ErrNotExist) || newest == tried {
			return t, err
		}
		tried = newest
	}
}

// Commit implements [Catalog].
func (p ByPath) Commit(ctx context.Context, base *Table, next *Metadata) (*Table, error) {
	number := int64(1)
	if base != nil {
		number += numberOf(path.Base(base.File))
	}
	t, err := p.writeMetadata(ctx, numbered(number), next, p.Store.Create)
	if err != nil {
		return nil, err
	}
	// A writer that was paused can create a file again that has been deleted since, and somebody may have deleted the folder.
	numbers, err := p.Point(ctx)
	if err == nil && !slices.Equal(numbers[max(len(numbers)-2, 0):], []int64{number - 1, number}) {
		err = fmt.Errorf("%s does not follow the newest metadata file", t.File)
	}
	return t, err
}

// Point has the hint name the newest metadata file, and deletes the old ones. It returns the numbers that it found, rising, after a 0.
// It looks again after each write, since a slow one can undo another writer's.
func (p ByPath) Point(ctx context.Context) ([]int64, error) {
	for newest := int64(0); ; {
		numbers, err := p.numbers(ctx)
		if err != nil {
			return nil, err
		}
		if slices.Max(numbers) == newest {
			for _, number := range numbers[1:] {
				if number < newest-previousFiles {
					_ = p.Store.Delete(ctx, numbered(number)) // The next commit tries again, and a sweep reports a missing right.
				}
			}
			return numbers, nil
		}
		newest = slices.Max(numbers)
		if err := p.Store.Put(ctx, hintName, number(newest)); err != nil {
			return nil, err
		}
	}
}
