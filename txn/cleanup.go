package txn

import (
	"context"
	"errors"
	"io/fs"
)

// commitID tells one commit from any other of the same version.
type commitID struct {
	version int64
	head    string
}

func (s *Snapshot) lastCommit() commitID { return commitID{s.Version, s.last.head} }

// isIntact reports whether the last verified commit is still in the log. Clean-up deletes the oldest
// first, so every version that was read or written since is then real, and a missing one is the end.
// An object of that name is not enough, because another stale writer may have made it again.
func (l *Log) isIntact(ctx context.Context) (bool, error) {
	if l.verified.head == "" {
		return false, nil
	}
	head := make([]byte, len(l.verified.head))
	err := l.store.ReadAt(ctx, commitPath(l.verified.version), head, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && string(head) == l.verified.head, err
}
