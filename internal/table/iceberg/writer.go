package iceberg

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/avro/ocf"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
)

const (
	// A manifest has at most mostEntries, which bounds the cost of taking a file out of it.
	mostEntries = 1024
	// Manifests are merged when mergeWidth of them are in one tier, and each tier's are that many times larger than the last's.
	// So an entry is copied once for each of the tiers, and larger manifests are left alone.
	tierBits   = 3
	mergeWidth = 1 << tierBits
	tiers      = 3
)

// Writer makes one snapshot, and keeps the manifests that it need not change. After a failure its tree is of no use.
// It uploads in the background, so [Writer.Close] must follow in any case.
type Writer struct {
	tree     *Tree
	layout   *Layout
	version  int64
	snapshot Snapshot
	// names are those of the objects that uploads has been given.
	names     []string
	uploads   errgroup.Group
	hasFailed atomic.Bool

	// These are by content. leaving has the files to take out, and pending the entries of the next manifest.
	leaving        [2]map[string]bool
	pending        [2][]*entry
	added, removed [2]totals
	touched        map[*manifest]bool
	written        []*manifest
}

// Begin starts the snapshot of a Delta version, after the current one of m.
func (t *Tree) Begin(m *Metadata, l *Layout, version int64) *Writer {
	// Catalogs refuse a snapshot that is older than the table's last change, so it cannot have its Delta commit's time.
	s := Snapshot{ID: chance.ID(), SequenceNumber: m.LastSequenceNumber + 1, TimestampMillis: max(time.Now().UnixMilli(), m.LastUpdatedMillis), SchemaID: l.schema.ID}
	if parent := m.Current(); parent != nil {
		s.ParentID, s.TimestampMillis = parent.ID, max(s.TimestampMillis, parent.TimestampMillis+1)
	}
	w := &Writer{tree: t, layout: l, version: version, snapshot: s, leaving: [2]map[string]bool{{}, {}}, touched: map[*manifest]bool{}}
	w.uploads.SetLimit(RequestsAtOnce)
	return w
}

// Remove takes out a data file or its position deletes, if the tree has them.
func (w *Writer) Remove(content Content, dataPath string) {
	if f, has := w.tree.live[content][dataPath]; has {
		w.leaving[content][f.path], w.touched[f.holder] = true, true
		delete(w.tree.live[content], dataPath)
	}
}

// Add puts a file in. Position deletes that it replaces must have been removed.
func (w *Writer) Add(ctx context.Context, f DataFile) error {
	s := &w.snapshot
	w.added[f.Content].add(1, f.Records, f.Size)
	w.tree.totals[f.Content].add(1, f.Records, f.Size)
	return w.push(ctx, &entry{added, &s.ID, &s.SequenceNumber, &s.SequenceNumber, f})
}

func (w *Writer) push(ctx context.Context, e *entry) error {
	content := e.File.Content
	w.pending[content] = append(w.pending[content], e)
	if len(w.pending[content]) < mostEntries {
		return nil
	}
	return w.flush(ctx, content)
}

// put starts an upload, which keeps data. It fails once an earlier one has.
func (w *Writer) put(ctx context.Context, name string, data []byte) error {
	if w.hasFailed.Load() {
		return w.uploads.Wait()
	}
	w.names = append(w.names, name)
	w.uploads.Go(func() error {
		err := w.tree.files.Store.Put(ctx, name, data)
		w.hasFailed.CompareAndSwap(false, err != nil)
		return err
	})
	return nil
}

// Close waits for the uploads, and returns the names of all the objects that it may have written.
func (w *Writer) Close() []string {
	_ = w.uploads.Wait() // Only a snapshot that was finished needs them, and Finish has reported on those.
	return w.names
}

// flush writes the pending entries as a manifest.
func (w *Writer) flush(ctx context.Context, content Content) error {
	entries, format := w.pending[content], w.layout.entries
	if len(entries) == 0 {
		return nil
	}
	w.pending[content] = nil
	header := maps.Clone(format.header)
	header["content"] = []byte([]string{Rows: "data", Deletes: "deletes"}[content])
	data, err := encodeAvro(format.plain, entries, ocf.WithSchema(format.stated), ocf.WithMetadata(header))
	if err != nil {
		return err
	}
	name := w.tree.files.newName(w.version, manifestSuffix)
	m := &manifest{
		Path: w.tree.files.URI(name), Length: int64(len(data)), SpecID: int32(w.layout.spec.ID), Content: content, Partitions: w.layout.summarize(entries),
		SequenceNumber: w.snapshot.SequenceNumber, MinSequenceNumber: w.snapshot.SequenceNumber, SnapshotID: w.snapshot.ID,
	}
	for _, e := range entries {
		switch e.Status {
		case deleted:
			m.DeletedFiles, m.DeletedRows = m.DeletedFiles+1, m.DeletedRows+e.File.Records
			continue
		case added:
			m.AddedFiles, m.AddedRows = m.AddedFiles+1, m.AddedRows+e.File.Records
		case existing:
			m.ExistingFiles, m.ExistingRows = m.ExistingFiles+1, m.ExistingRows+e.File.Records
		}
		m.MinSequenceNumber = min(m.MinSequenceNumber, *e.SequenceNumber)
		w.tree.live[content][dataPath(e.File.Path, e.File.Referenced)] = liveFile{m, e.File.Path}
	}
	w.written = append(w.written, m)
	return w.put(ctx, name, data)
}

