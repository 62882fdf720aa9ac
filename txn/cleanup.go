package txn

import (
	"context"
	"errors"
	"io/fs"
)

// mark tells one commit from any other of the same version.
type mark struct {
	version int64
	head    string
}

func (s *Snapshot) mark() mark { return mark{s.Version, s.last.head} }

// anchorHolds reports whether the anchor is still in the log. Clean-up goes
// oldest first, so then every version read or written since is real, and a
// missing one is the end. That some object has the anchor's name is not enough:
// another stale writer may have made it again.
func (l *Log) anchorHolds(ctx context.Context) (bool, error) {
	if l.anchor.head == "" {
		return false, nil
	}
	head := make([]byte, len(l.anchor.head))
	err := l.store.ReadAt(ctx, commitPath(l.anchor.version), head, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && string(head) == l.anchor.head, err
}
