package literal

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// infinities have the sign of each way in which Debezium sends PostgreSQL's infinite times and dates.
// Its older versions send both infinite dates as days long past.
var infinities = map[string]int{
	"infinity": 1, "9223372036825200000": 1, "9223372036854775807": 1, "2146033979": 1, "-2147472692": 1,
	"-infinity": -1, "-9223372036832400000": -1, "-9223372036854775808": -1, "-2147472691": -1,
}

// Infinity returns what stands for text in a column of dates or timestamps, if it is one of PostgreSQL's
// infinities: the last or the first value of the years 1 to 9999.
func Infinity(kind schema.Kind, text []byte) (word int64, ok bool) {
	const longestDays = len("-2147472692")
	sign := infinities[string(text)]
	if isDays := len(text) <= longestDays && sign != 0 && text[len(text)-1] != 'y'; sign == 0 || isDays && kind != schema.Date {
		return 0, false
	}
	unit := int64(1)
	if kind == schema.Date {
		unit = microsPerDay
	}
	if sign > 0 {
		return year10000/unit - 1, true
	}
	return yearOne / unit, true
}
