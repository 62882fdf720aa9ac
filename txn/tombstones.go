package txn

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	// mostLoose is the number of tombstones up to which all are kept as they are.
	mostLoose = 1024
	// A bundle has enough of them to be worth compressing, and few enough to expire at about one time.
	leastBundle, largestBundle = 256, 2048
	// commitsPerExpiry spaces a log's expiries of its tombstones, each of which costs a listing.
	commitsPerExpiry = 100
)

// tombstoneLife outlasts the retention of a tombstone's file by three rounds of the daemon's clean-up. A vacuum comes at least hourly,
// and may have to wait ten minutes for Iceberg to let go of the file. A file that loses its tombstone unseen looks like an upload that may yet be committed.
func tombstoneLife(retention time.Duration) time.Duration {
	return retention + 3*min(max(retention, 10*time.Minute), time.Hour)
}

// tombstoneCutoff returns the time, in milliseconds, up to which tombstones have outlived life by both this machine's clock
// and the store's, which the log shows at version. Without its tombstone a file passes for an old upload, which a vacuum may delete.
func tombstoneCutoff(ctx context.Context, store Store, version int64, life time.Duration) (int64, error) {
	latest, err := store.List(ctx, logDir, versionName(version))
	if err != nil || len(latest) == 0 {
		return math.MinInt64, err
	}
	return min(time.Now().UnixMilli(), latest[0].ModTime().UnixMilli()) - life.Milliseconds(), nil
}

// expireTombstones does not wait for a checkpoint, since those may all fall to other writers. It only frees memory, so it may fail in silence.
func (l *Log) expireTombstones(ctx context.Context) {
	s := l.snapshot
	if s.Version < l.nextExpiry {
		return
	}
	l.nextExpiry = s.Version + commitsPerExpiry
	life := tombstoneLife(s.FileRetention())
	if !s.tombstones.canExpire(time.Now().Add(-life).UnixMilli()) {
		return
	}
	if cutoff, err := tombstoneCutoff(ctx, l.store, s.Version, life); err == nil {
		s.tombstones.expire(cutoff)
	}
}

// tombstones are a table's removed files. A flush every ten seconds leaves 60,000 in a week.
// Only vacuums and checkpoints read them, so all but the latest are kept compressed.
type tombstones struct {
	loose removes
	// bundles are oldest first. A file that one names may have been added or removed again since.
	bundles []bundle
	// leftLoose counts those that the last tidying left loose.
	leftLoose int
}

type removes map[logicalFile]*Remove

// bundle never changes, so copies of the tombstones share it.
type bundle struct {
	compressed []byte
	count      int
	// latest is its highest DeletionTimestamp.
	latest int64
}

// count may take in some that [tombstones.unpack] leaves out.
func (t *tombstones) count() int {
	count := len(t.loose)
	for _, b := range t.bundles {
		count += b.count
	}
	return count
}

// tidy thins and bundles the loose ones once they have doubled. live has the table's files by decoded path.
func (t *tombstones) tidy(live map[string]*File) {
	if len(t.loose) <= max(2*t.leftLoose, mostLoose) {
		return
	}
	lastOfPath, pending := t.loose.thin(), removes{}
	var settled []Action
	for file, remove := range t.loose {
		if remove == lastOfPath[file.path] && live[file.path] != nil { // Its file's next vector will thin it out.
			pending[file] = remove
		} else {
			settled = append(settled, Action{Remove: remove})
		}
	}
	if len(settled) >= leastBundle {
		slices.SortFunc(settled, func(a, b Action) int { return byTime(a.Remove, b.Remove) })
		for actions := range slices.Chunk(settled, largestBundle) {
			t.bundles = append(t.bundles, newBundle(actions))
		}
		t.loose = pending
	}
	t.leftLoose = len(t.loose)
}

// canExpire reports whether [tombstones.expire] would drop any.
func (t *tombstones) canExpire(cutoff int64) bool {
	for _, remove := range t.loose {
		if remove.DeletionTimestamp <= cutoff {
			return true
		}
	}
	return slices.ContainsFunc(t.bundles, func(b bundle) bool { return b.latest <= cutoff })
}

// expire drops those up to a time in milliseconds, except where their bundle has later ones.
func (t *tombstones) expire(cutoff int64) {
	maps.DeleteFunc(t.loose, func(_ logicalFile, remove *Remove) bool { return remove.DeletionTimestamp <= cutoff })
	t.bundles = slices.DeleteFunc(t.bundles, func(b bundle) bool { return b.latest <= cutoff })
	t.leftLoose = min(t.leftLoose, len(t.loose))
}

func (t *tombstones) clone() *tombstones {
	return &tombstones{maps.Clone(t.loose), slices.Clone(t.bundles), t.leftLoose}
}

// unpack returns those of a table that has these files.
func (t *tombstones) unpack(live []*File) removes {
	if len(t.bundles) == 0 { // A few are kept in full, as other writers keep them.
		return maps.Clone(t.loose)
	}
	all := make(removes, t.count())
	for _, b := range t.bundles {
		for _, action := range b.actions() {
			all[action.Remove.logicalFile()] = action.Remove
		}
	}
	maps.Copy(all, t.loose)
	for _, f := range live {
		delete(all, logicalFile{DecodePath(f.Path), f.DeletionVector.ID()})
	}
	all.thin()
	return all
}

// thin drops those of deletion vectors that tell a vacuum nothing, since later ones name the same data file and the same file of vectors.
// A commit of upserts gives most files a new vector, so a week of them would otherwise leave millions.
// It returns the last with a vector for each decoded path.
func (all removes) thin() (lastOfPath map[string]*Remove) {
	lastOfPath, lastOfVectorFile := map[string]*Remove{}, map[string]*Remove{}
	note := func(last map[string]*Remove, name string, remove *Remove) {
		if last[name] == nil || byTime(remove, last[name]) > 0 {
			last[name] = remove
		}
	}
	for file, remove := range all {
		if remove.DeletionVector != nil {
			note(lastOfPath, file.path, remove)
			note(lastOfVectorFile, remove.DeletionVector.PathOrInlineDV, remove)
		}
	}
	maps.DeleteFunc(all, func(file logicalFile, remove *Remove) bool {
		return remove.DeletionVector != nil && remove != lastOfPath[file.path] && remove != lastOfVectorFile[remove.DeletionVector.PathOrInlineDV]
	})
	return lastOfPath
}

func byTime(a, b *Remove) int {
	if order := cmp.Or(cmp.Compare(a.DeletionTimestamp, b.DeletionTimestamp), cmp.Compare(a.Path, b.Path)); order != 0 {
		return order
	}
	return cmp.Compare(a.DeletionVector.ID(), b.DeletionVector.ID())
}

// newBundle takes removes in the order of [byTime].
func newBundle(actions []Action) bundle {
	compressed := certain(parquet.Gzip.Encode(nil, certain(encodeActions(actions))))
	return bundle{slices.Clone(compressed), len(actions), actions[len(actions)-1].Remove.DeletionTimestamp}
}

func (b bundle) actions() []Action {
	return certain(decodeActions(certain(parquet.Gzip.Decode(nil, b.compressed))))
}

// certain is for work in memory on bytes of our own. To go on without a tombstone could cost a file that readers still need.
func certain[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
