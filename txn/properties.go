package txn

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	forever = 100 * 365 * day
)

// checkpointInterval grows with the checkpoint, so that a commit's share of the cost does not.
// It takes round steps, so that writers whose snapshots differ a little agree on it.
func (s *Snapshot) checkpointInterval() int64 {
	if interval, err := strconv.ParseInt(s.Property("delta.checkpointInterval"), 10, 64); err == nil && interval > 0 {
		return interval
	}
	const actionsPerCommit = 50
	for _, interval := range []int{10, 20, 40, 80, 160} {
		if len(s.files)+s.tombstones.count() <= interval*actionsPerCommit {
			return int64(interval)
		}
	}
	return 320
}

// LogRetention is how long a version must stay readable.
func (s *Snapshot) LogRetention() time.Duration {
	if strings.EqualFold(s.Property("delta.enableExpiredLogCleanup"), "false") {
		return forever
	}
	return s.duration("delta.logRetentionDuration", 30*day)
}

// FileRetention is how long a removed file must stay readable.
func (s *Snapshot) FileRetention() time.Duration {
	return s.duration("delta.deletedFileRetentionDuration", 7*day)
}

var intervalUnits = map[string]time.Duration{
	"microsecond": time.Microsecond, "millisecond": time.Millisecond, "second": time.Second,
	"minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
}

// duration reads a property such as "interval 1 week 2 days". One that cannot
// be read counts as for ever, so that nothing expires by mistake.
func (s *Snapshot) duration(property string, unset time.Duration) (total time.Duration) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s.Property(property))), "interval"))
	if len(words) == 0 {
		return unset
	}
	for ; len(words) >= 2; words = words[2:] {
		count, err := strconv.ParseUint(words[0], 10, 63)
		unit := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || unit == 0 || count > uint64((math.MaxInt64-total)/unit) {
			return forever
		}
		total += time.Duration(count) * unit
	}
	if len(words) > 0 {
		return forever
	}
	return min(total, forever)
}
