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

// invocation is a use of the program in a shell script.
type invocation struct {
	args []string
	// output is the file that standard output goes to, if any.
	output string
}

func invocations(script string) (found []invocation) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		words := shellToken.FindAllString(line, -1)
		if comment := slices.Index(words, "#"); comment >= 0 {
			words = words[:comment]
		}
		start := programAt(words)
		if start < 0 {
			continue
		}
		var call invocation
		for i := start + 1; i < len(words) && !slices.Contains([]string{"|", "&", "&&"}, words[i]); i++ {
			if words[i] == ">" && i+1 < len(words) {
				call.output = words[i+1]
				break
			}
			call.args = append(call.args, shellQuotes.ReplaceAllString(words[i], "$1$2"))
		}
		found = append(found, call)
	}
	return found
}

// programAt finds the program where it is run, and not where it only names something, such as a Helm release.
func programAt(words []string) int {
	for i, word := range words {
		if filepath.Base(word) == program && (i == 0 || slices.Contains([]string{"$", "|", "&&", "--", "run"}, words[i-1])) {
			return i
		}
	}
	return -1
}

// parseCommandLine runs nothing. A line that is not whole may lack arguments and required flags.
func parseCommandLine(args []string, whole bool) error {
	root := rootCommand()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if !whole && !cmd.HasSubCommands() {
		return nil
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestTheManualsCommandLinesAreAccepted(t *testing.T) {
	t.Parallel()
	for _, wrong := range []string{"ingest", "offsets shw t", "query t --were x", "query", "offsets import t"} {
		if parseCommandLine(strings.Fields(wrong), true) == nil {
			t.Errorf("%q passed as a command line", wrong)
		}
	}
	var checked int
	for _, page := range manualPages(t) {
		check := func(script string, whole bool) {
			for _, call := range invocations(script) {
				checked++
				if err := parseCommandLine(call.args, whole); err != nil {
					t.Errorf("%s: %q: %v", page, call.args, err)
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
