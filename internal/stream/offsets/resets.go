package offsets

import (
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ResetsApp counts the times that a table's offsets were reset or restored. A batch that
// was read before one of those is not committed, even if its own offsets were not moved.
const ResetsApp = "qbeast-ingest/resets"

// ErrReset means that the offsets were reset after a batch was read.
var ErrReset = fmt.Errorf("%w: the table's offsets were reset", txn.ErrFenced)

// Resets returns a table's count.
func Resets(stored txn.AppVersions) int64 { return max(stored.Of(ResetsApp), 0) }

// CountReset returns the advance that adds one.
func CountReset(stored txn.AppVersions) ([]txn.Advance, error) {
	return []txn.Advance{{AppID: ResetsApp, From: stored.Of(ResetsApp), To: Resets(stored) + 1}}, nil
}

// CheckResets fails with [ErrReset] unless the count is still the one that was read.
func CheckResets(stored txn.AppVersions, read int64) error {
	if Resets(stored) != read {
		return ErrReset
	}
	return nil
}

// The operations of the commits that set offsets.
const (
	ResetOperation  = "RESET OFFSETS"
	ImportOperation = "IMPORT OFFSETS"
)
