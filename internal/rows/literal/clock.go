package literal

import "strconv"

// AppendClock appends as 23:59:00.000 a count since midnight of units that have so many decimal places.
// A database's time may also be a negative length, or one of more than a day.
func AppendClock(text []byte, count int64, places int) []byte {
	magnitude, perSecond := uint64(count), uint64(1)
	if count < 0 {
		text, magnitude = append(text, '-'), -magnitude
	}
	for range places {
		perSecond *= 10
	}
	seconds := magnitude / perSecond
	if seconds < 10*3600 {
		text = append(text, '0')
	}
	text = strconv.AppendUint(text, seconds/3600, 10)
	for _, part := range [...]uint64{seconds / 60 % 60, seconds % 60} {
		text = append(text, ':', '0'+byte(part/10), '0'+byte(part%10))
	}
	point := len(text)
	text = strconv.AppendUint(text, perSecond+magnitude%perSecond, 10)
	text[point] = '.' // The leading 1 kept the zeros after it.
	return text
}
