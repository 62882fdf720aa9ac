package json

import (
	"encoding/binary"
	"math/bits"
)

// guesses remembers which member of an object the first bytes of a name last stood for.
// It spares reading and looking up the name when a producer's keys come in any order. A guess must be checked.
type guesses[M any] []*M

// at returns the place for the name at hand, in an object that has that many members.
func (g *guesses[M]) at(s *scanner, members int) **M {
	const placesPerMember = 8 // So that few names share one.
	if len(*g) <= placesPerMember*members {
		*g = make(guesses[M], 1<<bits.Len(uint(placesPerMember*members)))
	}
	var start uint64
	if name := s.in[min(s.pos+1, len(s.in)):]; len(name) >= 8 {
		start = binary.LittleEndian.Uint64(name)
		quotes := (start ^ ones*'"' - ones) &^ start & highs
		start &= (quotes - 1) ^ quotes // What follows a short name is no part of it.
	}
	return &(*g)[start*0x9e3779b97f4a7c15>>40&uint64(len(*g)-1)]
}
