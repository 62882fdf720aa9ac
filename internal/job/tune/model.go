package tune

import (
	"math"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
)

const (
	// A replica looks for other writers' commits to the table and its dead letters, and one settles the two.
	pollsPerMinute, settlesPerMinute = 18, 12
	// bytesPerRead is about what a rewrite gets from one request.
	bytesPerRead = 8 << 20
	// backlogMerges is how many merges a day has while buffers keep filling.
	backlogMerges = 144
)

// Settings are what can be tuned.
type Settings struct {
	StagingSize   int64   `json:"stagingSize"`
	MaxAge        Seconds `json:"maxAgeSeconds"`
	FlushInterval Seconds `json:"flushIntervalSeconds"`
	CubeSize      int     `json:"cubeSize"`
}

// Seconds is a duration that JSON shows as a plain number.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Forecast is a day of the stream under some settings, once merging and vacuum have reached their steady pace.
type Forecast struct {
	Settings
	// UntilIndexed is the longest that a record waits for its indexing to start.
	UntilIndexed Seconds `json:"secondsUntilIndexed"`
	// FilesWritten counts all data files, and FilesKept those that merging leaves in the end.
	FilesWritten float64 `json:"filesWrittenPerDay"`
	FilesKept    float64 `json:"filesKeptPerDay"`
	// BytesRewritten is what indexing and merging write, and BytesKept what the table grows by.
	BytesRewritten float64 `json:"bytesRewrittenPerDay"`
	BytesKept      float64 `json:"bytesKeptPerDay"`
	// MergingLags means that every buffer fills, which the daemon takes for a backlog, so small files pile up.
	MergingLags bool `json:"mergingLags"`
	// Writes, Reads and Deletes are requests to the store.
	Writes  float64 `json:"writesPerDay"`
	Reads   float64 `json:"readsPerDay"`
	Deletes float64 `json:"deletesPerDay"`
}

// sizes gives a file's bytes as a fixed part, such as the footer, and a part for each row.
type sizes struct{ fixed, flushedRow, indexedRow float64 }

// sizes takes the fixed part from the line through the mean flushed file and the mean indexed one.
func (h History) sizes() (s sizes) {
	mean := func(t table.Totals) (rows, bytes float64) {
		return float64(t.Rows) / float64(t.Files), float64(t.Bytes) / float64(t.Files)
	}
	flushedRows, flushedBytes := mean(h.Flushed)
	indexedRows, indexedBytes := mean(h.Indexed)
	if indexedRows >= 2*flushedRows && indexedBytes > flushedBytes { // Closer points would give a line of noise.
		slope := (indexedBytes - flushedBytes) / (indexedRows - flushedRows)
		s.fixed = max(flushedBytes-slope*flushedRows, 0)
	}
	s.flushedRow, s.indexedRow = (flushedBytes-s.fixed)/flushedRows, (indexedBytes-s.fixed)/indexedRows
	return s
}

// output is what one commit writes.
type output struct{ rows, files, bytes float64 }

func (s sizes) staged(rows float64) output { return output{rows, 1, s.fixed + rows*s.flushedRow} }

func (s sizes) indexed(rows float64, cubeSize int) output {
	files := float64(indexer.FilesFor(int(rows), cubeSize))
	return output{rows, files, files*s.fixed + rows*s.indexedRow}
}

// flushRows is what a replica gathers in an interval. One that has no record does not flush.
func (h History) flushRows(interval Seconds) float64 {
	return max(h.RowsPerSecond/float64(h.Writers)*float64(interval), 1)
}

// step is a kind of commit, and how many of them a day has. Each replaces files of the step before.
type step struct {
	output
	times float64
}

// steps follows rows from their flush to the last merge that they see, and notes in f how long that makes them wait.
func (h History) steps(f *Forecast) (steps []step) {
	size, rows, rowsPerDay := h.sizes(), h.flushRows(f.FlushInterval), h.RowsPerSecond*day.Seconds()
	add := func(o output) { steps = append(steps, step{o, rowsPerDay / o.rows}) }
	var isBacklog bool
	switch staged, full := size.staged(rows), float64(f.StagingSize); {
	case full == 0:
		f.UntilIndexed = f.FlushInterval
	case staged.bytes >= full: // The buffer fills before its flush is due.
		share := max(full/staged.bytes, 1/rows)
		rows, f.UntilIndexed, isBacklog = rows*share, f.FlushInterval*Seconds(share), true
	default:
		add(staged)
		gap, files := rows/h.RowsPerSecond, math.Ceil(full/staged.bytes)
		stays := Seconds((files - 1) * gap)
		if f.MaxAge > 0 && stays > f.MaxAge {
			stays, files = f.MaxAge, math.Ceil(float64(f.MaxAge)/gap)
		}
		rows, f.UntilIndexed = rows*files, f.FlushInterval+stays
	}
	for {
		add(size.indexed(rows, f.CubeSize))
		last := steps[len(steps)-1]
		least, most := merge.PackingsPerMerge(last.rows, last.bytes, f.CubeSize)
		if least == 0 {
			return steps
		}
		if waiting := last.times / backlogMerges; isBacklog && waiting > float64(least) {
			f.MergingLags = true // The newest packings always go first, so nothing is merged twice.
			return append(steps, step{size.indexed(rows*min(waiting, float64(most)), f.CubeSize), backlogMerges})
		}
		rows *= float64(least)
	}
}

// Predict assumes that rows keep coming evenly, at the history's mean rate.
func (h History) Predict(s Settings) Forecast {
	f := Forecast{Settings: s}
	steps := h.steps(&f)
	var commits float64
	for i, step := range steps {
		var replaced float64
		if i+1 < len(steps) {
			next := steps[i+1]
			replaced = next.times * next.rows / step.rows
			f.BytesRewritten += next.times * next.bytes
		}
		commits += step.times
		f.FilesWritten += step.times * step.files
		f.FilesKept += (step.times - replaced) * step.files
		f.BytesKept += (step.times - replaced) * step.bytes
		f.Reads += replaced * step.files * math.Ceil(step.bytes/step.files/bytesPerRead)
	}
	// Every replica reads once for each commit: its own to confirm it, and the others' to catch up.
	writers := float64(h.Writers)
	f.Writes = f.FilesWritten + commits
	f.Reads += writers*commits + (writers*pollsPerMinute+settlesPerMinute)*day.Minutes()
	if h.Writers > 1 { // A commit first tries a version that is taken, and then looks for the end of the log.
		f.Writes, f.Reads = f.Writes+commits, f.Reads+2*commits
	}
	f.Deletes = f.FilesWritten - f.FilesKept + commits

	f.FilesKept = math.Round(100*f.FilesKept) / 100
	for _, count := range []*float64{&f.FilesWritten, &f.BytesRewritten, &f.BytesKept, &f.Writes, &f.Reads, &f.Deletes} {
		*count = math.Round(*count)
	}
	return f
}
