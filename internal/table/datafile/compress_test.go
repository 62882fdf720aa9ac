package datafile

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestFramesWithoutSearchDecode(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	var c compressor
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 5, leastBlock - 1, leastBlock, 70_000, largestBlock, largestBlock + 1, 2*largestBlock + leastBlock} {
		for _, symbols := range []int{1, 2, 16, 250, 256} {
			page := make([]byte, size)
			for i := range page {
				page[i] = byte(random.IntN(symbols))
			}
			frame := c.appendWithoutSearch(nil, page)
			if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, page) {
				t.Errorf("%d bytes of %d symbols came back changed: %v", size, symbols, err)
			}
			if symbols == 16 && size >= leastBlock && len(frame) > size*6/10 {
				t.Errorf("%d hex digits took %d bytes", size, len(frame))
			}
		}
	}
}

func TestRepeatsAreStillFound(t *testing.T) {
	var c compressor
	page := bytes.Repeat([]byte("https://example.com/a/long/path"), 1000)
	for i := range 3 {
		if frame, err := c.compress(page); err != nil || len(frame) > 200 {
			t.Errorf("page %d took %d bytes: %v", i, len(frame), err)
		}
	}
}
