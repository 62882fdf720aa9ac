package literal

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// wallLayouts are the ways that common libraries print a date and a time of day, without weekday,
// commas and zone. None has a year of two digits, or a day and a month that could be swapped.
var wallLayouts = func() (layouts []string) {
	for _, layout := range []string{
		"2006-01-02T@", "2006-01-02 @", "2006/01/02 @",
		"2 Jan 2006 @", "2 January 2006 @", "2-Jan-2006 @", "2/Jan/2006:@",
		"Jan 2 2006 @", "January 2 2006 @", "Jan 2 @ 2006", "2 Jan @ 2006",
	} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			layouts = append(layouts, strings.Replace(layout, "@", clock, 1))
		}
	}
	return append(layouts, "20060102T150405", "20060102T1504")
}()

// abbreviations are those that stand for one offset, in hours. CST, PST, IST and BST are among the many that do not.
var abbreviations = map[string]float64{
	"UT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MET": 1, "MEST": 2, "EET": 2, "EEST": 3,
	"WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "HKT": 8, "SGT": 8, "JST": 9,
	"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "AKDT": -8, "AKST": -9, "HST": -10,
}

var (
	errAbbreviation = errors.New("its time zone is an abbreviation that is unknown or has several meanings; " +
		"send it with an offset, or set decode.time_zone to the zone that uses it")
	errZoneName = errors.New("its time zone is not in the IANA database; send it with an offset")
	errWeekday  = errors.New("its day of the week is not that of its date")

	// dotNetDate counts milliseconds in UTC, whatever offset follows.
	dotNetDate   = regexp.MustCompile(`^/Date\((-?\d{1,15})(?:[+-]\d{4})?\)/$`)
	abbreviation = regexp.MustCompile(`^[A-Z][A-Zh][A-Z]{0,3}$`)
	// afterOffset is what may follow an offset and adds nothing to it: the zone's name, and Go's monotonic reading.
	afterOffset = regexp.MustCompile(`^(\[[\w/+:-]+\]|[A-Z][A-Zh][A-Z]{1,3}|[+-]\d{2,4}|m=[+-]\d+\.\d+)$`)
)

// otherSpelling reads a date alone, or a time that is not in the extended form of ISO 8601. Its results are those of [timeParser.parse].
func (p *Parser) otherSpelling(text []byte) (micros int64, zoned bool, err error) {
	const maxLength = 256
	if days, err := parseDate(text); err == nil {
		return days * microsPerDay, false, nil
	}
	if len(text) > maxLength {
		return 0, false, errNotTime
	}
	if match := dotNetDate.FindSubmatch(text); match != nil {
		millis, _ := strconv.ParseInt(string(match[1]), 10, 64) // Fifteen digits always fit.
		micros = millis * 1000
		if micros < yearZero || micros >= year10000 {
			return 0, false, errNotTime
		}
		return micros, true, nil
	}
	words, zone := splitZone(string(text))
	wall, err := p.wallClock(words)
	if err != nil || len(zone) == 0 {
		return wall, false, err
	}
	micros, err = p.inNamedZone(wall, zone)
	return micros, true, err
}

// splitZone separates the words that give the date and the time of day from those that give the zone.
func splitZone(text string) (wall, zone []string) {
	// JavaScript and e-mail name the zone again, in brackets after its offset.
	text, comment, commented := strings.Cut(text, " (")
	if commented && !strings.HasSuffix(comment, ")") {
		return nil, nil
	}
	pastClock := false
	for word := range strings.FieldsSeq(strings.Replace(text, "[", " [", 1)) {
		word = strings.TrimSuffix(word, ",")
		clock := strings.IndexByte(word, ':')
		if clock < 0 && strings.IndexByte(word, 'T') == len("20060102") {
			clock = len("20060102")
		}
		switch {
		case pastClock && word != "AM" && word != "PM" && strings.Trim(word, "0123456789") != "":
			zone = append(zone, word)
		case pastClock || clock < 0:
			wall = append(wall, word)
		default:
			pastClock = true
			if i := strings.IndexAny(word[clock:], "+-Z"); i >= 0 {
				word, zone = word[:clock+i], append(zone, word[clock+i:])
			}
			wall = append(wall, word)
		}
	}
	if commented && len(zone) == 0 {
		return nil, nil
	}
	return wall, zone
}

// wallClock reads a date and a time of day as if they were in UTC.
func (p *Parser) wallClock(words []string) (int64, error) {
	var weekday string
	for day := range time.Weekday(7) {
		if name := day.String(); len(words) > 0 && (words[0] == name || words[0] == name[:3]) {
			weekday, words = name, words[1:]
			break
		}
	}
	text := strings.Join(words, " ")
	t, err := time.Parse(p.layout, text)
	for i := 0; i < len(wallLayouts) && (err != nil || p.layout == ""); i++ {
		p.layout = wallLayouts[i]
		t, err = time.Parse(p.layout, text)
	}
	switch {
	case err != nil:
		return 0, errNotTime
	case weekday != "" && weekday != t.Weekday().String():
		return 0, errWeekday
	default:
		return t.UnixMicro(), nil
	}
}

// inNamedZone returns the instant at which the clocks of the zone that the words give show wall.
func (p *Parser) inNamedZone(wall int64, words []string) (int64, error) {
	if seconds, ok := parseZone([]byte(words[0])); ok {
		for _, word := range words[1:] {
			if !afterOffset.MatchString(word) || word[0] != '[' && !strings.ContainsAny(words[0], "+-") {
				return 0, errNotTime
			}
		}
		return wall - int64(seconds)*microsPerSecond, nil
	}
	switch name := strings.Trim(words[0], "[]"); {
	case len(words) > 1:
		return 0, errNotTime
	case strings.Contains(name, "/") || name == "UTC":
		zone, err := p.loadZone(name)
		if err != nil {
			return 0, errZoneName
		}
		return inZone(wall, zone)
	case abbreviation.MatchString(name):
		return p.inAbbreviatedZone(wall, name)
	default:
		return 0, errNotTime
	}
}

// inAbbreviatedZone prefers the meaning that name has in the parser's own zone, on either side of a change of its clocks.
func (p *Parser) inAbbreviatedZone(wall int64, name string) (int64, error) {
	for _, near := range [...]int64{wall - microsPerDay, wall + microsPerDay} {
		if own, seconds := time.UnixMicro(near).In(cmp.Or(p.TimeZone, time.UTC)).Zone(); own == name {
			return wall - int64(seconds)*microsPerSecond, nil
		}
	}
	hours, ok := abbreviations[name]
	if !ok {
		return 0, errAbbreviation
	}
	return wall - int64(hours*3600)*microsPerSecond, nil
}

func (p *Parser) loadZone(name string) (*time.Location, error) {
	// A file system finds one zone under endless spellings of its path.
	const maxZones = 1024
	if zone := p.zones[name]; zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	if p.zones == nil || len(p.zones) >= maxZones {
		p.zones = map[string]*time.Location{}
	}
	p.zones[name] = zone
	return zone, nil
}
