package qbeast

import (
	"maps"
	"math"
	"slices"
	"strings"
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
	if s.Count = len(values); s.Count == 0 {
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

// Survey gathers the files of one revision, to measure it.
type Survey struct {
	revision                 *Revision
	cubes                    map[CubeID]*surveyedCube
	fileBytes, blocksPerFile []int64
}

type surveyedCube struct {
	blockRows []int64
	cut       Weight
}

// Survey starts a survey of r.
func (r *Revision) Survey() *Survey { return &Survey{revision: r, cubes: map[CubeID]*surveyedCube{}} }

// Add counts a file. A staged one counts as a root block without rows, as in qbeast-spark.
func (s *Survey) Add(bytes int64, blocks []Block) {
	if len(blocks) == 0 {
		blocks = []Block{{MaxWeight: maxWeight}}
	}
	s.fileBytes, s.blocksPerFile = append(s.fileBytes, bytes), append(s.blocksPerFile, int64(len(blocks)))
	for _, b := range blocks {
		if s.cubes[b.Cube] == nil {
			s.cubes[b.Cube] = &surveyedCube{cut: maxWeight}
		}
		c := s.cubes[b.Cube]
		c.blockRows, c.cut = append(c.blockRows, b.Rows), min(c.cut, b.MaxWeight)
	}
}

// Metrics measures the files added so far.
func (s *Survey) Metrics() Metrics {
	r := s.revision
	m := Metrics{
		Revision: r.ID, Dimensions: len(r.Transformers), CubeSize: r.CubeSize, IdealFanout: math.Exp2(float64(len(r.Transformers))),
		Columns:   columnsOf(r.Transformers).String(),
		FileBytes: spreadOf(s.fileBytes), BlocksPerFile: spreadOf(s.blocksPerFile),
	}
	m.Bytes = int64(m.FileBytes.Count) * m.FileBytes.Mean
	if r.ID == Staging {
		m.Columns = strings.ReplaceAll(m.Columns, ",", ":empty,") + ":empty"
	}
	all := slices.Sorted(maps.Keys(s.cubes))
	children := map[CubeID]int64{}
	var blocksPerCube []int64
	for _, id := range all {
		if id != "" {
			children[id.parent(m.Dimensions)]++
		}
		m.Rows, m.Height = m.Rows+sum(s.cubes[id].blockRows), max(m.Height, s.depth(id)+1)
		blocksPerCube = append(blocksPerCube, int64(len(s.cubes[id].blockRows)))
	}
	if len(children) > 0 {
		m.Fanout = float64(100*sum(slices.Collect(maps.Values(children)))/int64(len(children))) / 100
	}
	m.IdealHeight = int(math.Ceil(math.Log2(1+float64(m.Rows)/float64(m.CubeSize)*(m.IdealFanout-1)) / float64(m.Dimensions)))

	whole := s.measure(all)
	m.CubeRows, m.BlockRows, m.BlocksPerCube = whole.CubeRows, whole.BlockRows, spreadOf(blocksPerCube)
	m.Inner = s.measure(slices.DeleteFunc(slices.Clone(all), func(id CubeID) bool { return children[id] == 0 }))
	m.Leaves = s.measure(slices.DeleteFunc(all, func(id CubeID) bool { return children[id] > 0 }))
	return m
}

func (s *Survey) depth(id CubeID) int { return len(id) / symbolsPerLevel(len(s.revision.Transformers)) }

func (s *Survey) measure(cubes []CubeID) CubeMetrics {
	byDepth := map[int][]*surveyedCube{}
	for _, id := range cubes {
		byDepth[s.depth(id)] = append(byDepth[s.depth(id)], s.cubes[id])
	}
	m := CubeMetrics{Levels: []Level{}}
	var cubeRows, blockRows []int64
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		level, first := Level{Depth: depth}, len(cubeRows)
		for _, c := range byDepth[depth] {
			cubeRows, blockRows = append(cubeRows, sum(c.blockRows)), append(blockRows, c.blockRows...)
			level.Blocks += len(c.blockRows)
			level.Cut += c.cut.fraction()
		}
		level.CubeRows = spreadOf(cubeRows[first:])
		level.Cut /= float64(level.CubeRows.Count)
		m.Levels = append(m.Levels, level)
	}
	m.CubeRows, m.BlockRows = spreadOf(cubeRows), spreadOf(blockRows)
	return m
}
