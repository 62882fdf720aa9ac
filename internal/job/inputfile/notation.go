package inputfile

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
)

// A notation is a local way to write numbers or dates. It rewrites a cell as
// a JSON record would have it, or reports that the cell is not written that way.
type notation func(cell string) (string, bool)

func (n notation) reads(cell string) bool {
	_, ok := n(cell)
	return ok
}

// These are keyed by --decimal-separator and --date-order. Without a flag, only what leaves no doubt is read.
var (
	numberNotations = map[string]notation{"": numberNotation(".", "'"), ".": numberNotation(".", ","), ",": numberNotation(",", ".")}
	dateNotations   = map[string]notation{
		"":    dateNotation(),
		"dmy": dateNotation("2/1/2006", "2.1.2006", "2-1-2006"),
		"mdy": dateNotation("1/2/2006", "1.2.2006", "1-2-2006"),
	}
)

func isValue(cell string) bool { return isNumber(cell) || isISOTime(cell) }

// isNumber goes by JSON's syntax, in which 007 and +34 are not numbers.
func isNumber(cell string) bool {
	return cell != "" && (cell[0] == '-' || cell[0]-'0' <= 9) && json.Valid([]byte(cell))
}

func isISOTime(cell string) bool {
	_, err := literal.Time(cell)
	return err == nil
}

func numberNotation(point, thousands string) notation {
	// Spaces group thousands only before a fraction: 600 123 456 may be a telephone.
	const spaces = " \u00a0\u202f"
	marks, fraction := thousands+"'’", `[`+point+`]\d+`
	grouped := func(marks string) string { return `[1-9]\d{0,2}([` + marks + `]\d{3})+` }
	pattern := regexp.MustCompile(`^[-+−]?((\d+|` + grouped(marks) + `)(` + fraction + `)?|(` + grouped(spaces) + `)?` + fraction + `)([eE][-+]?\d+)?$`)
	return func(cell string) (string, bool) {
		if !strings.Contains(cell, thousands) && isNumber(cell) {
			return cell, true
		}
		if !pattern.MatchString(cell) {
			return cell, false
		}
		return strings.Map(func(r rune) rune {
			switch {
			case strings.ContainsRune(marks, r), strings.ContainsRune(spaces, r):
				return -1
			case r == '−':
				return '-'
			case r == ',':
				return '.'
			default:
				return r
			}
		}, cell), true
	}
}

var dateAndClock = regexp.MustCompile(`^(.{8,20}?)(?:,?[ T](\d\d?:\d\d.*))?$`)

// dateNotation reads the given layouts, and those that leave no doubt about the order.
func dateNotation(layouts ...string) notation {
	layouts = append(layouts, "2006/1/2", "2006-1-2", "2006.1.2", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006")
	return func(cell string) (string, bool) {
		if isISOTime(cell) {
			return cell, true
		}
		parts := dateAndClock.FindStringSubmatch(cell)
		if parts == nil {
			return cell, false
		}
		text, ok := reformat(parts[1], time.DateOnly, layouts...)
		if parts[2] != "" {
			clock, _ := reformat(strings.ToUpper(parts[2]), "15:04:05.999999", "15:04:05", "15:04", "3:04:05 PM", "3:04 PM")
			text += " " + clock
		}
		if !ok || !isISOTime(text) {
			return cell, false
		}
		return text, true
	}
}

func reformat(text, to string, from ...string) (string, bool) {
	for _, layout := range from {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Format(to), true
		}
	}
	return text, false
}
