package inputfile

import (
	"fmt"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// survey finds the notation of one CSV column. It takes all the cells to do
// so: "1,5" among words is text, and 13/02/2024 settles what 01/02/2024 means.
type survey struct {
	// The first cell that each notation cannot read.
	notPoint, notComma, notDayFirst, notMonthFirst cellAt
	// The first cell with a comma, and the first that is two different dates.
	comma, twoDates cellAt
	// values counts the cells that are plain numbers or times, and words the others.
	values, words int
	firstWord     cellAt
}

// cellAt is a cell and its line. The zero value is no cell.
type cellAt struct {
	text string
	line int
}

func (c cellAt) found() bool { return c.line > 0 }

// try reads cell in notation n, unless c already has one that n failed on.
func (c *cellAt) try(n notation, cell cellAt) (string, bool) {
	if c.found() {
		return "", false
	}
	text, ok := n(cell.text)
	if !ok {
		*c = cell.clipped()
	}
	return text, ok
}

// clipped copies enough for a message, so that the cell's row can be freed.
func (c cellAt) clipped() cellAt { return cellAt{strings.Clone(c.text[:min(len(c.text), 48)]), c.line} }

func (s *survey) add(cell cellAt) {
	if isValue(cell.text) {
		s.values++
	} else if s.words++; s.words == 1 {
		s.firstWord = cell.clipped()
	}
	s.notPoint.try(decimalPoint, cell)
	if _, ok := s.notComma.try(decimalComma, cell); ok && !s.comma.found() && strings.Contains(cell.text, ",") {
		s.comma = cell.clipped()
	}
	one, isOne := s.notDayFirst.try(dayFirst, cell)
	other, isOther := s.notMonthFirst.try(monthFirst, cell)
	if isOne && isOther && one != other && !s.twoDates.found() {
		s.twoDates = cell.clipped()
	}
}

func doubt(name string, cell cellAt, advice string) error {
	return atLine(cell.line, fault.Usagef("%q in column %q %s", cell.text, name, advice))
}

// notation returns that of the column, or nil if its cells stand as they are written.
func (s *survey) notation(name string, target schema.Kind, o Options) (notation, error) {
	switch point, comma := !s.notPoint.found(), !s.notComma.found(); {
	case comma && o.DecimalSeparator == ",":
		return decimalComma, nil
	case o.DecimalSeparator == "," && (point || target >= schema.Byte && target <= schema.Decimal):
		return nil, doubt(name, s.notComma, `is not a number as --decimal-separator "," has them`)
	case comma && o.DecimalSeparator == "" && s.comma.found():
		return nil, doubt(name, s.comma, `may have a decimal comma; pass --decimal-separator "," if so, and "." if not`)
	case point:
		return decimalPoint, nil
	default:
		return s.dateNotation(name, target, o)
	}
}

func (s *survey) dateNotation(name string, target schema.Kind, o Options) (notation, error) {
	switch day, month := !s.notDayFirst.found(), !s.notMonthFirst.found(); {
	case day && month && o.DateOrder == "" && s.twoDates.found():
		return nil, doubt(name, s.twoDates, "could have the day or the month first; pass --date-order dmy or mdy")
	case day && o.DateOrder != "mdy":
		return dayFirst, nil
	case month && o.DateOrder != "dmy":
		return monthFirst, nil
	case day:
		return nil, doubt(name, s.notMonthFirst, "has the day first, and --date-order is mdy")
	case month:
		return nil, doubt(name, s.notDayFirst, "has the month first, and --date-order is dmy")
	case target >= schema.Date && target <= schema.TimestampNTZ:
		last := s.notDayFirst
		if s.notMonthFirst.line > last.line {
			last = s.notMonthFirst
		}
		return nil, atLine(last.line, fmt.Errorf("%q in column %q is not a %s, or has its day and month in another order than those above it", last.text, name, target))
	default:
		return nil, nil
	}
}
