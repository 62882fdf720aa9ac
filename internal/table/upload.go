package table

import (
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Vacuum and purge delete files that were uploaded and never committed. Before they do, they move
// one of two txns, and a commit whose uploads began before that is written again.
const (
	// VacuumApp holds the time, in milliseconds, up to which uploads may have been taken.
	VacuumApp = "qbeast-ingest/vacuum"
	// PurgeApp counts the times that uploads of any age may have been taken.
	PurgeApp = "qbeast-ingest/purge"

	// OrphanAge is how long a writer has to commit a file that it has uploaded.
	OrphanAge = 7 * 24 * time.Hour
	// ClockSkew is how far two writers' clocks may differ.
	ClockSkew = 24 * time.Hour
)

// Upload is the start of writing files that a commit will name.
type Upload struct {
	started        time.Time
	cutoff, purges int64
}

// NewUpload must be called before the files are written.
func (s *Snapshot) NewUpload() Upload {
	return Upload{time.Now(), s.Apps.Of(VacuumApp), s.Apps.Of(PurgeApp)}
}

// MayBeVacuumed reports whether the files must be written again, as after a purge or a very long pause.
// The time that has passed shows such a pause even if this machine's clock is far ahead.
func (u Upload) MayBeVacuumed(stored txn.AppVersions) bool {
	cutoff := stored.Of(VacuumApp)
	isOld := u.started.Add(-ClockSkew).UnixMilli() <= cutoff || time.Since(u.started) >= OrphanAge-ClockSkew
	return stored.Of(PurgeApp) != u.purges || cutoff != u.cutoff && isOld
}
