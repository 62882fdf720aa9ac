package qbeast

import (
	"encoding/json"
	"math"
	"strings"
)

// parseBlocks reads the tag that lists a file's blocks. A table may have millions, so
// the usual form is read by hand, and only others by [json.Unmarshal], which is far slower.
func parseBlocks(text string) (blocks []Block, err error) {
	if blocks, ok := scanBlocks(text); ok {
		return blocks, nil
	}
	err = json.Unmarshal([]byte(text), &blocks)
	return blocks, err
}

// scanBlocks reads the form that we and qbeast-spark write.
func scanBlocks(text string) (_ []Block, ok bool) {
	s := blockScanner{text: text, ok: true}
	blocks := make([]Block, 0, strings.Count(text, "{"))
	for s.expect("["); s.ok; s.expect(",") {
		var b Block
		s.expect(`{"cubeId":"`)
		b.Cube = s.cube()
		s.expect(`","minWeight":`)
		b.MinWeight = s.weight()
		s.expect(`,"maxWeight":`)
		b.MaxWeight = s.weight()
		s.skip(`,"replicated":false`)
		s.expect(`,"elementCount":`)
		b.Rows = s.integer()
		s.skip(`,"replicated":false`)
		s.expect("}")
		if blocks = append(blocks, b); s.text == "]" {
			return blocks, s.ok
		}
	}
	return nil, false
}

// blockScanner is ok until it meets something unexpected.
type blockScanner struct {
	text string
	ok   bool
}

func (s *blockScanner) skip(prefix string) (found bool) {
	s.text, found = strings.CutPrefix(s.text, prefix)
	return found
}

func (s *blockScanner) expect(prefix string) { s.ok = s.skip(prefix) && s.ok }

// cube stops before anything that JSON escapes. It copies the name, so that a tree does not keep the whole text.
func (s *blockScanner) cube() CubeID {
	end := 0
	for end < len(s.text) && '+' <= s.text[end] && s.text[end] <= 'z' && s.text[end] != '\\' {
		end++
	}
	id := strings.Clone(s.text[:end])
	s.text = s.text[end:]
	return CubeID(id)
}

func (s *blockScanner) weight() Weight {
	n := s.integer()
	s.ok = s.ok && math.MinInt32 <= n && n <= math.MaxInt32
	return Weight(n)
}

func (s *blockScanner) integer() (n int64) {
	const mostDigits = 18
	isNegative, end := s.skip("-"), 0
	for ; end < len(s.text) && s.text[end]-'0' <= 9; end++ {
		n = n*10 + int64(s.text[end]-'0')
	}
	s.ok = s.ok && (end == 1 || end > 1 && end <= mostDigits && s.text[0] != '0')
	s.text = s.text[end:]
	if isNegative {
		return -n
	}
	return n
}
