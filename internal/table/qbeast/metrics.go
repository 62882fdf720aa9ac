package qbeast

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
)

// Metrics describe the tree of one revision. They are the figures of qbeast-spark's getIndexMetrics.
type Metrics struct {
	Revision   int64  `json:"revisionId"`
	Rows       int64  `json:"elementCount"`
	Dimensions int    `json:"dimensionCount"`
	CubeSize   int    `json:"desiredCubeSize"`
	Columns    string `json:"indexingColumns"`
	// The ideal figures are those of a balanced tree of full cubes.
	Height      int     `json:"height"`
	IdealHeight int     `json:"idealHeight"`
	Fanout      float64 `json:"avgFanout"`
	IdealFanout float64 `json:"idealFanout"`
	// Bytes is the files times their rounded mean size, as in qbeast-spark, so it can be a few short.
	Bytes int64 `json:"bytes"`

	CubeRows      Spread `json:"cubeElementCountStats"`
	BlockRows     Spread `json:"blockElementCountStats"`
	FileBytes     Spread `json:"fileBytesStats"`
	BlocksPerCube Spread `json:"blockCountPerCubeStats"`
	BlocksPerFile Spread `json:"blockCountPerFileStats"`

	Inner  CubeMetrics `json:"innerCubes"`
	Leaves CubeMetrics `json:"leafCubes"`
}

// CubeMetrics describe the cubes that have children, or those that have none.
type CubeMetrics struct {
	CubeRows  Spread  `json:"cubeElementCountStats"`
	BlockRows Spread  `json:"blockElementCountStats"`
	Levels    []Level `json:"levels"`
}

// Level describes some cubes at one depth.
type Level struct {
	Depth    int    `json:"depth"`
	CubeRows Spread `json:"cubeElementCountStats"`
	Blocks   int    `json:"blockCount"`
	// Cut is the mean of the cubes' cuts, as a fraction.
	Cut float64 `json:"avgWeight"`
}

// Spread sums up some counts. The mean and the sample's standard deviation are rounded down.
type Spread struct {
	Count     int      `json:"count"`
	Mean      int64    `json:"avg"`
	Deviation int64    `json:"stddev"`
	Quartiles [5]int64 `json:"quartiles"`
}

func spreadOf(values []int64) (s Spread) {
	s.Count = len(values)
	if s.Count == 0 {
		return s
	}
	sorted, total := slices.Sorted(slices.Values(values)), sum(values)
	var squares float64
	for _, v := range sorted {
		distance := float64(v) - float64(total)/float64(s.Count)
		squares += distance * distance
	}
	s.Mean, s.Deviation = total/int64(s.Count), int64(math.Sqrt(squares/float64(max(s.Count-1, 1))))
	for i := range s.Quartiles {
		s.Quartiles[i] = sorted[max((i*s.Count+3)/4-1, 0)]
	}
	return s
}

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

// FileLayout is what metrics need to know of a file.
type FileLayout struct {
	Bytes  int64
	Blocks []Block
}

// cubeBlocks sums up the blocks of one cube.
type cubeBlocks struct {
	depth     int
	blockRows []int64
	cut       Weight
}

// Measure describes a revision that has these files. A staged file counts as a root block without rows, as in qbeast-spark.
func Measure(r *Revision, files []FileLayout) Metrics {
	dimensions, byID := len(r.Transformers), map[CubeID]*cubeBlocks{}
	var fileBytes, blocksPerFile, blocksPerCube []int64
	for _, f := range files {
		if len(f.Blocks) == 0 {
			f.Blocks = []Block{{MaxWeight: indexer.MaxWeight}}
		}
		fileBytes, blocksPerFile = append(fileBytes, f.Bytes), append(blocksPerFile, int64(len(f.Blocks)))
		for _, b := range f.Blocks {
			if byID[b.Cube] == nil {
				byID[b.Cube] = &cubeBlocks{depth: len(b.Cube) / symbolsPerLevel(dimensions), cut: indexer.MaxWeight}
			}
			c := byID[b.Cube]
			c.blockRows, c.cut = append(c.blockRows, b.Rows), min(c.cut, b.MaxWeight)
		}
	}
	m := Metrics{
		Revision: r.ID, Dimensions: dimensions, CubeSize: r.CubeSize, IdealFanout: math.Exp2(float64(dimensions)),
		Columns: columnsOf(r.Transformers).String(), FileBytes: spreadOf(fileBytes), BlocksPerFile: spreadOf(blocksPerFile),
	}
	m.Bytes = int64(m.FileBytes.Count) * m.FileBytes.Mean
	if r.ID == Staging {
		m.Columns = strings.ReplaceAll(m.Columns, ",", ":empty,") + ":empty"
	}
	children := map[CubeID]int64{}
	for id, c := range byID {
		if id != "" {
			children[id.Parent(dimensions)]++
		}
		m.Rows, m.Height = m.Rows+sum(c.blockRows), max(m.Height, c.depth+1)
		blocksPerCube = append(blocksPerCube, int64(len(c.blockRows)))
	}
	if len(children) > 0 {
		m.Fanout = float64(100*sum(slices.Collect(maps.Values(children)))/int64(len(children))) / 100
	}
	m.IdealHeight = int(math.Ceil(math.Log2(1+float64(m.Rows)/float64(m.CubeSize)*(m.IdealFanout-1)) / float64(dimensions)))

	var inner, leaves []*cubeBlocks
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if children[id] > 0 {
			inner = append(inner, byID[id])
		} else {
			leaves = append(leaves, byID[id])
		}
	}
	all := measureCubes(slices.Concat(inner, leaves))
	m.CubeRows, m.BlockRows, m.BlocksPerCube = all.CubeRows, all.BlockRows, spreadOf(blocksPerCube)
	m.Inner, m.Leaves = measureCubes(inner), measureCubes(leaves)
	return m
}

func measureCubes(cubes []*cubeBlocks) CubeMetrics {
	byDepth := map[int][]*cubeBlocks{}
	for _, c := range cubes {
		byDepth[c.depth] = append(byDepth[c.depth], c)
	}
	m := CubeMetrics{Levels: []Level{}}
	var cubeRows, blockRows []int64
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		level, first := Level{Depth: depth}, len(cubeRows)
		for _, c := range byDepth[depth] {
			cubeRows, blockRows = append(cubeRows, sum(c.blockRows)), append(blockRows, c.blockRows...)
			level.Blocks += len(c.blockRows)
			level.Cut += c.cut.Fraction()
		}
		level.CubeRows = spreadOf(cubeRows[first:])
		level.Cut /= float64(level.CubeRows.Count)
		m.Levels = append(m.Levels, level)
	}
	m.CubeRows, m.BlockRows = spreadOf(cubeRows), spreadOf(blockRows)
	return m
}
