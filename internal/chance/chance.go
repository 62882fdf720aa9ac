// Package chance is the randomness that shapes what a writer does. It all comes
// from crypto/rand, which a test can seed, so that a simulation can be run again.
package chance

import (
	crypto "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

type source struct{}

func (source) Uint64() uint64 {
	var b [8]byte
	_, _ = crypto.Read(b[:]) // It never fails.
	return binary.LittleEndian.Uint64(b[:])
}

// ID returns a positive number that is small enough for readers that parse JSON into doubles.
func ID() int64 { return rand.New(source{}).Int64N(1<<53-1) + 1 }

// Around returns from half of d to one and a half times d, so that writers that failed together do not retry together.
func Around(d time.Duration) time.Duration {
	return d/2 + time.Duration(rand.New(source{}).Int64N(int64(d)+1))
}
