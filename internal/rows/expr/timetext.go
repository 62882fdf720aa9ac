package expr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// looseTime is what Spark's casts take: any number of leading fields, of which most may have one digit.
var looseTime = regexp.MustCompile(`^(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](?:(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?)?(.*))?)?)?$`)

// parseTime returns microseconds. A date ignores what follows it, and a timestamp_ntz its zone.
func parseTime(text string, kind schema.Kind) (micros int64, ok bool) {
	if kind == schema.Date && len(text) > len(time.DateOnly) && strings.IndexAny(text, " T") == len(time.DateOnly) {
		text = text[:len(time.DateOnly)]
	}
	if t, err := literal.Time(text); err == nil && kind != schema.TimestampNTZ {
		return t.UnixMicro(), true
	}
	m := looseTime.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	text = fmt.Sprintf("%s-%02s-%02s", m[1], cmp.Or(m[2], "1"), cmp.Or(m[3], "1"))
	if kind != schema.Date {
		text += fmt.Sprintf("T%02s:%02s:%02s.%s0", m[4], m[5], m[6], m[7])
		if _, err := literal.Time(text + m[8]); err != nil {
			return 0, false
		}
	}
	if kind == schema.Timestamp {
		text += m[8]
	}
	t, err := literal.Time(text)
	return t.UnixMicro(), err == nil
}

// timePiece is a field of a datetime pattern, or else text that stands for itself.
type timePiece struct {
	// layout is Go's for the field, and matches is a regular expression for it.
	layout, matches string
	// fractionDigits is set for a fraction of a second.
	fractionDigits int
	text           string
}

const (
	oneOrTwoDigits = `\d\d?`
	twoDigits      = `\d\d`
	letters        = `[A-Za-z]+`
	threeLetters   = `[A-Za-z]{3}`
)

var timeFields = map[string][2]string{
	"yyyy": {"2006", `\d{4}`}, "yy": {"06", twoDigits},
	"M": {"1", oneOrTwoDigits}, "MM": {"01", twoDigits}, "MMM": {"Jan", threeLetters}, "MMMM": {"January", letters},
	"d": {"2", oneOrTwoDigits}, "dd": {"02", twoDigits}, "DDD": {"002", `\d{3}`},
	"E": {"Mon", threeLetters}, "EE": {"Mon", threeLetters}, "EEE": {"Mon", threeLetters}, "EEEE": {"Monday", letters},
	"H": {"15", oneOrTwoDigits}, "HH": {"15", twoDigits}, "h": {"3", oneOrTwoDigits}, "hh": {"03", twoDigits}, "a": {"PM", `[AP]M`},
	"m": {"4", oneOrTwoDigits}, "mm": {"04", twoDigits}, "s": {"5", oneOrTwoDigits}, "ss": {"05", twoDigits},
	"X": {"Z07", `Z|[+-]\d\d`}, "XX": {"Z0700", `Z|[+-]\d{4}`}, "XXX": {"Z07:00", `Z|[+-]\d\d:\d\d`}, "Z": {"-0700", `[+-]\d{4}`},
}

type timePattern []timePiece

func (t term) timePattern() (pieces timePattern) {
	const maxPieces = 100
	for rest := t.text(); rest != ""; {
		run := rest[:len(rest)-len(strings.TrimLeft(rest, rest[:1]))]
		field, known := timeFields[run]
		piece := timePiece{layout: field[0], matches: field[1]}
		switch c := rest[0]; {
		case len(pieces) == maxPieces:
			t.refuse("the pattern has more than %d parts", maxPieces)
		case known:
		case c == 'S' && len(run) <= 9:
			piece = timePiece{fractionDigits: len(run), matches: fmt.Sprintf(`\d{1,%d}`, len(run))}
		case c == '\'':
			text, _, closed := strings.Cut(rest[1:], "'")
			if !closed {
				t.refuse("a quote in the pattern is never closed")
			}
			run, piece.text = rest[:len(text)+2], cmp.Or(text, "'")
		case c|0x20-'a' < 26 || c == '[' || c == ']':
			t.refuse("the pattern cannot have %q; a full one is \"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\"", run)
		default:
			run = string([]rune(rest)[:1])
			piece.text = run
		}
		pieces, rest = append(pieces, piece), rest[len(run):]
	}
	return pieces
}

func dateFormat(f call) term {
	pattern := f.arguments[1].timePattern()
	return f.apply(stringType, func(c *cursor) error {
		t, text := c.time(0), c.buffer[:0]
		for _, piece := range pattern {
			switch {
			case piece.fractionDigits > 0:
				text = append(text, strconv.Itoa(1e9 + t.Nanosecond())[1:1+piece.fractionDigits]...)
			case piece.layout == "15" && piece.matches == oneOrTwoDigits: // Go has no layout for it.
				text = strconv.AppendInt(text, int64(t.Hour()), 10)
			default:
				text = t.AppendFormat(append(text, piece.text...), piece.layout)
			}
		}
		return c.putBuffer(text)
	}, f.arguments[0].coerce(timestampType))
}

var errPattern = errors.New("the string is not a time in this pattern; try_to_timestamp gives null instead")

// parser cuts a string into its fields, and hands Go only those, for its layouts have no way to quote text.
func (p timePattern) parser() kernel {
	var source, layout strings.Builder
	var fields []timePiece
	layout.WriteString("2006") // The year is 1970 unless a later field says otherwise.
	for _, piece := range p {
		if source.WriteString(regexp.QuoteMeta(piece.text)); piece.matches != "" {
			source.WriteString("(" + piece.matches + ")")
			layout.WriteString(strings.Replace("|"+piece.layout, "|06", "|2006", 1))
			fields = append(fields, piece)
		}
	}
	re := regexp.MustCompile("^" + source.String() + "$")
	return func(c *cursor) error {
		match := re.FindSubmatch(c.bytes(0))
		if match == nil {
			return errPattern
		}
		text, micros := c.buffer[:0], 0
		text = append(text, "1970"...)
		for i, field := range fields {
			text = append(text, '|')
			switch {
			case field.fractionDigits > 0:
				micros, _ = strconv.Atoi((string(match[i+1]) + "00000")[:6]) // They are digits.
			case field.layout == "06": // Spark's two-digit years are all from 2000 on.
				text = append(append(text, "20"...), match[i+1]...)
			default:
				text = append(text, match[i+1]...)
			}
		}
		c.buffer = text
		t, err := time.Parse(layout.String(), string(text))
		if err != nil {
			return errPattern
		}
		return c.putTime(t.UnixMicro() + int64(micros))
	}
}
