package testcontainers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnotherModuleEmbedsTheDaemon(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.createTopic("events", 2)
	check(t, l.produce("events", events(0, 100)...))

	// The module starts from the product's requirements, so that nothing is downloaded.
	const product = "github.com/qbeast-ingest/qbeast-ingest"
	root, err := filepath.Abs("..")
	check(t, err)
	module := t.TempDir()
	check(t, os.CopyFS(module, os.DirFS("testdata/embedding")))
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, module, name, readFile(t, filepath.Join(root, name)))
	}
	output(t, command(t, nil, "go", "mod", "edit", "-C", module, "-module", "example.com/embedding", "-require", product+"@v0.0.0", "-replace", product+"="+root))
	output(t, command(t, []string{"CGO_ENABLED=0"}, "go", "build", "-C", module, "-o", "embedding"))

	output(t, command(t, append([]string{
		"QBEAST_INGEST_KAFKA_BROKERS=" + l.kafka.address, "QBEAST_INGEST_TOPICS=events", "QBEAST_INGEST_TABLE=" + location("events"),
		"QBEAST_INGEST_INDEX_COLUMNS=price", "QBEAST_INGEST_LISTEN=127.0.0.1:0", "QBEAST_INGEST_UNTIL_CAUGHT_UP=true",
	}, l.env...), filepath.Join(module, "embedding")))

	table := t.TempDir()
	l.download("events", table)
	if commit := string(readFile(t, filepath.Join(table, "_delta_log/00000000000000000000.json"))); !strings.Contains(commit, `"addedFiles":"1"`) {
		t.Errorf("the first commit lacks the hook's tag:\n%s", commit)
	}
}
