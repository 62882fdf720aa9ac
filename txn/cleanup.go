package txn

import (
	"context"
	"errors"
	"io/fs"
	"time"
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
	// The commit's own writer may have made it again, byte for byte, by a retry. That takes a clean-up,
	// which cannot have happened unless the log has gone unread for about as long as it is kept.
	now := wallTime()
	if err != nil || string(head) != l.verified.head || now.Sub(l.verifiedAt) > max(l.snapshot.LogRetention()/2, time.Second) {
		return false, err
	}
	l.verifiedAt = now
	return true, nil
}

// wallTime goes on while the machine is suspended, as the monotonic clock may not.
func wallTime() time.Time { return time.Now().Round(0) }
