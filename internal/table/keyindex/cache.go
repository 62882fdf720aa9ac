package keyindex

import (
	"container/list"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

const (
	// suffix changes with the format, or with the way that a key becomes an ID.
	suffix = ".keys1"
	// leastCharge is what any index counts for, so that the limit bounds the open files too.
	leastCharge = 256 << 10
)

// Cache keeps indexes on local disk, and drops those that have gone unused the longest.
// Its files may vanish or be damaged at any time. It is safe for concurrent use, also by several processes.
type Cache struct {
	directory string
	limit     int64
	adopt     sync.Once

	mu     sync.Mutex
	size   int64
	byName map[string]*list.Element
	// recent has the slots, with the one last used at the front.
	recent list.List
}

// slot is a file of the cache. It is closed by the garbage collector, once no lookup has its index.
type slot struct {
	name   string
	charge int64
	// index is nil until a file of an earlier run is opened.
	index *Index
}

// NewCache returns one that takes up to limit bytes. Without a directory its files have no names, and end with the process.
// It touches the disk only once it is used.
func NewCache(directory string, limit int64) *Cache {
	return &Cache{directory: directory, limit: limit, byName: map[string]*list.Element{}}
}

// Source is a data file, as far as the cache is concerned.
type Source struct {
	// Identity differs between any two indexes of one table that could.
	Table, Identity string
	Build           func(*Builder) error
}

// prefixOf begins the names of a table's indexes, so that those of earlier runs are known as its own.
func prefixOf(table string) string { return fmt.Sprintf("%.16x-", sha256.Sum256([]byte(table))) }

func nameOf(table, identity string) string {
	return fmt.Sprintf("%s%.16x%s", prefixOf(table), sha256.Sum256([]byte(identity)), suffix)
}

// Use calls use with the indexes of the sources. If one of them proves damaged, it builds them again and starts over.
func (c *Cache) Use(sources []Source, use func([]*Index) error) (err error) {
	for range 2 {
		indexes := make([]*Index, len(sources))
		for i, s := range sources {
			if indexes[i], err = c.index(s); err != nil {
				return err
			}
		}
		if err = use(indexes); !errors.Is(err, errDamaged) {
			return err
		}
		for _, s := range sources {
			c.Drop(s.Table, s.Identity)
		}
	}
	return diskError(err)
}

// Drop gives back the space of an index.
func (c *Cache) Drop(table, identity string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(c.byName[nameOf(table, identity)])
}

// KeepOnly gives back the space of a table's other indexes.
func (c *Cache) KeepOnly(table string, identities []string) {
	c.adopt.Do(c.adoptFiles)
	prefix, kept := prefixOf(table), make(map[string]bool, len(identities))
	for _, identity := range identities {
		kept[nameOf(table, identity)] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, element := range c.byName {
		if strings.HasPrefix(name, prefix) && !kept[name] {
			c.evict(element)
		}
	}
}

func (c *Cache) index(s Source) (*Index, error) {
	c.adopt.Do(c.adoptFiles)
	name := nameOf(s.Table, s.Identity)
	if ix := c.touch(name); ix != nil {
		return ix, nil
	}
	if c.directory != "" {
		if file, err := os.Open(filepath.Join(c.directory, name)); err == nil {
			if ix, err := c.admit(name, file); err == nil {
				return ix, nil
			}
		}
	}
	file, err := c.build(name, s)
	if err != nil {
		return nil, err
	}
	ix, err := c.admit(name, file)
	return ix, diskError(err)
}

func (c *Cache) touch(name string) *Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byName[name]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(*slot).index
}

// build writes straight to the final name. Whoever opens that too early finds it damaged, and builds their own.
func (c *Cache) build(name string, s Source) (*os.File, error) {
	if c.directory != "" {
		_ = os.MkdirAll(c.directory, 0o700) // CreateTemp reports what is wrong.
	}
	file, err := os.CreateTemp(c.directory, "qbeast-ingest-*"+suffix)
	if err != nil {
		return nil, diskError(err)
	}
	if c.directory == "" || os.Rename(file.Name(), filepath.Join(c.directory, name)) != nil {
		_ = os.Remove(file.Name()) // The open file is all that this process needs.
	}
	b := newBuilder(file)
	if err = s.Build(b); err == nil {
		err = diskError(b.finish())
	}
	if err != nil {
		_ = file.Close()
		c.remove(name)
	}
	return file, err
}

// admit takes over a file.
func (c *Cache) admit(name string, file *os.File) (ix *Index, _ error) {
	info, err := file.Stat()
	if err == nil {
		ix, err = open(file, info.Size())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	c.add(&slot{name, max(info.Size(), leastCharge), ix})
	return ix, nil
}

func (c *Cache) add(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byName[s.name]; old != nil {
		c.size -= c.recent.Remove(old).(*slot).charge
	}
	c.byName[s.name], c.size = c.recent.PushFront(s), c.size+s.charge
	for c.size > c.limit {
		c.evict(c.recent.Back())
	}
}

func (c *Cache) evict(element *list.Element) {
	if element == nil {
		return
	}
	s := c.recent.Remove(element).(*slot)
	delete(c.byName, s.name)
	c.size -= s.charge
	c.remove(s.name)
}

func (c *Cache) remove(name string) {
	if c.directory != "" {
		_ = os.Remove(filepath.Join(c.directory, name)) // It may be gone already.
	}
}

// adoptFiles counts those of earlier runs toward the limit.
func (c *Cache) adoptFiles() {
	entries, _ := os.ReadDir(c.directory) // There may be no directory.
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && filepath.Ext(e.Name()) == suffix {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range files {
		c.add(&slot{name: f.Name(), charge: max(f.Size(), leastCharge)})
	}
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return fault.Permanent(fmt.Errorf("a key index cannot be kept on local disk: %w; point key_cache.directory at a disk with room, or lower key_cache.size", err))
}
