package icebergtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// Contents are a snapshot's, by the names of objects in its table's store.
type Contents struct {
	// Hidden has each data file, with the positions that are deleted from it.
	Hidden map[string][]uint64
	// Added are the data files that an incremental reader finds new.
	Added []string
	// Needed is all that a reader opens.
	Needed []string
}

type listed struct {
	Path       string `avro:"manifest_path"`
	SnapshotID int64  `avro:"added_snapshot_id"`
}

type manifestEntry struct {
	Status   int32  `avro:"status"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content int32  `avro:"content"`
		Path    string `avro:"file_path"`
	} `avro:"data_file"`
}

type position struct {
	Path string `parquet:"file_path"`
	Row  int64  `parquet:"pos"`
}

// Reader plans scans by the specification's rules, with none of the code that wrote the manifests. It reads each file once.
type Reader struct {
	Store store.Store

	lists     map[string][]listed
	manifests map[string][]manifestEntry
	deletes   map[string][]position
}

func (r *Reader) name(uri string) string {
	name, _ := iceberg.Files{Store: r.Store}.Name(uri)
	return name
}

func readOnce[T any](ctx context.Context, r *Reader, known *map[string][]T, uri string, decode func([]byte) ([]T, error)) ([]T, error) {
	if *known == nil {
		*known = map[string][]T{}
	}
	if rows, isKnown := (*known)[uri]; isKnown {
		return rows, nil
	}
	data, err := r.Store.Get(ctx, r.name(uri))
	if err == nil {
		(*known)[uri], err = decode(data)
	}
	return (*known)[uri], err
}

func fromAvro[T any](data []byte) (rows []T, err error) {
	file, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()))
	for err == nil {
		var row T
		if err = file.Decode(&row); errors.Is(err, io.EOF) {
			return rows, file.Close()
		}
		rows = append(rows, row)
	}
	return nil, err
}

func fromParquet(data []byte) ([]position, error) {
	return parquet.Read[position](bytes.NewReader(data), int64(len(data)))
}

// Read returns what a snapshot holds.
func (r *Reader) Read(ctx context.Context, s iceberg.Snapshot) (Contents, error) {
	const added, deleted = 1, 2
	c, sequences := Contents{Hidden: map[string][]uint64{}, Needed: []string{r.name(s.ManifestList)}}, map[string]int64{}
	var deletes []manifestEntry
	list, err := readOnce(ctx, r, &r.lists, s.ManifestList, fromAvro[listed])
	for i := 0; i < len(list) && err == nil; i++ {
		var entries []manifestEntry
		entries, err = readOnce(ctx, r, &r.manifests, list[i].Path, fromAvro[manifestEntry])
		c.Needed = append(c.Needed, r.name(list[i].Path))
		for _, e := range entries {
			name := r.name(e.File.Path)
			switch _, isKnown := c.Hidden[name]; {
			case e.Status == deleted:
				continue
			case isKnown:
				return c, fmt.Errorf("%s is listed twice", name)
			case e.File.Content != 0:
				deletes = append(deletes, e)
			default:
				c.Hidden[name], sequences[name] = nil, *e.Sequence
				if e.Status == added && list[i].SnapshotID == s.ID {
					c.Added = append(c.Added, name)
				}
			}
			c.Needed = append(c.Needed, name)
		}
	}
	for i := 0; i < len(deletes) && err == nil; i++ {
		var rows []position
		rows, err = readOnce(ctx, r, &r.deletes, deletes[i].File.Path, fromParquet)
		for _, row := range rows {
			name := r.name(row.Path)
			if sequence, isLive := sequences[name]; isLive && sequence <= *deletes[i].Sequence {
				c.Hidden[name] = append(c.Hidden[name], uint64(row.Row))
			}
		}
	}
	return c, err
}

// Compare fails unless a snapshot of m has the columns, the files and the deleted rows of its version of a Delta table.
func (r *Reader) Compare(ctx context.Context, delta *table.Table, m *iceberg.Metadata, s iceberg.Snapshot) error {
	got, err := r.Read(ctx, s)
	if err != nil {
		return err
	}
	then, err := history.Open(ctx, delta, s.Version())
	if err != nil {
		return err
	}
	want := map[string][]uint64{}
	for _, f := range then.Snapshot().Files() {
		name, nameErr := then.ObjectName(f.Path)
		hidden, err := then.DeletedRows(ctx, f)
		if err := errors.Join(nameErr, err); err != nil {
			return err
		}
		if want[name] = nil; hidden != nil {
			want[name] = hidden.ToArray()
		}
	}
	if !maps.EqualFunc(got.Hidden, want, slices.Equal) {
		return fmt.Errorf("the snapshot of version %d has the files and deletes\n%v, and Delta has\n%v", s.Version(), got.Hidden, want)
	}
	var columns, wanted []string
	for _, f := range (&iceberg.Metadata{Schemas: m.Schemas, CurrentSchemaID: s.SchemaID}).Schema().Fields {
		columns = append(columns, f.Name)
	}
	for _, n := range then.Schema().Root.Children {
		wanted = append(wanted, n.Name)
	}
	if !slices.Equal(columns, wanted) {
		return fmt.Errorf("the snapshot of version %d has the columns %q, and Delta has %q", s.Version(), columns, wanted)
	}
	return nil
}
