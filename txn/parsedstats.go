package txn

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// parsedStatsColumn returns the struct in which a checkpoint may hold statistics instead of in JSON, or nil.
func parsedStatsColumn(file *parquet.File) *parquet.Column {
	if add := file.Root().Column("add"); add != nil {
		return add.Column("stats_parsed")
	}
	return nil
}

// columnAsJSON returns a column's value in each of the given rows of a group, which ascend. It gives "" for null.
func columnAsJSON(group parquet.RowGroup, c *parquet.Column, rows []int) ([]string, error) {
	if c.Leaf() {
		return leafAsJSON(group, c, rows)
	}
	objects := make([]string, len(rows))
	for _, child := range c.Columns() {
		if child.Repeated() {
			continue
		}
		values, err := columnAsJSON(group, child, rows)
		if err != nil {
			return nil, err
		}
		key := jsonString(child.Name())
		for i, value := range values {
			if value != "" {
				objects[i] += "," + key + ":" + value
			}
		}
	}
	for i, members := range objects {
		if members != "" {
			objects[i] = "{" + members[1:] + "}"
		}
	}
	return objects, nil
}

func leafAsJSON(group parquet.RowGroup, c *parquet.Column, rows []int) ([]string, error) {
	pages := group.ColumnChunks()[c.Index()].Pages()
	defer pages.Close()
	texts := make([]string, 0, len(rows))
	for row := 0; len(texts) < len(rows); {
		page, err := pages.ReadPage()
		if err != nil {
			return nil, err
		}
		values := make([]parquet.Value, page.NumValues())
		n, err := page.Values().ReadValues(values)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, value := range values[:n] {
			if len(texts) < len(rows) && rows[len(texts)] == row {
				texts = append(texts, valueAsJSON(value, c.Type()))
			}
			row++
		}
		parquet.Release(page)
	}
	return texts, nil
}

// valueAsJSON writes a statistic as Delta does, or returns "" for null and for binary data, which has no bounds.
func valueAsJSON(v parquet.Value, t parquet.Type) string {
	if v.IsNull() {
		return ""
	}
	if logical := t.LogicalType(); logical != nil {
		switch logical := logical.Value.(type) {
		case *format.StringType:
			return jsonString(v.String())
		case *format.DateType:
			return jsonString(time.Date(1970, 1, 1+int(v.Int32()), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
		case *format.TimestampType:
			unit := logical.Unit.Value.Duration()
			perSecond := int64(time.Second / unit)
			return timeAsJSON(time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit)), logical.IsAdjustedToUTC)
		case *format.DecimalType:
			divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(logical.Scale)), nil)
			return new(big.Rat).SetFrac(unscaled(v), divisor).FloatString(int(logical.Scale))
		}
	}
	switch v.Kind() {
	case parquet.Boolean, parquet.Int32, parquet.Int64:
		return v.String()
	case parquet.Float:
		return floatAsJSON(float64(v.Float()))
	case parquet.Double:
		return floatAsJSON(v.Double())
	case parquet.Int96: // It holds the nanoseconds of the day, and then a Julian day number.
		const julianEpoch = 2_440_588
		n := v.Int96()
		return timeAsJSON(time.Date(1970, 1, 1+int(n[2])-julianEpoch, 0, 0, 0, 0, time.UTC).Add(time.Duration(n.Int64())), true)
	default:
		return ""
	}
}

func unscaled(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}
	digits := v.ByteArray() // They are big-endian two's complement.
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n
}

func timeAsJSON(t time.Time, zoned bool) string {
	text := t.UTC().Format(time.RFC3339Nano)
	if !zoned {
		text = strings.TrimSuffix(text, "Z")
	}
	return jsonString(text)
}

func floatAsJSON(f float64) string {
	text := strconv.FormatFloat(f, 'e', -1, 64)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return jsonString(strings.NewReplacer("+", "", "Inf", "Infinity").Replace(text))
	}
	return text
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // A string always can be.
	return string(quoted)
}
