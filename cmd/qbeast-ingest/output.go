package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

var printable = sheet.Printable

var plainWord = regexp.MustCompile(`^[\w/.:@%+=,-]+$`)

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func describe(t table.Totals) string {
	files := fmt.Sprintf("%s (%s)", count(t.Files, "file"), humanize.IBytes(uint64(t.Bytes)))
	if t.Rows == 0 { // Not every writer records them.
		return files
	}
	return count(t.Rows, "row") + " in " + files
}
