package testcontainers

import (
	"bytes"
	"strings"
	"testing"
)

// recipe returns the config file that the manual has under a heading.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(string(readFile(t, "../docs/shaping.md")), "### "+heading+"\n")
	_, section, _ = strings.Cut(section, "```yaml\n")
	pipeline, _, _ := strings.Cut(section, "```")
	return writeFile(t, t.TempDir(), "ingest.yaml", []byte("pipelines:\n  - table: "+location("loaded")+strings.ReplaceAll("\n"+pipeline, "\n", "\n    ")))
}

func TestShapingRecipes(t *testing.T) {
	t.Parallel()
	_, err := try(command(t, nil, "python3", "-c", "import deltalake, duckdb"))
	giveUpOn(t, err)
	for _, heading := range []string{"Analytics events", "OpenTelemetry logs", "GeoJSON"} {
		t.Run(heading, func(t *testing.T) {
			l, config := newLake(t), recipe(t, heading)
			l.createTopic("events", 4)
			text := output(t, command(t, nil, "python3", "testdata/shaping.py", heading))
			file, records := writeFile(t, t.TempDir(), "records.json", text), bytes.Split(bytes.TrimSpace(text), []byte("\n"))

			// The second run has only the settings that the table stores, and must find the dropped fields again.
			check(t, l.produce("events", records[:len(records)/2]...))
			l.catchUp("events", "--config", config, "--staging-size", "0")
			check(t, l.produce("events", records[len(records)/2:]...))
			l.catchUp("events")
			output(t, l.cli("load", location("loaded"), file, "--config", config))

			for _, table := range []string{"events", "loaded"} {
				t.Logf("%s", output(t, command(t, l.env, "python3", "testdata/shaping.py", heading, file, location(table))))
				l.verify(table)
			}
			if letters := output(t, l.cli("dead-letters", "list", location("events"), "--json")); bytes.Contains(letters, []byte("reason")) {
				t.Errorf("there are dead letters: %s", letters)
			}
		})
	}
}
