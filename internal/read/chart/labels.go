package chart

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

// labelWidth is about the most that a label takes, in a terminal or a picture.
const labelWidth = 40

// displayLabels returns labels that are short, printable and visible. Numbers and nulls stay as they are.
func displayLabels(labels []scalar.Cell) []scalar.Cell {
	labels = simplify(labels)
	var texts []*string
	for i, label := range labels {
		if !label.IsNull() && label.Kind >= schema.String {
			texts = append(texts, &labels[i].Text)
		}
	}
	shorten(texts, labelWidth)
	return labels
}

// shorten cuts printable texts to a width. Those that would then read alike keep the place where they first differ.
func shorten(texts []*string, width int) {
	alike := map[string][]*string{}
	for _, text := range texts {
		short := sheet.Shorten(*text, width)
		alike[short] = append(alike[short], text)
	}
	for short, group := range alike {
		if !slices.ContainsFunc(group, func(text *string) bool { return *text != *group[0] }) {
			for _, text := range group {
				*text = short
			}
			continue
		}
		shared := *group[0]
		for _, text := range group {
			shared = commonPrefix(shared, *text)
		}
		for _, text := range group {
			*text = strings.TrimPrefix(*text, shared)
		}
		shorten(group, labelWidth/2)
		for _, text := range group {
			*text = sheet.Shorten(shared, labelWidth/2) + *text
		}
	}
}

func commonPrefix(a, b string) string {
	for i, r := range a {
		if other, _ := utf8.DecodeRuneInString(b[i:]); i == len(b) || other != r {
			return a[:i]
		}
	}
	return a
}

// simplify makes labels printable, puts blank ones in quotes, and takes from timestamps the parts that are zero in all of them.
func simplify(labels []scalar.Cell) []scalar.Cell {
	labels = slices.Clone(labels)
	var times []*string
	for i, label := range labels {
		switch {
		case label.IsNull():
		case strings.Trim(label.Text, " ") == "":
			labels[i].Text = `"` + label.Text + `"`
		case label.Kind == schema.Timestamp || label.Kind == schema.TimestampNTZ:
			labels[i].Text = strings.Replace(strings.TrimSuffix(label.Text, "Z"), "T", " ", 1)
			times = append(times, &labels[i].Text)
		default:
			labels[i].Text = sheet.Printable(label.Text)
		}
	}
	for _, zero := range []string{":00", " 00:00"} {
		if slices.ContainsFunc(times, func(text *string) bool { return !strings.HasSuffix(*text, zero) }) {
			break
		}
		for _, text := range times {
			*text = strings.TrimSuffix(*text, zero)
		}
	}
	return labels
}
