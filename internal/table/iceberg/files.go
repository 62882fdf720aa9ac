package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/avro/ocf"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Root is the folder, inside the Delta table's, that has all of Iceberg's files.
const Root = "metadata"

// RequestsAtOnce is how many of a table's small files are read, written or deleted at a time. One upsert may
// give position deletes to hundreds of data files, and one request after another would not keep up with the stream.
const RequestsAtOnce = 16

// ErrDamaged means that a file which the metadata names is missing, or cannot be read.
var ErrDamaged = errors.New("the Iceberg metadata is damaged")

// The ends of the names of our files.
const (
	manifestSuffix = "manifest.avro"
	listSuffix     = "list.avro"
	deletesSuffix  = "deletes.parquet"
	metadataSuffix = "metadata.json"
)

// ownName starts with the Delta version that the file was written for.
var ownName = regexp.MustCompile(`^(\d{12})-[0-9a-f-]{36}\.(?:manifest\.avro|list\.avro|metadata\.json|[0-9a-f]{16}\.deletes\.parquet)$`)

// Files is where one Iceberg table keeps its own files.
type Files struct {
	// Store is the Delta table's.
	Store store.Store
	// Folder is [Root], or one directly in it.
	Folder string
}

// Location is the table's, as Iceberg's readers know it.
func (f Files) Location() string {
	location := f.Store.Location()
	if strings.HasPrefix(location, "/") {
		return "file://" + location
	}
	return location
}

// URI returns the whole name of an object of the store. Iceberg escapes nothing in it.
func (f Files) URI(name string) string { return f.Location() + "/" + name }

// Name undoes [Files.URI]. It reports false for an object outside the table.
func (f Files) Name(uri string) (string, bool) { return strings.CutPrefix(uri, f.Location()+"/") }

func (f Files) newName(version int64, suffix string) string {
	return fmt.Sprintf("%s/%012d-%s.%s", f.Folder, version, uuid.NewString(), suffix)
}

// versionOf returns the one in the name of a file of ours.
func versionOf(name string) (version int64, isOurs bool) {
	match := ownName.FindStringSubmatch(path.Base(name))
	if match == nil {
		return 0, false
	}
	version, err := strconv.ParseInt(match[1], 10, 64)
	return version, err == nil
}

func (f Files) get(ctx context.Context, uri string) ([]byte, error) {
	name, isInside := f.Name(uri)
	if !isInside {
		return nil, fmt.Errorf("%w: %s is outside the table", ErrDamaged, uri)
	}
	data, err := f.Store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, name, fs.ErrNotExist)
	}
	return data, err
}

func readAvro[T any](ctx context.Context, f Files, uri string, options ...ocf.ReaderOpt) ([]*T, error) {
	data, err := f.get(ctx, uri)
	if err != nil {
		return nil, err
	}
	rows, err := decodeAvro[T](data, options...)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, uri, err)
	}
	return rows, nil
}

// eachLive visits the files that a manifest has in the table.
func (f Files) eachLive(ctx context.Context, manifest string, visit func(*briefEntry)) error {
	entries, err := readAvro[briefEntry](ctx, f, manifest)
	for _, e := range entries {
		if e.Status != deleted {
			visit(e)
		}
	}
	return err
}
