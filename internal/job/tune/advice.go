package tune

import (
	"math"
	"slices"
)

const (
	// A file of fileBytes is worth its request, and as many as merging gathers still fit one merge.
	fileBytes = 16 << 20
	// A slow stream gets smaller cubes, so that a day of it has filesPerDay files for a filter to choose from.
	filesPerDay, leastCubeSize = 10, 20_000

	// flushBytes makes a flush worth its commit.
	flushBytes = 256 << 10

	leastStagingSize, mostStagingSize = 1 << 20, 1 << 30
	// tolerance is how much more may be rewritten for rows to be indexed sooner.
	tolerance = 1.1
)

var flushIntervals = []Seconds{5, 10, 30, 60}

// Advice compares the settings in use with better ones.
type Advice struct {
	History     History  `json:"history"`
	Configured  Forecast `json:"configured"`
	Recommended Forecast `json:"recommended"`
	// Candidates differ from Recommended, which is among them, only in staging size.
	Candidates []Forecast `json:"candidates"`
}

// Advise keeps the maximum age, which is the user's limit on how long rows stay unindexed.
func (h History) Advise(configured Settings) Advice {
	s := Settings{MaxAge: configured.MaxAge, FlushInterval: h.flushInterval(), CubeSize: h.cubeSize(configured.CubeSize)}
	all, least := []Forecast{h.Predict(s)}, math.Inf(1)
	for s.StagingSize = leastStagingSize; s.StagingSize <= mostStagingSize; s.StagingSize *= 2 {
		all = append(all, h.Predict(s))
	}
	for _, f := range all {
		if !f.MergingLags {
			least = min(least, f.BytesRewritten)
		}
	}
	best := slices.IndexFunc(all, func(f Forecast) bool { return !f.MergingLags && f.BytesRewritten <= tolerance*least })

	a := Advice{History: h, Configured: h.Predict(configured), Recommended: all[best]}
	for i, f := range all {
		if steps := i - best; i == 0 || steps%2 == 0 && -4 <= steps && steps <= 4 {
			a.Candidates = append(a.Candidates, f)
		}
	}
	return a
}

// flushInterval is the shortest at which flushes are worth their commits, and the replicas make at most one a second.
func (h History) flushInterval() Seconds {
	for _, interval := range flushIntervals {
		if h.sizes().staged(h.flushRows(interval)).bytes >= flushBytes && interval >= Seconds(h.Writers) {
			return interval
		}
	}
	return slices.Max(flushIntervals)
}

// cubeSize keeps one that is near enough, because a change starts a revision.
func (h History) cubeSize(current int) int {
	rows := min(fileBytes/h.sizes().indexedRow, max(h.RowsPerSecond*day.Seconds()/filesPerDay, leastCubeSize))
	if ratio := rows / float64(current); 0.5 <= ratio && ratio <= 2 {
		return current
	}
	unit := math.Pow10(int(math.Log10(max(rows, 1))))
	return int(max(math.Round(rows/unit), 1) * unit)
}
