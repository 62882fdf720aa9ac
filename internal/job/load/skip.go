package load

import (
	"context"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// skipLoaded leaves out the files that the table has, unless the user named them, and returns
// the ledger that says so. An overwrite leaves out nothing, and has no use for the ledger.
func (j *Job) skipLoaded(ctx context.Context, t *table.Table, files *inputfile.Files) (*ledger, error) {
	if j.Overwrite {
		return nil, nil
	}
	l, err := readLedger(ctx, t.Store(), t.Snapshot().Apps.Of(ledgerApp))
	if err != nil {
		return nil, err
	}
	all, isOld, repeated := files.Origins(), map[string]bool{}, 0
	for _, o := range all {
		switch loaded, found := l.find(o); {
		case !o.IsNamed && l.lost != nil:
			return nil, l.lost
		case !found:
		case o.IsTable:
			hasRows, err := files.KeepAppendedSince(o, loaded.Version)
			if err != nil {
				return nil, err
			} else if hasRows {
				j.note("%q was loaded before at version %d, so only the rows appended since are loaded", o.Path, loaded.Version)
			}
			isOld[o.Location] = !hasRows
		case o.IsNamed && loaded == stampOf(o):
			repeated++
		case !o.IsNamed:
			isOld[o.Location] = true
			if loaded != stampOf(o) {
				j.note("%q has changed since it was loaded, and is left out; name it to load all its rows again", o.Path)
			}
		}
	}
	files.Skip(func(o inputfile.Origin) bool { return isOld[o.Location] })
	if left := len(files.Origins()); left == 0 && len(all) > 0 {
		return nil, ErrNothingNew
	} else if left < len(all) {
		j.note("%d of %d files were loaded before, and are left out", len(all)-left, len(all))
	}
	if repeated > 0 {
		j.note("the table already has %d of the named files, and gets their rows again; to load only new files, give their folder, or a pattern in quotes", repeated)
	}
	return l, nil
}

func (j *Job) note(format string, args ...any) {
	if j.Reading.Note != nil {
		j.Reading.Note(fmt.Sprintf(format, args...))
	}
}
