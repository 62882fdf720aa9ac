package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo"
	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

var (
	trialBroker = regexp.MustCompile(`\$BROKERS|(localhost|127\.0\.0\.1):1?9092`)
	// elsewhere finds a URL, a host with a port, an absolute path, or a setting that calls a server or a program unasked.
	elsewhere   = regexp.MustCompile(`://|[a-z][\w.-]*:\d|\.\d+:\d|\]:\d|(^|[\s=\['"])/\w|catalog|sasl|hooks`)
	namedFile   = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	yamlComment = regexp.MustCompile(`(?m)(^| )#.*`)
	plainTable  = regexp.MustCompile(`write_deltalake\("(\w+)"`)
)

// sequel is how a page says that it needs what the first one leaves behind.
const sequel = "continue from [Getting started]"

func staysHere(text string) bool {
	return !elsewhere.MatchString(trialBroker.ReplaceAllString(text, ""))
}

// tally counts the program's command lines, and the YAML blocks.
type tally struct{ ran, parsed, configsRun, configsLoaded int }

// reader does what a page says, in a new working directory, with the test's broker in place of the trial one.
//
//   - The commands of sh and console blocks are run, and each "run" ends once it has caught up.
//   - A block with anything from [elsewhere] is only parsed, as is one in another language. So are the
//     commands "broker" and "demo", which have tests of their own.
//   - What a console block shows must be printed, in any order of lines. Figures of the demo's table are not
//     compared, since a smaller one stands in for it.
//   - No other program is started. The reader acts out cat and kcat with a here-document, and write_deltalake.
//   - YAML is saved if its first line names a file. If it follows a block of JSON, it is a pipeline that those records
//     must pass through. Other YAML is only loaded, by the tests of package config.
type reader struct {
	tally
	t     *testing.T
	kafka *brokertest.Kafka
	root  string
	// plain is a Delta table that has no index.
	plain string
	// unused are the saved configs that no command has been given yet.
	unused map[string]bool
}

func newReader(t *testing.T, k *brokertest.Kafka) *reader {
	t.Helper()
	root, err := filepath.Abs(repository)
	k.Must(err)
	plain, _ := reference.Table(t, "converted")
	k.Must(os.Remove(filepath.Join(plain, "_delta_log/00000000000000000003.json"))) // Spark's own conversion.
	t.Chdir(t.TempDir())
	t.Setenv("QBEAST_INGEST_LISTEN", "127.0.0.1:0")
	return &reader{t: t, kafka: k, root: root, plain: plain, unused: map[string]bool{}}
}

func (r *reader) follow(page string) {
	text := readPage(r.t, filepath.Join(r.root, page))
	if strings.Contains(strings.ReplaceAll(text, "\n", " "), sequel) {
		r.follow("docs/getting-started.md")
		r.tally = tally{}
	}
	var records string
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		language, code := block[1], block[2]
		if language == "yaml" {
			r.config(code, records)
		} else {
			r.script(shellLines(code), language == "sh" || language == "console")
		}
		if records = ""; language == "json" {
			records = code
		}
	}
}

func (r *reader) local(text string) string {
	return trialBroker.ReplaceAllLiteralString(text, r.kafka.Address)
}

func (r *reader) save(name, text string) {
	r.kafka.Must(os.MkdirAll(filepath.Dir(name), 0o700))
	r.kafka.Must(os.WriteFile(name, []byte(text), 0o600))
}

func (r *reader) config(code, records string) {
	name, yaml := namedFile.FindStringSubmatch(code), yamlComment.ReplaceAllString(code, "")
	switch {
	case !staysHere(yaml) || name == nil && records == "":
		r.configsLoaded++
	case name != nil:
		r.save(name[1], r.local(yaml))
		r.unused[name[1]] = true
		r.configsLoaded++
	default:
		r.configsRun++
		r.passThrough(yaml, records)
	}
}

