package inputfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// place is the local disk or a bucket. Its paths are as the user wrote them.
type place interface {
	// stat returns an error that wraps [fs.ErrNotExist] if there is no such file or folder.
	stat(path string) (fs.FileInfo, error)
	// list returns the files and folders in a folder, sorted. A missing one is empty.
	list(folder string) ([]fs.FileInfo, error)
	open(path string) io.ReaderAt
	// locate returns the absolute path or URL.
	locate(path string) string
}

type disk struct{}

func (disk) stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// list follows symbolic links.
func (disk) list(folder string) (found []fs.FileInfo, _ error) {
	entries, err := os.ReadDir(folder + ".")
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		info, err := os.Stat(folder + entry.Name())
		if err == nil {
			found = append(found, info)
		} else if !isHidden(entry.Name()) { // An editor's lock is a link to nowhere.
			return nil, err
		}
	}
	return found, nil
}

func (disk) open(path string) io.ReaderAt { return diskFile(path) }

func (disk) locate(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// diskFile is open only during a read, so that a load can have any number of them.
type diskFile string

func (f diskFile) ReadAt(p []byte, offset int64) (int, error) {
	opened, err := os.Open(string(f))
	if err != nil {
		return 0, err
	}
	defer opened.Close()
	n, err := opened.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = errChanged
	}
	return n, err
}

// bucket is a store at the root of a URL.
type bucket struct {
	ctx   context.Context //nolint:containedctx // io.ReaderAt has no place for one.
	store store.Store
	root  string
}

func (b bucket) name(url string) string { return strings.Trim(strings.TrimPrefix(url, b.root), "/") }

// stat looks for a folder first, since the rights to one may not let its parent be listed.
func (b bucket) stat(url string) (fs.FileInfo, error) {
	inside, err := b.list(url)
	if err != nil {
		return nil, err
	} else if len(inside) > 0 {
		return folderInfo{inside[0]}, nil
	}
	if folder, base := path.Split(b.name(url)); base != "" {
		letters := []rune(base)
		beside, err := b.store.List(b.ctx, strings.TrimSuffix(folder, "/"), string(letters[:len(letters)-1]))
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(beside, func(info fs.FileInfo) bool { return info.Name() == base }); i >= 0 {
			return beside[i], nil
		}
	}
	return nil, fmt.Errorf("%q: %w", url, fs.ErrNotExist)
}

func (b bucket) list(folder string) ([]fs.FileInfo, error) {
	return b.store.List(b.ctx, b.name(folder), "")
}

func (b bucket) open(url string) io.ReaderAt {
	return store.ReaderAt{Context: b.ctx, Store: b.store, Name: b.name(url)}
}

func (b bucket) locate(url string) string {
	return strings.TrimSuffix(b.store.Location()+"/"+b.name(url), "/")
}

// folderInfo stands for a folder that is known only by something in it.
type folderInfo struct{ fs.FileInfo }

func (folderInfo) IsDir() bool { return true }
