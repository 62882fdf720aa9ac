package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// ClaimsSoundAlone reports whether the file's writer promises that it needs no other file's cuts.
func (f *File) ClaimsSoundAlone() bool { return f.Tags[packingTag] != "" }

// CheckSize fails if a file is longer than the log says. [Table.Read] notices that only in a small one.
func (t *Table) CheckSize(ctx context.Context, f *File) error {
	name, err := t.objectName(f.Path)
	if err != nil || f.Size <= wholeFileBytes {
		return err
	}
	switch err := t.store.ReadAt(ctx, name, make([]byte, 2), f.Size-1); {
	case err == nil:
		return fmt.Errorf("it has more than the %d bytes that the log says", f.Size)
	case errors.Is(err, store.ErrShort):
		return nil
	default:
		return err
	}
}
