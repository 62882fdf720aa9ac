package config

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

const (
	referencePath = "../docs/configuration.md"
	generatedMark = "<!-- The rest is written by: go test ./config -update -->\n"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func referenceTable(t *testing.T, title string, keys []key) string {
	t.Helper()
	code := func(words ...string) string { return strings.ReplaceAll("`"+strings.Join(words, "`, `")+"`", "``", "") }
	table := "\n## " + title + "\n\n| Key | Default | Meaning |\n|---|---|---|\n"
	for _, k := range keys {
		if k.isFile {
			continue
		}
		name, meaning := code(k.name), k.tag.Get("help")
		if meaning == "" {
			t.Errorf("%s has no help", k.name)
		}
		if k.value.Type() == reflect.TypeFor[Secret]() {
			name += " (secret)"
		}
		if choices := k.choices(); len(choices) > 0 && k.value.Kind() == reflect.Slice {
			meaning += " Any of " + code(choices...) + "."
		} else if len(choices) > 0 {
			meaning += " One of " + code(choices...) + "."
		}
		fallback := strings.FieldsFunc(k.tag.Get("default")+" "+k.tag.Get("env"), isSeparator)
		table += fmt.Sprintf("| %s | %s | %s |\n", name, code(fallback...), meaning)
	}
	return table
}

func TestTheReferenceIsCurrent(t *testing.T) {
	have := readText(t, referencePath)
	introduction, _, _ := strings.Cut(have, generatedMark)
	want := introduction + generatedMark + referenceTable(t, "Keys of the process", keysOf(new(Config))) +
		referenceTable(t, "Keys of each entry under `pipelines`", keysOf(new(Pipeline))) +
		referenceTable(t, "Keys of each entry under a pipeline's `hooks`", keysOf(new(Hook)))
	if *update {
		expect(t, os.WriteFile(referencePath, []byte(want), 0o600), nil)
	} else if have != want {
		t.Error("docs/configuration.md is out of date; run: go test ./config -update")
	}
}

var (
	yamlExample = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	// otherYAML starts an example that is not our config, such as "# values.yaml".
	otherYAML   = regexp.MustCompile(`^# \S*(values|compose)\S*\.ya?ml`)
	exampleFile = regexp.MustCompile(`((?:_file|\bschema): *)[^\s,}]+`)
	topLevelKey = regexp.MustCompile(`(?m)^[a-z_0-9.]+`)
	lineStart   = regexp.MustCompile(`(?m)^`)
)

// checkExample takes a whole file, some of its keys, some of one pipeline's, or Helm's values with those under "config".
func checkExample(t *testing.T, example string) error {
	t.Helper()
	var values struct{ Config yaml.Node }
	if yaml.Unmarshal([]byte(example), &values) == nil && !values.Config.IsZero() {
		text, err := yaml.Marshal(&values.Config)
		expect(t, err, nil)
		example = string(text)
	} else if otherYAML.MatchString(example) {
		return nil
	}
	example = exampleFile.ReplaceAllString(example, "${1}"+writeFile(t, "stands in for the file"))
	if first := topLevelKey.FindString(example); firstUnder(first, keysOf(new(Pipeline))) != "" && first != "kafka" || first == hooksKey {
		example = "pipelines:\n  -\n" + lineStart.ReplaceAllString(example, "    ")
	}
	sources := sourcesOf(t, example)
	load := func(s Sources) (Config, error) { return LoadFor("", s) }
	if strings.Contains(example, "brokers:") && strings.Contains(example, "pipelines:") {
		load = Load
	}
	_, err := load(sources)
	return err
}

func TestTheExamplesInTheDocsLoad(t *testing.T) {
	for _, wrong := range []string{"staging: {sise: 1}", "kafka: {brokers: a}\npipelines: [{topics: a}]", "listen: nowhere", "config: {listen: nowhere}"} {
		if checkExample(t, wrong) == nil {
			t.Errorf("%q passed as an example", wrong)
		}
	}
	readme, _ := filepath.Glob("../README.md")
	pages, _ := filepath.Glob("../docs/*.md")
	var checked int
	for _, page := range append(readme, pages...) {
		for _, match := range yamlExample.FindAllStringSubmatch(readText(t, page), -1) {
			checked++
			if err := checkExample(t, match[1]); err != nil {
				t.Errorf("%s:\n%s%v\n(Start an example of Helm's values with the line \"# values.yaml\".)", page, match[1], err)
			}
		}
	}
	if checked == 0 {
		t.Error("no example was found")
	}
}
