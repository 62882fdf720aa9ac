package inputfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// profile is what all the cells of a CSV column have in common. A notation
// applies to the whole column or not at all: "1,5" among words is text.
type profile struct {
	name string
	// notNumber and notDate are the first cells that the notations which the flags chose cannot read.
	notNumber, notDate cell
	// neverNumber and neverDate are set by a cell that no choice of flags would read.
	neverNumber, neverDate bool
	withComma              cell
	// values counts the cells that are plain numbers or times, and words the others.
	values, words int
	firstWord     cell
	// amounts counts the words that are a number with a currency or a percent sign.
	amounts int
}

// profile reads the whole file, and returns a profile of each column.
func (f *csvFile) profile() (profiles []profile, err error) {
	err = f.rows(func(names, cells []string, line int, _ int64) error {
		for _, name := range names[len(profiles):] {
			profiles = append(profiles, profile{name: name})
		}
		for i, text := range cells {
			if text := strings.TrimSpace(text); text != "" {
				profiles[i].add(cell{text, line}, f.options)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return profiles, nil
}

// keepFirst makes first a copy of the start of c, unless it holds a cell already.
func keepFirst(first *cell, c cell) {
	if first.line == 0 {
		*first = cell{strings.Clone(c.text[:min(len(c.text), 48)]), c.line}
	}
}

var amount = regexp.MustCompile(`^[-+]?(\p{Sc} ?-?\d[\d.,]*|\d[\d.,]* ?[\p{Sc}%])$`)

func (p *profile) add(c cell, o Options) {
	if isValue(c.text) {
		p.values++
	} else {
		p.words++
		keepFirst(&p.firstWord, c)
		if p.amounts+1 == p.words && amount.MatchString(c.text) {
			p.amounts++
		}
	}
	if strings.Contains(c.text, ",") {
		keepFirst(&p.withComma, c)
	}
	if !p.neverNumber && !numberNotations[o.DecimalSeparator].reads(c.text) {
		keepFirst(&p.notNumber, c)
		p.neverNumber = !numberNotations["."].reads(c.text) && !numberNotations[","].reads(c.text)
	}
	if !p.neverDate && !dateNotations[o.DateOrder].reads(c.text) {
		keepFirst(&p.notDate, c)
		p.neverDate = !dateNotations["dmy"].reads(c.text) && !dateNotations["mdy"].reads(c.text)
	}
}

// notation returns that of the column, or nil if its cells stand as they are written.
func (p *profile) notation(target schema.Type, o Options) (notation, error) {
	refuse := func(c cell, reason string) (notation, error) {
		return nil, atLine(c.line, fault.Usagef("%q in column %q %s", c.text, p.name, reason))
	}
	switch {
	case target.Kind == schema.String, target.Kind == schema.Binary, target.IsNested():
		return nil, nil
	case p.notNumber.line == 0:
		return numberNotations[o.DecimalSeparator], nil
	case p.notDate.line == 0:
		return dateNotations[o.DateOrder], nil
	case o.DecimalSeparator == "," && (!p.neverNumber || target.Kind >= schema.Byte && target.Kind <= schema.Decimal):
		return refuse(p.notNumber, `is not a number as --decimal-separator "," has them`)
	case o.DecimalSeparator == "" && !p.neverNumber && p.withComma.line > 0:
		return refuse(p.withComma, `may have a decimal comma; pass --decimal-separator "," if so, and "." if not`)
	case o.DateOrder == "" && !p.neverDate:
		return refuse(p.notDate, "is a date whose order must be given; pass --date-order dmy or mdy")
	case !p.neverDate || o.DateOrder != "" && scalar.IsTime(target):
		return refuse(p.notDate, "is not a date as --date-order "+o.DateOrder+" has them")
	default:
		return nil, nil
	}
}

// note says why the column is not in s, or why it is a new string column though it mostly has numbers or times. It may be empty.
func (p *profile) note(base, s *schema.Schema) string {
	switch n := s.Root.Receiver(p.name); {
	case n == nil && p.name != "" && p.values+p.words == 0:
		return fmt.Sprintf(noValues, p.name)
	case n != nil && n.Type.Kind == schema.String && receiver(base, p.name) == nil && p.words > 0 && p.values > p.words:
		return fmt.Sprintf("column %q is a string because of cells such as %q on line %d, though most are numbers or times", p.name, p.firstWord.text, p.firstWord.line)
	case n != nil && n.Type.Kind == schema.String && receiver(base, p.name) == nil && p.words > 0 && p.amounts == p.words:
		return fmt.Sprintf("column %q is a string because its numbers have a unit, such as %q on line %d", p.name, p.firstWord.text, p.firstWord.line)
	default:
		return ""
	}
}
