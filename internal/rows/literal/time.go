package literal

import (
	"bytes"
	"errors"
	"time"
)

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 86_400
	microsPerDay    = secondsPerDay * microsPerSecond
	dateLength      = len("2006-01-02")
)

var (
	errNotDate      = errors.New("it is not a date such as 2026-01-31")
	errNotTime      = errors.New("it is not a time such as 2026-01-31T23:59:00Z")
	errSkippedTime  = errors.New("the clocks of its time zone skip that time; send it with an offset")
	errRepeatedTime = errors.New("the clocks of its time zone show that time twice; send it with an offset")
)

// twoDigits returns the number at text[i:i+2], or a negative one.
func twoDigits(text []byte, i int) int {
	if i+2 > len(text) || text[i]-'0' > 9 || text[i+1]-'0' > 9 {
		return -1 << 16
	}
	return int(text[i]-'0')*10 + int(text[i+1]-'0')
}

// parseDate reads YYYY-MM-DD as days since 1970.
func parseDate(text []byte) (int64, error) {
	if len(text) != dateLength || text[4] != '-' || text[7] != '-' {
		return 0, errNotDate
	}
	year, month, day := twoDigits(text, 0)*100+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	if year < 0 || month < 1 || month > 12 {
		return 0, errNotDate
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if midnight.Day() != day {
		return 0, errNotDate
	}
	return midnight.Unix() / secondsPerDay, nil
}

// timeParser reads ISO 8601 times. It remembers the last date, which a stream repeats.
type timeParser struct {
	date [dateLength]byte
	days int64
}

// turnTo makes date the last one, if it is one.
func (p *timeParser) turnTo(date [dateLength]byte) bool {
	if date == p.date && date[0] != 0 {
		return true
	}
	days, err := parseDate(date[:])
	if err == nil {
		p.date, p.days = date, days
	}
	return err == nil
}

// parse returns microseconds since 1970, and whether text named its zone.
// A time without one is read as UTC. Digits finer than a microsecond are dropped.
func (p *timeParser) parse(text []byte) (micros int64, zoned bool, err error) {
	if len(text) < len("2006-01-02T15:04") || text[dateLength]|0x20 != 't' && text[dateLength] != ' ' || text[13] != ':' {
		return 0, false, errNotTime
	}
	if !p.turnTo([dateLength]byte(text)) {
		return 0, false, errNotTime
	}
	hour, minute, second, rest := twoDigits(text, 11), twoDigits(text, 14), 0, text[16:]
	if len(rest) >= 3 && rest[0] == ':' {
		second, rest = twoDigits(rest, 1), rest[3:]
		if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && rest[1]-'0' <= 9 {
			end := SkipDigits(rest, 1)
			for i := 1; i <= 6; i++ {
				micros *= 10
				if i < end {
					micros += int64(rest[i] - '0')
				}
			}
			rest = rest[end:]
		}
	}
	offset, ok := parseZone(rest)
	if !ok || uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 {
		return 0, false, errNotTime
	}
	seconds := p.days*secondsPerDay + int64(hour*3600+minute*60+second-offset)
	return seconds*microsPerSecond + micros, len(rest) > 0, nil
}

// LeadingUTC reads the start of text, if that is a time such as 2026-01-31T23:59:00Z with up to six places. Otherwise length is 0.
func (p *Parser) LeadingUTC(text []byte) (micros int64, length int) {
	const shortest = len("2006-01-02T15:04:05Z")
	if len(text) < shortest || text[dateLength] != 'T' || text[13] != ':' || text[16] != ':' || !p.times.turnTo([dateLength]byte(text)) {
		return 0, 0
	}
	hour, minute, second, end := twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17), shortest-1
	if text[end] == '.' {
		unit := int64(microsPerSecond)
		for end++; end < len(text) && text[end]-'0' <= 9 && unit > 1; end++ {
			unit /= 10
			micros += unit * int64(text[end]-'0')
		}
	}
	if end == shortest || end == len(text) || text[end] != 'Z' || uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 {
		return 0, 0
	}
	return (p.times.days*secondsPerDay+int64(hour*3600+minute*60+second))*microsPerSecond + micros, end + 1
}

// parseZone reads Z, UTC, GMT, or an offset that may follow the last two, as seconds east of UTC.
func parseZone(text []byte) (seconds int, ok bool) {
	if len(text) > 1 && text[0] == ' ' {
		text = text[1:]
	}
	if len(text) == 1 && text[0]|0x20 == 'z' {
		return 0, true
	}
	if len(text) >= 3 && text[0] > '9' && (bytes.EqualFold(text[:3], []byte("UTC")) || bytes.EqualFold(text[:3], []byte("GMT"))) {
		text = text[3:]
	}
	if len(text) == 0 {
		return 0, true
	}
	hours, minutes := twoDigits(text, 1), -1
	switch {
	case len(text) == len("+07"):
		minutes = 0
	case len(text) == len("+0700"), len(text) == len("+07:00") && text[3] == ':':
		minutes = twoDigits(text, len(text)-2)
	case len(text) == len("+07:00:00") && text[3] == ':' && text[6] == ':':
		minutes, seconds = twoDigits(text, 4), twoDigits(text, 7)
	}
	ok = (text[0] == '+' || text[0] == '-') && uint(hours) <= 23 && uint(minutes) <= 59 && uint(seconds) <= 59
	seconds += hours*3600 + minutes*60
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, ok
}

// inZone returns the one instant at which the clocks of zone show wall.
func inZone(wall int64, zone *time.Location) (int64, error) {
	offsetAt := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(zone).Zone()
		return int64(seconds) * microsPerSecond
	}
	before, after := offsetAt(wall-microsPerDay), offsetAt(wall+microsPerDay)
	switch early, late := offsetAt(wall-before) == before, offsetAt(wall-after) == after; {
	case early && late && before != after:
		return 0, errRepeatedTime
	case early:
		return wall - before, nil
	case late:
		return wall - after, nil
	default:
		return 0, errSkippedTime
	}
}

// Time reads a date or a time in ISO 8601. One without a zone is in UTC.
func Time(text string) (time.Time, error) {
	if days, err := parseDate([]byte(text)); err == nil {
		return time.Unix(days*secondsPerDay, 0).UTC(), nil
	}
	micros, _, err := new(timeParser).parse([]byte(text))
	return time.UnixMicro(micros).UTC(), err
}