func (l *Layout) summarize(entries []*entry) []fieldSummary {
	summaries := make([]fieldSummary, len(l.partitions))
	for i, n := range l.partitions {
		s, name, kind := fieldSummary{ContainsNaN: new(false)}, avroName(l.spec.Fields[i]), n.Type.Kind
		var values []datum
		for _, e := range entries {
			switch value := e.File.Partition[name]; {
			case value == nil:
				s.ContainsNull = true
			case isNaN(value):
				*s.ContainsNaN = true
			default:
				values = append(values, value)
			}
		}
		if order := func(a, b datum) int { return compareData(kind, a, b) }; len(values) > 0 {
			s.Lower, s.Upper = new(serialize(kind, slices.MinFunc(values, order))), new(serialize(kind, slices.MaxFunc(values, order)))
		}
		summaries[i] = s
	}
	return summaries
}

// markForMerging adds the manifests of each full tier to those that are written again.
func (w *Writer) markForMerging() {
	var byTier [2][tiers][]*manifest
	for _, m := range w.tree.manifests {
		if tier := (bits.Len32(uint32(m.liveFiles())) - 1) / tierBits; tier < tiers && !w.touched[m] {
			byTier[m.Content][tier] = append(byTier[m.Content][tier], m)
		}
	}
	for _, members := range slices.Concat(byTier[Rows][:], byTier[Deletes][:]) {
		for _, m := range members {
			w.touched[m] = len(members) >= mergeWidth
		}
	}
}

// carryOver moves a manifest's entries into this snapshot's.
func (w *Writer) carryOver(ctx context.Context, m *manifest) error {
	entries, err := w.tree.readLive(ctx, w.layout, m)
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		e.Status = existing
		if w.leaving[m.Content][e.File.Path] {
			w.removed[m.Content].add(1, e.File.Records, e.File.Size)
			w.tree.totals[m.Content].add(-1, e.File.Records, e.File.Size)
			e.Status, e.SnapshotID = deleted, &w.snapshot.ID
			if m.Content == Rows {
				e.File.Metrics = Metrics{} // Its bounds may be values that are to be purged.
			}
		}
		err = w.push(ctx, e)
	}
	return err
}

// Finish writes the manifests and their list, and waits until all the snapshot's files are stored.
func (w *Writer) Finish(ctx context.Context, operation Operation) (Snapshot, error) {
	t, s := w.tree, &w.snapshot
	t.manifests = slices.DeleteFunc(t.manifests, func(m *manifest) bool { return m.liveFiles() == 0 })
	w.markForMerging()
	for _, m := range t.manifests {
		if w.touched[m] {
			if err := w.carryOver(ctx, m); err != nil {
				return *s, err
			}
		}
	}
	for _, content := range []Content{Rows, Deletes} {
		if err := w.flush(ctx, content); err != nil {
			return *s, err
		}
	}
	t.manifests = slices.Concat(w.written, slices.DeleteFunc(t.manifests, func(m *manifest) bool { return w.touched[m] }))

	header := map[string][]byte{"format-version": []byte("2"), "snapshot-id": number(s.ID), "sequence-number": number(s.SequenceNumber)}
	if s.ParentID != 0 {
		header["parent-snapshot-id"] = number(s.ParentID)
	}
	data, err := encodeAvro(listSchema(), t.manifests, ocf.WithMetadata(header))
	if err != nil {
		return *s, err
	}
	name := t.files.newName(w.version, listSuffix)
	s.ManifestList, s.Summary = t.files.URI(name), w.summary(operation)
	return *s, cmp.Or(w.put(ctx, name, data), w.uploads.Wait())
}

func number(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

func (w *Writer) summary(operation Operation) map[string]string {
	rows, deletes := w.tree.totals[Rows], w.tree.totals[Deletes]
	counts := map[string]int64{
		"added-data-files": w.added[Rows].files, "added-records": w.added[Rows].records, "added-files-size": w.added[Rows].bytes + w.added[Deletes].bytes,
		"deleted-data-files": w.removed[Rows].files, "deleted-records": w.removed[Rows].records, "removed-files-size": w.removed[Rows].bytes + w.removed[Deletes].bytes,
		"added-delete-files": w.added[Deletes].files, "added-position-deletes": w.added[Deletes].records,
		"removed-delete-files": w.removed[Deletes].files, "removed-position-deletes": w.removed[Deletes].records,
	}
	maps.DeleteFunc(counts, func(_ string, count int64) bool { return count == 0 })
	maps.Copy(counts, map[string]int64{
		VersionKey: w.version, "total-data-files": rows.files, "total-records": rows.records, "total-files-size": rows.bytes + deletes.bytes,
		"total-delete-files": deletes.files, "total-position-deletes": deletes.records, "total-equality-deletes": 0,
	})
	summary := map[string]string{"operation": string(operation)}
	for key, count := range counts {
		summary[key] = strconv.FormatInt(count, 10)
	}
	return summary
}
