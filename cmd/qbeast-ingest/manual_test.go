package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

// These tests read the manual. The tests of package config load its YAML.

const repository = "../.."

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	shellToken  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	shellQuotes = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	onePipeline = regexp.MustCompile(`^pipelines\.\w+\.`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("the manual has no pages: %v", err)
	}
	return append(pages, repository+"/README.md", repository+"/testcontainers/README.md")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func followLink(page, link string) error {
	file, anchor, hasAnchor := strings.Cut(link, "#")
	if file != "" {
		page = filepath.Join(filepath.Dir(page), file)
	}
	if !hasAnchor {
		_, err := os.Stat(page)
		return err
	}
	text, err := os.ReadFile(page)
	if err == nil && !slices.Contains(anchors(string(text)), anchor) {
		return fmt.Errorf("%s has no heading for #%s", page, anchor)
	}
	return err
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	readme := repository + "/README.md"
	for _, broken := range []string{"docs/absent.md", "#absent", "docs/keys.md#absent"} {
		if followLink(readme, broken) == nil {
			t.Errorf("%s passed as a link", broken)
		}
	}
	index := readPage(t, readme)
	for _, page := range manualPages(t) {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(index, "(docs/"+name) {
			t.Errorf("the README does not link to %s", name)
		}
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(t, page), ""), "")
		for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			if err := followLink(page, match[1]); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
	}
}

// shellLine is a line of a script, or of a transcript in which commands follow "$ ".
type shellLine struct {
	// words still have their quotes.
	words []string
	// input is the line's here-document, and shown is what a transcript has below it.
	input, shown string
}

func shellLines(script string) (lines []shellLine) {
	isTranscript := strings.HasPrefix(script, "$ ")
	for rest := strings.ReplaceAll(script, "\\\n", " "); rest != ""; {
		var text string
		text, rest, _ = strings.Cut(rest, "\n")
		text, hasPrompt := strings.CutPrefix(text, "$ ")
		if isTranscript && !hasPrompt {
			lines[len(lines)-1].shown += text + "\n"
			continue
		}
		text, hasInput := strings.CutSuffix(text, "<<'EOF'")
		line := shellLine{words: shellToken.FindAllString(text, -1)}
		if hasInput {
			line.input, rest, _ = strings.Cut(rest, "EOF\n")
		}
		if comment := slices.Index(line.words, "#"); comment >= 0 {
			line.words = line.words[:comment]
		}
		if len(line.words) > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

func unquote(word string) string { return shellQuotes.ReplaceAllString(word, "$1$2") }

// after returns the word that follows a flag or a ">", or "" if the line lacks that.
func (l shellLine) after(word string) string {
	if i := slices.Index(l.words, word); i >= 0 && i+1 < len(l.words) {
		return unquote(l.words[i+1])
	}
	return ""
}

// args returns the program's arguments if the line runs it, and nothing if it only names something, such as a Helm release.
func (l shellLine) args() (args []string) {
	for i, word := range l.words {
		if filepath.Base(word) != program || i > 0 && !slices.Contains([]string{"|", "&&", "--", "run"}, l.words[i-1]) {
			continue
		}
		for _, word := range l.words[i+1:] {
			if slices.Contains([]string{"|", "&", "&&", ">"}, word) {
				break
			}
			args = append(args, unquote(word))
		}
		break
	}
	return args
}

// checkSets loads each KEY=VALUE that follows a --set.
func checkSets(args []string) error {
	var sources config.Sources
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--set" {
			key, value, _ := strings.Cut(unquote(args[i]), "=")
			sources.Overrides = append(sources.Overrides, config.Override{Key: onePipeline.ReplaceAllString(key, ""), Value: value})
		}
	}
	_, err := config.LoadFor("table", sources)
	return err
}

// checkMention checks code in a sentence that leaves out the program's name, as "load --dry-run" and "--set start=latest" do.
func checkMention(words []string) error {
	cmd, rest, _ := rootCommand().Find(words)
	if !cmd.HasParent() && words[0] != "--set" {
		return nil
	}
	for _, word := range rest {
		if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.HasParent() && cmd.Flags().Lookup(name) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.Name(), word)
		}
	}
	return checkSets(words)
}

// parseCommandLine runs nothing. A line that is not whole may lack arguments and required flags.
func parseCommandLine(args []string, whole bool) error {
	root := rootCommand()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if err := errors.Join(cmd.ParseFlags(rest), checkSets(rest)); err != nil {
		return err
	}
	if !whole && !cmd.HasSubCommands() {
		return nil
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestTheManualsCommandLinesAreAccepted(t *testing.T) {
	t.Parallel()
	for _, wrong := range []string{"ingest", "offsets shw t", "query t --were x", "query", "offsets import t", "run --set staging.sise=1", "run --set start=soon"} {
		if parseCommandLine(strings.Fields(wrong), true) == nil {
			t.Errorf("%q passed as a command line", wrong)
		}
	}
	for _, wrong := range []string{"offsets reset --too", "--set pipelines.orders.sise=1"} {
		if checkMention(strings.Fields(wrong)) == nil {
			t.Errorf("%q passed as a mention", wrong)
		}
	}
	var checked int
	for _, page := range manualPages(t) {
		check := func(script string, whole bool) {
			for _, line := range shellLines(script) {
				var err error
				if args := line.args(); len(args) > 0 {
					checked++
					err = parseCommandLine(args, whole)
				} else if !whole && strings.Contains(script, "--") {
					err = checkMention(line.words)
				}
				if err != nil {
					t.Errorf("%s: %s: %v", page, line.words, err)
				}
			}
		}
		text := readPage(t, page)
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			check(block[2], true)
		}
		for _, span := range codeSpan.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			check(strings.ReplaceAll(span[1], "\n", " "), false)
		}
	}
	if checked < 50 {
		t.Errorf("only %d command lines were found", checked)
	}
}
