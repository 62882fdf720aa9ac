package qbeast

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScannedBlocksAreThoseOfTheStandardLibrary(t *testing.T) {
	const damage = `0019-+.e"\,:{}[] Aé`
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 1))
		blocks := make([]Block, 1+r.IntN(3))
		for i := range blocks {
			blocks[i] = Block{Cube: CubeID("Az+/9"[:r.IntN(6)]), MinWeight: Weight(r.Uint32()), MaxWeight: Weight(r.Uint32()) >> r.IntN(32), Rows: r.Int64N(1e18) >> r.IntN(64)}
		}
		text := Placement{1, blocks}.AsTags()["blocks"]
		if got, ok := scanBlocks(text); !ok || !slices.Equal(got, blocks) {
			t.Fatalf("seed %d: %s gives %v, %v", seed, text, got, ok)
		}
		at := r.IntN(len(text))
		text = text[:at] + damage[r.IntN(len(damage)):][:r.IntN(2)] + text[at+r.IntN(2):]
		var want []Block
		err := json.Unmarshal([]byte(text), &want)
		if got, ok := scanBlocks(text); ok && (err != nil || !slices.Equal(got, want)) {
			t.Fatalf("seed %d: %s gives %v, want %v, %v", seed, text, got, want, err)
		}
	}
}
