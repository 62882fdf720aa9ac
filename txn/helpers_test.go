package txn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantMessage(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func paths(l *Log) (paths []string) {
	for file := range l.Snapshot().Files() {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return paths
}

func wantFiles(t *testing.T, l *Log, want ...string) {
	t.Helper()
	if got := paths(l); !slices.Equal(got, want) {
		t.Errorf("the table has %q, want %q", got, want)
	}
}

func open(tb testing.TB, s Store) *Log {
	tb.Helper()
	l, err := Open(tb.Context(), s)
	must(tb, err)
	return l
}

// metadata describes a table of one column. Properties are written as "key=value".
func metadata(kind, fieldMetadata string, properties ...string) *Metadata {
	m := &Metadata{
		ID: "8a1f0c1e-53f6-4f4b-9c55-0d2f6c1b7a10", Format: Format{Provider: "parquet"}, Configuration: StringMap{},
		SchemaString: fmt.Sprintf(`{"type":"struct","fields":[{"name":"id","type":%q,"nullable":true,"metadata":{%s}}]}`, kind, fieldMetadata),
	}
	for _, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		m.Configuration[key] = value
	}
	return m
}

// newTable returns a table at version 0, which may checkpoint at any version.
func newTable(tb testing.TB, properties ...string) *storetest.Memory {
	tb.Helper()
	s := storetest.NewMemory()
	must(tb, try(tb, open(tb, s), &Transaction{Metadata: metadata("long", "", append([]string{"delta.checkpointInterval=1"}, properties...)...)}))
	return s
}

func try(tb testing.TB, l *Log, t *Transaction) error {
	tb.Helper()
	_, err := l.Commit(tb.Context(), func(*Snapshot) (*Transaction, error) { return t, nil })
	return err
}

func appending(path string, advances ...Advance) *Transaction {
	return &Transaction{Operation: "WRITE", Adds: []*Add{{Path: path, Size: 1}}, Advances: advances}
}

func rearranging(from, to string) *Transaction {
	return &Transaction{Operation: "OPTIMIZE", Replaces: []*Add{{Path: from, Size: 1}}, Adds: []*Add{{Path: to, Size: 1}}, Rearranges: true}
}

// foreign writes a version as another program would.
func foreign(t *testing.T, s Store, version int64, lines ...string) {
	t.Helper()
	must(t, s.Create(t.Context(), commitPath(version), []byte(strings.Join(lines, "\n"))))
}

// cleanUp checkpoints the table and deletes the commits before that.
func cleanUp(t *testing.T, s Store) {
	t.Helper()
	l := open(t, s)
	must(t, l.Checkpoint().Write(t.Context()))
	for version := range l.Snapshot().Version {
		must(t, s.Delete(t.Context(), commitPath(version)))
	}
}