func (r *reader) passThrough(pipeline, records string) {
	name := fmt.Sprint("sample", r.configsRun)
	r.produce(name, records, "")
	r.save(name+".yaml", "pipelines:\n  - table: "+name+strings.ReplaceAll("\n"+pipeline, "\n", "\n    "))
	args := []string{"run", "--config", name + ".yaml", "--brokers", r.kafka.Address, "--topic", name, "--until-caught-up"}
	if !strings.Contains(pipeline, "index:") {
		args = append(args, "--columns-to-index", "auto")
	}
	succeeds(r.t, args...)
	if letters := succeeds(r.t, "dead-letters", "list", name); letters != "No dead letters.\n" || succeeds(r.t, "query", name, "--count") == "0\n" {
		r.t.Errorf("these records did not land:\n%s%s", records, letters)
	}
}

func (r *reader) script(lines []shellLine, isShell bool) {
	runs := isShell && !slices.ContainsFunc(lines, func(l shellLine) bool { return !staysHere(strings.Join(l.words, " ")) })
	for _, line := range lines {
		args := line.args()
		if len(args) > 0 && runs && args[0] != "broker" && args[0] != "demo" {
			r.ran++
			r.run(line)
			continue
		}
		if len(args) > 0 {
			r.parsed++
			r.t.Logf("only parsed: %s", strings.Join(args, " "))
		}
		if runs {
			r.actOut(line)
		}
	}
}

func (r *reader) run(line shellLine) {
	args := line.args()
	for i, arg := range args {
		args[i] = r.local(arg)
		if r.unused[arg] {
			delete(r.unused, arg)
			r.configsLoaded--
			r.configsRun++
		}
	}
	if args[0] == "run" && !slices.Contains(args, "--until") {
		args = append(args, "--until-caught-up")
	}
	stdout := succeeds(r.t, args...)
	if file := line.after(">"); file != "" {
		r.save(file, stdout)
	}
	if line.shown != "" && !slices.Contains(args, "demo/"+demoTopic) && !slices.Equal(sortedLines(stdout), sortedLines(line.shown)) {
		r.t.Errorf("%q printed\n%sand the page shows\n%s", args, stdout, line.shown)
	}
}

func sortedLines(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(lines)
	return lines
}

// actOut leaves behind what a line would, if later lines need that.
func (r *reader) actOut(line shellLine) {
	switch table := plainTable.FindStringSubmatch(line.input); {
	case line.words[0] == "cat":
		r.save(line.after(">"), line.input)
	case line.words[0] == "kcat" && line.input != "":
		r.produce(line.after("-t"), line.input, line.after("-K"))
	case table != nil:
		r.kafka.Must(os.CopyFS(table[1], os.DirFS(r.plain)))
	case slices.Equal(line.args(), []string{"demo", "--dir", "demo"}):
		const topic = "demo"
		r.kafka.Must(demo.Produce(r.t.Context(), r.clientOf(topic), topic, 0, recipeEvents))
		succeeds(r.t, "run", "--brokers", r.kafka.Address, "--topic", topic, "--table", "demo/"+demoTopic,
			"--columns-to-index", demoColumns, "--cube-size", "250", "--staging-size", "0", "--until-caught-up")
	}
}

// clientOf creates the topic if it is new.
func (r *reader) clientOf(topic string) *kgo.Client {
	if len(r.kafka.PartitionInfos(topic)) == 0 {
		_, err := r.kafka.Admin().CreateTopic(r.t.Context(), 1, 1, nil, topic)
		r.kafka.Must(err)
	}
	return r.kafka.Client()
}

// produce sends each line as a record. If there is a separator, the key comes before it.
func (r *reader) produce(topic, lines, separator string) {
	var records []*kgo.Record
	for line := range strings.Lines(lines) {
		record := &kgo.Record{Topic: topic, Value: []byte(strings.TrimSpace(line))}
		if key, value, found := strings.Cut(string(record.Value), separator); found && separator != "" {
			record.Key, record.Value = []byte(key), []byte(value)
		}
		records = append(records, record)
	}
	r.kafka.Must(r.clientOf(topic).ProduceSync(r.t.Context(), records...).FirstErr())
}

// verifyTables checks every table that the page has left behind.
func (r *reader) verifyTables() {
	r.kafka.Must(filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "_delta_log" {
			succeeds(r.t, "verify", filepath.Dir(path))
		}
		return err
	}))
}
