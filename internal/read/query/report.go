package query

import "github.com/qbeast-ingest/qbeast-ingest/internal/table"

// Amount is a share of a table. Its Rows lack those of unopened files whose writer recorded no count.
type Amount table.Totals

func (a *Amount) add(b Amount) {
	a.Files += b.Files
	a.Rows += b.Rows
	a.Bytes += b.Bytes
}

func (a *Amount) addFile(f *table.File) { a.add(Amount{1, f.Rows, f.Size}) }

// Report says what a scan read, and why it left the rest.
type Report struct {
	Table Amount
	// These files were not opened. Each counts under the first reason that applies.
	BySample, ByStatistics, ByCubes Amount
	// FromLog are the files whose rows were counted without opening them.
	FromLog Amount

	// Read is the files opened, the rows decoded and the bytes fetched.
	Read Amount
	// ByGroups is the row groups that their statistics ruled out, in files that were opened. It counts no files.
	ByGroups Amount
	// OtherColumns is the bytes of the columns that the query does not need, in the row groups that were read.
	OtherColumns Amount

	// Unneeded is what was left when a scan ended early.
	Unneeded Amount

	// Matched is the rows that passed the filter and the sample.
	Matched int64
}

// endEarly puts all that has no other line under Unneeded.
func (r *Report) endEarly() {
	var known Amount
	for _, a := range []Amount{r.BySample, r.ByStatistics, r.ByCubes, r.Read, r.ByGroups, r.OtherColumns} {
		known.add(a)
	}
	r.Unneeded = Amount{r.Table.Files - known.Files, max(r.Table.Rows-known.Rows, 0), max(r.Table.Bytes-known.Bytes, 0)}
}

func (r *Report) addScanned(other Report) {
	r.Read.add(other.Read)
	r.ByGroups.add(other.ByGroups)
	r.OtherColumns.add(other.OtherColumns)
	r.Matched += other.Matched
}
