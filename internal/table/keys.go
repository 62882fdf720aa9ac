package table

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
)

// KeyProperty holds a table's key. With it, the table promises at most one live row for each value of that.
const KeyProperty = "qbeast.ingest.key"

func parseKey(text string) (key keyed.Key, _ error) {
	if text == "" {
		return key, nil
	}
	if err := json.Unmarshal([]byte(text), &key); err != nil {
		return key, fault.Permanent(fmt.Errorf("table property %s: %w", KeyProperty, err))
	}
	return key, nil
}

// Key is that of the latest snapshot.
func (t *Table) Key() keyed.Key { return t.Snapshot().Key }

// Keys reaches the key indexes of a table's files. It is safe for concurrent use.
type Keys struct {
	table *Table
	key   keyed.Key
	// columns are those that an index is made of, and lead the first of the key.
	columns *schema.Schema
	lead    *schema.Node
	// identity is what those of all the indexes have in common.
	identity string
}

// Keys returns the indexes by some key, for files whose columns are those of s.
func (t *Table) Keys(key keyed.Key, s *schema.Schema) (*Keys, error) {
	binding, err := key.Bind(s)
	if err != nil {
		return nil, fault.Usage(err)
	}
	k := &Keys{table: t, key: key, lead: binding.Columns[0], identity: strconv.Itoa(len(binding.Columns))}
	nodes := binding.Columns
	if binding.OrderBy != nil {
		nodes = append(slices.Clip(nodes), binding.OrderBy)
	}
	for _, n := range nodes {
		k.identity += fmt.Sprintf(" %q %s", n.PhysicalName(), n.Type)
	}
	k.columns = s.Project(nodes)
	return k, nil
}

// identityOf has more than the path, which another writer may use again in a table that is made anew.
func (k *Keys) identityOf(f *File) string {
	return fmt.Sprintf("%s %q %d %d", k.identity, f.Path, f.Size, f.ModificationTime)
}

func (k *Keys) source(ctx context.Context, f *File) keyindex.Source {
	return keyindex.Source{Table: k.table.Location(), Identity: k.identityOf(f), Build: func(b *keyindex.Builder) error {
		binding, _ := k.key.Bind(k.columns) // It was bound to these columns before.
		if f.Rows+f.Deleted() > math.MaxUint32 {
			return fault.Permanent(fmt.Errorf("data file %q has too many rows for a keyed table; split it with 'qbeast-ingest optimize'", f.Path))
		}
		b.Expect(f.Rows + f.Deleted())
		for rows, err := range k.table.ReadAs(ctx, f.WithDeleted(), k.columns) {
			if err != nil {
				return err
			}
			b.Add(binding, rows)
		}
		return nil
	}}
}

// Use calls use with the index of a file. It does so again if that was damaged.
func (k *Keys) Use(ctx context.Context, f *File, use func(*keyindex.Index) error) error {
	return k.table.options.KeyCache.Use([]keyindex.Source{k.source(ctx, f)}, func(indexes []*keyindex.Index) error { return use(indexes[0]) })
}

// UseAll is [Keys.Use] for several files at once.
func (k *Keys) UseAll(ctx context.Context, files []*File, use func([]*keyindex.Index) error) error {
	sources := make([]keyindex.Source, len(files))
	err := InParallel(ctx, files, func(inner context.Context, i int, f *File) error {
		sources[i] = k.source(ctx, f)
		return k.Use(inner, f, func(*keyindex.Index) error { return nil })
	})
	if err != nil {
		return err
	}
	return k.table.options.KeyCache.Use(sources, use)
}

// knownFiles remembers the files of the last search, so that the next one parses only new statistics.
type knownFiles struct {
	mu       sync.Mutex
	identity string
	byPath   map[string]knownFile
}

type knownFile struct {
	identity string
	// No key of the file has a lead outside these.
	least, most int64
}

// Holders returns the files of s whose bounds admit one of the IDs, which ascend.
// It also takes the indexes of the files that have left the table out of the cache.
func (k *Keys) Holders(s *Snapshot, ids []keyed.ID) (holders []*File) {
	known := &k.table.knownFiles
	known.mu.Lock()
	defer known.mu.Unlock()
	before, files := known.byPath, s.Files()
	known.byPath = make(map[string]knownFile, len(files))
	for _, f := range files {
		file, isKnown := before[f.Path]
		if isKnown && known.identity == k.identity {
			delete(before, f.Path)
		} else {
			bounds := stats.Summarize(k.columns, f.Stats())(k.lead)
			file = knownFile{k.identityOf(f), keyed.Lead(k.lead.Type, bounds.Min), keyed.Lead(k.lead.Type, bounds.Max)}
		}
		known.byPath[f.Path] = file
		first, _ := slices.BinarySearchFunc(ids, file.least, func(id keyed.ID, lead int64) int { return cmp.Compare(id.Lead, lead) })
		if first < len(ids) && ids[first].Lead <= file.most {
			holders = append(holders, f)
		}
	}
	cache := k.table.options.KeyCache
	for _, gone := range before {
		cache.Drop(k.table.Location(), gone.identity)
	}
	if known.identity != k.identity { // An earlier run may have left some. Later, the others may be those of a rewrite under way.
		identities := make([]string, len(files))
		for i, f := range files {
			identities[i] = known.byPath[f.Path].identity
		}
		cache.KeepOnly(k.table.Location(), identities)
	}
	known.identity = k.identity
	return holders
}
