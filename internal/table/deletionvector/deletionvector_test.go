package deletionvector_test

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func onlyFile(name string, data []byte) deletionvector.ReadAt {
	return func(path string, p []byte, offset int64) error {
		if path != name {
			return fs.ErrNotExist
		}
		_, err := bytes.NewReader(data).ReadAt(p, offset)
		return err
	}
}

func TestEveryStorageTypeReadsBack(t *testing.T) {
	long := roaring64.BitmapOf(1 << 40)
	long.AddRange(10, 100_000)
	file := deletionvector.NewFile()
	for _, rows := range []*roaring64.Bitmap{roaring64.BitmapOf(0), roaring64.BitmapOf(3, 4, 7), long} {
		relative := file.Add(rows)
		prefixed, absolute := *relative, *relative
		prefixed.PathOrInlineDV = "a%" + relative.PathOrInlineDV
		absolute.StorageType, absolute.PathOrInlineDV = "p", "s3://lake/t/v.bin"
		for path, v := range map[string]*txn.DeletionVector{
			file.Name(): relative, "a%25/" + file.Name(): &prefixed, "s3://lake/t/v.bin": &absolute, "": deletionvector.Inline(rows),
		} {
			if got, err := deletionvector.Read(v, onlyFile(path, file.Bytes())); err != nil || !got.Equals(rows) {
				t.Errorf("%+v: got %v", v, err)
			}
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	file, rows := deletionvector.NewFile(), roaring64.BitmapOf(3, 4, 7)
	stored := file.Add(rows)
	for i := 1; i < len(file.Bytes()); i++ {
		damaged := slices.Clone(file.Bytes())
		damaged[i] ^= 1
		if _, err := deletionvector.Read(stored, onlyFile(file.Name(), damaged)); err == nil {
			t.Errorf("byte %d does not matter", i)
		}
	}
	text := deletionvector.Inline(rows).PathOrInlineDV
	for reason, v := range map[string]txn.DeletionVector{
		"the log says 2": {StorageType: "i", PathOrInlineDV: text, Cardinality: 2},
		"Z85":            {StorageType: "i", PathOrInlineDV: text[1:]},
		"damaged":        {StorageType: "i", PathOrInlineDV: text[:20]},
		"portable":       {StorageType: "i"},
		"storage type":   {StorageType: "x"},
		"too short":      {StorageType: "u", PathOrInlineDV: "ab"},
		"size of -1":     {StorageType: "p", PathOrInlineDV: "/a", SizeInBytes: -1},
	} {
		if _, err := deletionvector.Read(&v, nil); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestSparksVector(t *testing.T) {
	s, err := local.New(reference.Golden(t, "delta-tables/log-replay-dv-key-cases"))
	if err != nil {
		t.Fatal(err)
	}
	log, err := txn.Open(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	v := slices.Collect(log.Snapshot().Files())[0].DeletionVector
	rows, err := deletionvector.Read(v, func(path string, p []byte, offset int64) error { return s.ReadAt(t.Context(), path, p, offset) })
	if err != nil || !slices.Equal(rows.ToArray(), []uint64{0, 7, 14}) {
		t.Fatalf("got %v, %v", rows, err)
	}
	ours := deletionvector.NewFile()
	ours.Add(rows)
	path, _ := deletionvector.Path(v)
	if theirs, _ := s.Get(t.Context(), path); !bytes.Equal(ours.Bytes(), theirs) {
		t.Errorf("we write %x, and Spark %x", ours.Bytes(), theirs)
	}
}
