package txn

import "context"

// ReadCommit returns the actions of one version. Clean-up may have taken it: the error then wraps [io/fs.ErrNotExist].
func ReadCommit(ctx context.Context, store Store, version int64) ([]Action, error) {
	c, err := (&Log{store: store}).read(ctx, version)
	return c.actions, err
}
