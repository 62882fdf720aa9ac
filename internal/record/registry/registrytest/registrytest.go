// Package registrytest runs a schema registry on loopback, and takes records through a format as ingestion does.
package registrytest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Registry is a fake registry and a client of it.
type Registry struct {
	*srfake.Registry
	Client *registry.Client
	lastID int
}

// New starts a registry that lasts as long as the test.
func New(tb testing.TB) *Registry {
	tb.Helper()
	fake := srfake.New()
	tb.Cleanup(fake.Close)
	client, err := registry.New(registry.Options{URL: fake.URL()})
	if err != nil {
		tb.Fatal(err)
	}
	return &Registry{Registry: fake, Client: client}
}

// Add registers a schema under a new subject.
func (r *Registry) Add(kind sr.SchemaType, text string, references ...sr.SchemaReference) ID {
	r.lastID++
	id := ID(r.lastID)
	r.SeedSchema(id.As("").Subject, 1, r.lastID, sr.Schema{Type: kind, Schema: text, References: references})
	return id
}

// ID is that of a schema.
type ID int32

// As returns a reference to the schema.
func (id ID) As(name string) sr.SchemaReference {
	return sr.SchemaReference{Name: name, Subject: fmt.Sprint("subject/", id), Version: 1}
}

// Frame returns the record that has body and names the schema.
func (id ID) Frame(body ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// Infer returns base, which may be nil, with the columns that the records add.
func Infer(tb testing.TB, f decode.Format, base *schema.Schema, records ...[]byte) *schema.Schema {
	tb.Helper()
	inference := f.NewInference(base)
	for _, record := range records {
		if err := errors.Join(f.Prepare(tb.Context(), "", record), inference.Observe("", record)); err != nil {
			tb.Fatalf("observe %x: %v", record, err)
		}
	}
	s, err := inference.Schema()
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// Decode returns the record's row as JSON, or why it was refused. It checks that a refusal leaves nothing behind.
func Decode(tb testing.TB, f decode.Format, s *schema.Schema, record []byte) (string, error) {
	tb.Helper()
	if err := f.Prepare(tb.Context(), "", record); err != nil {
		tb.Fatal(err)
	}
	return Row(tb, f.NewDecoder(s), s, record)
}

// Row is [Decode] for a prepared record and a decoder that may have read others.
func Row(tb testing.TB, d decode.Decoder, s *schema.Schema, record []byte) (string, error) {
	tb.Helper()
	batch := column.NewBatch(s)
	err := d.Decode(batch, "", record)
	if _, typed := errors.AsType[*decode.Error](err); err != nil && !typed {
		tb.Fatalf("%v is a %T", err, err)
	}
	for _, c := range batch.Columns {
		if err != nil && c.Len() != 0 || err == nil && c.Rows() != 1 {
			tb.Fatalf("column %s has %d entries in %d rows after error %v", c.Leaf.Path(), c.Len(), c.Rows(), err)
		}
	}
	if err != nil {
		return "", err
	}
	return rowtest.JSON(batch)[0], nil
}

// Expect checks the outcome of [Decode]. Want is a row, or else a part of the error.
func Expect(tb testing.TB, f decode.Format, s *schema.Schema, record []byte, want string) {
	tb.Helper()
	row, err := Decode(tb, f, s, record)
	if want[0] == '{' && row != want || want[0] != '{' && (err == nil || !strings.Contains(err.Error(), want)) {
		tb.Errorf("%.64x into %s\n got %s %v\nwant %s", record, s.Root.Type, row, err, want)
	}
}

// Agree checks that row is what the JSON decoder makes of want, whatever the order of map keys.
func Agree(tb testing.TB, s *schema.Schema, row string, want any) {
	tb.Helper()
	text, err := json.Marshal(want)
	if err != nil {
		tb.Fatal(err)
	}
	rows := [2]string{row, rowtest.JSON(rowtest.Batch(tb, s, string(text)))[0]}
	var trees [2]any
	for i, row := range rows {
		decoder := json.NewDecoder(strings.NewReader(row))
		decoder.UseNumber()
		if err := decoder.Decode(&trees[i]); err != nil {
			tb.Fatal(err)
		}
	}
	if !reflect.DeepEqual(trees[0], trees[1]) {
		tb.Fatalf("rows differ\n got %s\nwant %s", rows[0], rows[1])
	}
}
