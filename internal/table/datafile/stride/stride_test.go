package stride_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile/stride"
)

func roundTrip(t *testing.T, c *stride.Compressor, text []byte, v stride.Values) (size int) {
	t.Helper()
	frame := c.Append([]byte("before"), text, v)
	got, err := zstd.DecodeTo(nil, bytes.TrimPrefix(frame, []byte("before")))
	if err != nil || !bytes.Equal(got, text) {
		t.Fatalf("%d bytes with %+v came back as %d: %v", len(text), v, len(got), err)
	}
	return len(frame)
}

func TestAnyTextComesBack(t *testing.T) {
	var c stride.Compressor
	r := rand.New(rand.NewPCG(1, 1))
	for range 600 {
		v := stride.Values{Start: r.IntN(400), Size: []int{0, 4, 8, 8, r.IntN(140)}[r.IntN(5)]}
		text := make([]byte, r.IntN(1<<r.IntN(20)))
		var own, alphabet int
		for i := range text {
			if i%70_000 == 0 || r.IntN(20_000) == 0 {
				own, alphabet = max(v.Size-r.IntN(10), 0), 1<<r.IntN(9)
			}
			if text[i] = byte(r.IntN(alphabet)); v.Size > 0 && i >= v.Start+v.Size && (i-v.Start)%v.Size >= own {
				text[i] = text[i-v.Size]
			}
		}
		roundTrip(t, &c, text, v)
	}
}

func TestValuesTakeLittleMoreThanTheBytesThatDiffer(t *testing.T) {
	const count = 10_000
	var numbers, ids []byte
	r := rand.New(rand.NewPCG(2, 2))
	for range count {
		numbers = binary.LittleEndian.AppendUint64(numbers, 7<<40+r.Uint64N(1<<24))
		ids = fmt.Appendf(binary.LittleEndian.AppendUint32(ids, 32), "%016x%016x", r.Uint64(), r.Uint64())
	}
	if size := roundTrip(t, new(stride.Compressor), numbers, stride.Values{Size: 8}); size > 3.1*count {
		t.Errorf("numbers of 3 random bytes take %d in all", size)
	}
	if size := roundTrip(t, new(stride.Compressor), ids, stride.Values{Start: 4, Size: 36}); size > 16.5*count {
		t.Errorf("IDs of 16 random bytes take %d in all", size)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(bytes.Repeat([]byte("1234567\x00"), 100), uint8(3), uint8(8))
	f.Fuzz(func(t *testing.T, text []byte, start, size uint8) {
		roundTrip(t, new(stride.Compressor), text, stride.Values{Start: int(start), Size: int(size)})
	})
}

func TestNumbersThatShareNothingShareOneTableOfCodes(t *testing.T) {
	r, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 80_000)
	for i := range text {
		text[i] = byte(r.IntN(64))
	}
	// Six bits a byte, and little for the one table.
	if got, most := len(new(stride.Compressor).Append(nil, text, stride.Values{Size: 8})), len(text)*6/8+200; got > most {
		t.Errorf("the frame has %d bytes, want at most %d", got, most)
	}
}
