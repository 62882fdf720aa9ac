package qbeast

import "testing"

func TestFilesGrowWithTheirTableUpToTheCubeSize(t *testing.T) {
	for name, c := range map[string]struct {
		cubeSize, rows, want int
		tableRows            int64
	}{
		"a new table":                  {DefaultCubeSize, 90_000, 20_000, 1},
		"rows that make one file":      {DefaultCubeSize, 10_000, DefaultCubeSize, 1},
		"a first load":                 {DefaultCubeSize, 9_000_000, 90_000, 1},
		"a young table":                {DefaultCubeSize, 90_000, 80_000, 8_000_000},
		"a grown table":                {DefaultCubeSize, 90_000, DefaultCubeSize, 80_000_000},
		"the default, but given":       {DefaultCubeSize, 90_000, DefaultCubeSize, 0},
		"another cube size":            {50_000, 90_000, 50_000, 1},
		"a batch of five cubes or six": {50_000, 280_000, 28_000, 0},
	} {
		w := Writer{revision: &Revision{CubeSize: c.cubeSize}, tableRows: c.tableRows}
		if got := w.fileRows(c.rows); got != c.want {
			t.Errorf("%s has files of %d rows, want %d", name, got, c.want)
		}
	}
}
