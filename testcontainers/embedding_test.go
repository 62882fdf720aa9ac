package testcontainers

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// buildModule builds a program under testdata as a module of its own, and returns the binary's path.
func buildModule(t *testing.T, name string) string {
	t.Helper()
	// The module starts from the product's requirements, so that nothing is downloaded.
	const product = "github.com/qbeast-ingest/qbeast-ingest"
	root, err := filepath.Abs("..")
	check(t, err)
	module := t.TempDir()
	check(t, os.CopyFS(module, os.DirFS(filepath.Join("testdata", name))))
	for _, file := range []string{"go.mod", "go.sum"} {
		writeFile(t, module, file, readFile(t, filepath.Join(root, file)))
	}
	output(t, command(t, nil, "go", "mod", "edit", "-C", module, "-module", "example.com/"+name, "-require", product+"@v0.0.0", "-replace", product+"="+root))
	output(t, command(t, []string{"CGO_ENABLED=0"}, "go", "build", "-C", module, "-o", name))
	return filepath.Join(module, name)
}

func TestAnotherModuleEmbedsTheDaemon(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.createTopic("events", 2)
	check(t, l.produce("events", events(0, 100)...))

	output(t, command(t, append([]string{
		"QBEAST_INGEST_KAFKA_BROKERS=" + l.kafka.address, "QBEAST_INGEST_TOPICS=events", "QBEAST_INGEST_TABLE=" + location("events"),
		"QBEAST_INGEST_INDEX_COLUMNS=price", "QBEAST_INGEST_LISTEN=127.0.0.1:0", "QBEAST_INGEST_UNTIL_CAUGHT_UP=true",
	}, l.env...), buildModule(t, "embedding")))

	table := t.TempDir()
	l.download("events", table)
	if commit := string(readFile(t, filepath.Join(table, "_delta_log/00000000000000000000.json"))); !strings.Contains(commit, `"addedFiles":"1"`) {
		t.Errorf("the first commit lacks the hook's tag:\n%s", commit)
	}
}

func TestAnotherModuleIndexesAsTheDaemonDoes(t *testing.T) {
	t.Parallel()
	records := events(0, 3000)
	program := command(t, nil, buildModule(t, "indexing"))
	program.Stdin = bytes.NewReader(bytes.Join(records, nil))
	lines := strings.Split(strings.TrimSpace(string(output(t, program))), "\n")
	revision, cubes := lines[0], cubesOf(t, lines[1:])

	// With one partition and no staging area, the daemon indexes the same points at once, in the same order.
	l := newLake(t)
	l.createTopic("events", 1)
	check(t, l.produce("events", records...))
	l.catchUp("events", "--columns-to-index", "user_id,price:quantiles,country,event_time", "--cube-size", "100",
		"--staging-size", "0", "--set", "staging.flush_interval=1m")
	table := t.TempDir()
	l.download("events", table)
	var daemonRevision string
	var daemonFiles []string
	for line := range bytes.Lines(readFile(t, filepath.Join(table, "_delta_log/00000000000000000000.json"))) {
		var action struct {
			Add      *struct{ Tags map[string]string }
			MetaData *struct{ Configuration map[string]string }
		}
		check(t, json.Unmarshal(line, &action))
		if action.Add != nil {
			daemonFiles = append(daemonFiles, action.Add.Tags["blocks"])
		} else if action.MetaData != nil {
			daemonRevision = action.MetaData.Configuration["qbeast.revision.1"]
		}
	}

	var space, daemonSpace struct{ DesiredCubeSize, ColumnTransformers, Transformations json.RawMessage }
	check(t, json.Unmarshal([]byte(revision), &space))
	check(t, json.Unmarshal([]byte(daemonRevision), &daemonSpace))
	if !reflect.DeepEqual(space, daemonSpace) {
		t.Errorf("the program's revision is\n%s\nand the daemon's is\n%s", revision, daemonRevision)
	}
	if daemonCubes := cubesOf(t, daemonFiles); len(cubes) < 20 || !maps.Equal(cubes, daemonCubes) {
		t.Errorf("the program's cubes are\n%v\nand the daemon's are\n%v", cubes, daemonCubes)
	}
}

// block is an entry of a file's blocks tag.
type block struct {
	CubeID                             string
	MinWeight, MaxWeight, ElementCount int64
}

// cubesOf joins the blocks of each cube, from the blocks tag of each file.
func cubesOf(t *testing.T, files []string) map[string]block {
	t.Helper()
	cubes := map[string]block{}
	for _, tag := range files {
		var blocks []block
		check(t, json.Unmarshal([]byte(tag), &blocks))
		for _, b := range blocks {
			if seen, ok := cubes[b.CubeID]; ok {
				b = block{b.CubeID, min(b.MinWeight, seen.MinWeight), min(b.MaxWeight, seen.MaxWeight), b.ElementCount + seen.ElementCount}
			}
			cubes[b.CubeID] = b
		}
	}
	return cubes
}
