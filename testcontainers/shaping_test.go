package testcontainers

import (
	"bytes"
	"strings"
	"testing"
)

// pipelineIn returns a config file with the pipeline that a page of the manual has under a heading.
func pipelineIn(t *testing.T, page, heading, table string) string {
	t.Helper()
	_, section, _ := strings.Cut(string(readFile(t, "../docs/"+page)), "# "+heading+"\n")
	_, section, _ = strings.Cut(section, "```yaml\n")
	pipeline, _, _ := strings.Cut(section, "```")
	return writeFile(t, t.TempDir(), "ingest.yaml", []byte("pipelines:\n  - table: "+table+strings.ReplaceAll("\n"+pipeline, "\n", "\n    ")))
}

func TestShapingRecipes(t *testing.T) {
	t.Parallel()
	_, err := try(command(t, nil, "python3", "-c", "import deltalake, duckdb"))
	giveUpOn(t, err)
	for _, heading := range []string{"Analytics events", "OpenTelemetry logs", "GeoJSON"} {
		t.Run(heading, func(t *testing.T) {
			l, config := newLake(t), pipelineIn(t, "shaping.md", heading, location("loaded"))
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

func TestOpenTelemetryLogsAreRoutedByService(t *testing.T) {
	t.Parallel()
	const heading = "OpenTelemetry logs"
	_, err := try(command(t, nil, "python3", "-c", "import deltalake, duckdb"))
	giveUpOn(t, err)
	l, template := newLake(t), location("logs_{service}")
	l.createTopic("logs", 4)
	text := output(t, command(t, nil, "python3", "testdata/shaping.py", heading))
	check(t, l.produce("logs", bytes.Split(bytes.TrimSpace(text), []byte("\n"))...))
	l.catchUp("logs", "--config", pipelineIn(t, "shaping.md", heading, template), "--table", template)

	file := writeFile(t, t.TempDir(), "records.json", text)
	for _, service := range []string{"cart", "pay", "search", "unknown_service"} {
		output(t, command(t, l.env, "python3", "testdata/shaping.py", heading, file, location("logs_"+service), service))
	}
	if letters := output(t, l.cli("dead-letters", "list", template, "--json")); bytes.Contains(letters, []byte("reason")) {
		t.Errorf("there are dead letters: %s", letters)
	}
}
