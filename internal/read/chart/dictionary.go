package chart

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// id is the number that a [dictionary] gave a value.
type id = int32

// dictionary gives each distinct value the next number from 0. Its values are all words, or all bytes.
//
// It is a hash table of its own because a chart looks up three values for each row. With Go maps in its place,
// charts of 2 million rows took 12 to 18% more CPU time, and a distinct count took 69% more and 39% more memory.
type dictionary struct {
	// words has the values, or the hash of each if they are bytes.
	words []int64
	data  []byte
	ends  []int
	// slots hold an id plus one, or 0. At most half are taken.
	slots []id
	shift int

	// byCode has the id of each code of one edition, with unknownID for those not met yet. The first is that of [datafile.Uncoded].
	byCode  []id
	codes   *datafile.Codes
	edition int
}

const unknownID id = math.MinInt32

var seed = maphash.MakeSeed()

func (n *dictionary) len() int { return len(n.words) }

func (n *dictionary) firstSlot(word int64) int {
	const golden = 0x9e3779b97f4a7c15
	mixed := uint64(word) * golden
	return int((mixed ^ mixed>>32) * golden >> (n.shift & 63))
}

func (n *dictionary) ofWord(word int64) id {
	if n.slots == nil {
		n.grow()
	}
	for slot := n.firstSlot(word); ; slot = (slot + 1) & (len(n.slots) - 1) {
		if found := n.slots[slot] - 1; found < 0 {
			return n.insert(slot, word)
		} else if n.words[found] == word {
			return found
		}
	}
}

func (n *dictionary) ofBytes(value []byte) id {
	if n.slots == nil {
		n.grow()
	}
	hash := int64(maphash.Bytes(seed, value))
	for slot := n.firstSlot(hash); ; slot = (slot + 1) & (len(n.slots) - 1) {
		if found := n.slots[slot] - 1; found < 0 {
			n.data = append(n.data, value...)
			n.ends = append(n.ends, len(n.data))
			return n.insert(slot, hash)
		} else if n.words[found] == hash && bytes.Equal(n.bytes(found), value) {
			return found
		}
	}
}

// ofColumn fills ids with the number of the value in each of rows, or with nullID.
func (n *dictionary) ofColumn(ids []id, c *column.Column, rows []uint32) {
	present, floating := c.Leaf.Def, c.Leaf.Type.IsFloating()
	for i, row := range rows {
		switch {
		case c.Def[row] != present:
			ids[i] = nullID
		case c.Offsets != nil:
			ids[i] = n.ofBytes(c.Bytes(int(row)))
		case floating:
			ids[i] = n.ofWord(scalar.FloatOrder(c.Words[row]))
		default:
			ids[i] = n.ofWord(c.Words[row])
		}
	}
}

// ofCodes is [dictionary.ofColumn] for a column that comes with codes. It hashes each of those once.
func (n *dictionary) ofCodes(ids []id, c *column.Column, codes *datafile.Codes, rows []uint32) {
	if n.codes != codes || n.edition != codes.Edition {
		n.codes, n.edition, n.byCode = codes, codes.Edition, slices.Grow(n.byCode[:0], len(codes.Values)+1)[:len(codes.Values)+1]
		for i := range n.byCode {
			n.byCode[i] = unknownID
		}
	}
	byCode, coded := n.byCode, codes.Rows
	if byCode[0] = unknownID; !codes.IsPartial {
		byCode[0] = nullID
	}
	for i, row := range rows {
		code := coded[row]
		found := byCode[code+1]
		switch {
		case found != unknownID:
		case code != datafile.Uncoded:
			found = n.ofBytes(codes.Values[code])
			byCode[code+1] = found
		case c.IsNull(int(row)):
			found = nullID
		default:
			found = n.ofBytes(c.Bytes(int(row)))
		}
		ids[i] = found
	}
}

func (n *dictionary) bytes(i id) []byte {
	if i == 0 {
		return n.data[:n.ends[0]]
	}
	return n.data[n.ends[i-1]:n.ends[i]]
}

// key returns a value in a form that sorts, unless it is a wide decimal.
func (n *dictionary) key(i id) scalar.Key {
	if n.ends != nil {
		return scalar.Key{Bytes: n.bytes(i)}
	}
	return scalar.Key{Word: n.words[i]}
}

// addAll adds the values of another dictionary, and returns the number that each has here.
func (n *dictionary) addAll(other *dictionary) []id {
	ids := make([]id, other.len())
	for i, word := range other.words {
		if other.ends != nil {
			ids[i] = n.ofBytes(other.bytes(id(i)))
		} else {
			ids[i] = n.ofWord(word)
		}
	}
	return ids
}

func (n *dictionary) insert(slot int, word int64) id {
	n.words = append(n.words, word)
	n.slots[slot] = id(n.len())
	if 2*n.len() > len(n.slots) {
		n.grow()
	}
	return id(n.len() - 1)
}

func (n *dictionary) grow() {
	n.slots = make([]id, max(2*len(n.slots), 1024))
	n.shift = 64 - bits.TrailingZeros(uint(len(n.slots)))
	for i, word := range n.words {
		slot := n.firstSlot(word)
		for n.slots[slot] != 0 {
			slot = (slot + 1) & (len(n.slots) - 1)
		}
		n.slots[slot] = id(i + 1)
	}
}

// pair is two ids as one word.
func pair(first, second id) int64 { return int64(first)<<32 | int64(uint32(second)) }

func unpair(word int64) (first, second id) { return id(word >> 32), id(word) }
