package datafile

import (
	"errors"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

const sparkVersionKey = "org.apache.spark.version"

// prolepticGregorian tells Spark that a file's dates are in Parquet's own calendar.
// Spark 3 fails a query on an early date in a file that names no version of Spark.
var prolepticGregorian = []format.KeyValue{{Key: sparkVersionKey, Value: "3.1.0"}}

const (
	// julianEpoch is the Julian day number of 1970-01-01.
	julianEpoch = 2_440_588
	// firstGregorianDay is 1582-10-15, and year1900 is that year's first day, in days from 1970.
	firstGregorianDay, year1900 = -141_427, -25_567
)

var errLegacyTimestamp = errors.New("it has a timestamp before 1900 in Spark's legacy calendar, whose meaning depends on the writer's time zone; " +
	"rewrite the file in Spark with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED")

// calendar says which values of a file Spark wrote in its legacy calendar, which is Julian until 1582.
type calendar struct {
	legacy, legacyInt96 bool
	// utc is set if the writer says that its time zone was UTC.
	utc bool
}

// calendarOf decides as Spark does, which compares its versions as text.
func calendarOf(file *parquet.File) calendar {
	version, bySpark := file.Lookup(sparkVersionKey)
	_, legacy := file.Lookup("org.apache.spark.legacyDateTime")
	_, legacyInt96 := file.Lookup("org.apache.spark.legacyINT96")
	zone, _ := file.Lookup("org.apache.spark.timeZone")
	return calendar{
		legacy:      bySpark && (legacy || version < "3.0.0"),
		legacyInt96: bySpark && (legacyInt96 || version < "3.1.0"),
		utc:         slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Z"}, zone),
	}
}

func (c calendar) dateSteps() []step      { return stepIf(c.legacy, rebaseDates) }
func (c calendar) timestampSteps() []step { return stepIf(c.legacy, c.rebaseTimestamps) }
func (c calendar) int96Steps() []step     { return stepIf(c.legacyInt96, c.rebaseTimestamps) }

func stepIf(needed bool, s step) []step {
	if !needed {
		return nil
	}
	return []step{s}
}

func rebaseDates(v *values) error {
	for i, day := range v.words {
		v.words[i] = rebaseDay(day)
	}
	return nil
}

func (c calendar) rebaseTimestamps(v *values) error {
	for i, micros := range v.words {
		if micros >= year1900*scalar.MicrosPerDay {
			continue
		}
		if !c.utc {
			return errLegacyTimestamp
		}
		day := (micros+1)/scalar.MicrosPerDay - 1 // Division rounds a negative number up.
		v.words[i] += (rebaseDay(day) - day) * scalar.MicrosPerDay
	}
	return nil
}

// rebaseDay returns the Gregorian day with the same year, month and day of the month as day has in the legacy calendar.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	// The Julian calendar repeats every four years, as the Gregorian one does in the years after 2000.
	const julianYearZero, fourYears = -719_530, 1461
	cycles, rest := (day-julianYearZero)/fourYears, (day-julianYearZero)%fourYears
	year, month, dayOfMonth := time.Date(2000, 1, 1+int(rest), 0, 0, 0, 0, time.UTC).Date()
	return time.Date(year-2000+4*int(cycles), month, dayOfMonth, 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
}
