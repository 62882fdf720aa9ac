// Package change has the kinds of commit, one to a file. Each is a [table.Change]:
// a value that writes its files, and rebases itself on the commits that beat it or says that it cannot.
package change

import (
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// The labels of commits in logs and metrics.
const (
	// Staged appends rows to the staging area, and Direct appends them as indexed files.
	Staged table.Kind = "stage"
	Direct table.Kind = "direct"
	// Indexed rewrites staged files as indexed ones, and Merged rewrites indexed files.
	Indexed table.Kind = "index"
	Merged  table.Kind = "merge"
	// Deleted rewrites files without some of their rows.
	Deleted table.Kind = "delete"
	// Rebuilt rewrites the table with another schema or index.
	Rebuilt table.Kind = "rebuild"
	// Amended changes only the log.
	Amended table.Kind = "amend"
)

// Advancer is progress that a commit records in the table's txns, such as a flush's offsets.
type Advancer interface {
	// Advances returns what to record on top of stored. It is asked again after each lost race.
	Advances(stored txn.AppVersions) ([]txn.Advance, error)
}

// Fixed is progress that does not depend on the table.
type Fixed []txn.Advance

// Advances implements [Advancer].
func (f Fixed) Advances(txn.AppVersions) ([]txn.Advance, error) { return f, nil }

// AdvancerFunc is an [Advancer] that is only a function.
type AdvancerFunc func(stored txn.AppVersions) ([]txn.Advance, error)

// Advances implements [Advancer].
func (f AdvancerFunc) Advances(stored txn.AppVersions) ([]txn.Advance, error) { return f(stored) }

// Progress is all that one commit records.
type Progress []Advancer

func (p Progress) advances(now *table.Snapshot) (all []txn.Advance, _ error) {
	for _, advancer := range p {
		advances, err := advancer.Advances(now.Apps)
		if err != nil {
			return nil, err
		}
		all = append(all, advances...)
	}
	return all, nil
}

// operationMetrics uses the names that Spark gives the same operations.
func operationMetrics(d *table.Draft, files, bytes string, removes []*table.File) map[string]string {
	added, removed := d.Written(), table.TotalsOf(removes...)
	metrics := map[string]string{
		files: text(added.Files), bytes: text(added.Bytes),
		"numOutputRows": text(added.Rows), "executionTimeMs": text(time.Since(d.Started).Milliseconds()),
	}
	if removed.Files > 0 {
		metrics["numRemovedFiles"], metrics["numRemovedBytes"] = text(removed.Files), text(removed.Bytes)
	}
	return metrics
}

func writeMetrics(d *table.Draft, removes []*table.File) map[string]string {
	return operationMetrics(d, "numFiles", "numOutputBytes", removes)
}

func rewriteMetrics(d *table.Draft, removes []*table.File) map[string]string {
	return operationMetrics(d, "numAddedFiles", "numAddedBytes", removes)
}

func text(n int64) string { return strconv.FormatInt(n, 10) }
