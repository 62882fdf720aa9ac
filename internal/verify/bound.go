package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/big"
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// side is how a value that lies beyond a bound compares with it.
type side int

const (
	minimum side = -1
	maximum side = +1
)

func (s side) String() string {
	if s == minimum {
		return "minimum"
	}
	return "maximum"
}

// order compares a row's value with a bound, giving -1, 0 or +1.
type order func(c *column.Column, row int) int

// parseBound returns a nil order for a type whose bounds readers do not use.
func parseBound(t schema.Type, side side, stated json.RawMessage) (_ order, ok bool) {
	text := string(stated)
	quoted := json.Unmarshal(stated, &text) == nil
	switch t.Kind {
	case schema.Boolean, schema.Binary, schema.Array, schema.Map:
		return nil, true
	case schema.String:
		// Spark shortens a long string to one that still bounds it. A bare prefix as maximum hides rows from delta-rs.
		limit := []byte(text)
		return func(c *column.Column, row int) int { return bytes.Compare(c.Bytes(row), limit) }, quoted
	case schema.Float:
		return floatOrder(text, 32)
	case schema.Double:
		return floatOrder(text, 64)
	case schema.Date:
		const secondsPerDay = 86_400
		day, err := time.Parse(time.DateOnly, text)
		return wordOrder(day.Unix() / secondsPerDay), err == nil
	case schema.Timestamp, schema.TimestampNTZ:
		return timeOrder(text, side)
	default:
		return exactOrder(text, t, side)
	}
}

func wordOrder(limit int64) order {
	return func(c *column.Column, row int) int { return cmp.Compare(c.Words[row], limit) }
}

func floatOrder(text string, bits int) (order, bool) {
	limit, err := strconv.ParseFloat(text, bits)
	// Spark sorts NaN above every number, and Go below.
	return func(c *column.Column, row int) int { return cmp.Compare(-limit, -c.Float(row)) }, err == nil
}

func timeOrder(text string, side side) (order, bool) {
	limit, err := time.Parse(time.RFC3339, text)
	if err != nil {
		limit, err = time.Parse("2006-01-02T15:04:05", text)
	}
	if side == maximum { // Delta floors it to milliseconds.
		limit = limit.Truncate(time.Millisecond).Add(time.Millisecond - time.Microsecond)
	}
	return wordOrder(limit.UnixMicro()), err == nil
}

// exactOrder is for integers and decimals, which must not pass through a float.
func exactOrder(text string, t schema.Type, side side) (order, bool) {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
	_, rest := limit.DivMod(limit.Mul(limit, exact.Num()), exact.Denom(), new(big.Int))
	if side == minimum && rest.Sign() != 0 {
		limit.Add(limit, big.NewInt(1))
	}
	if !t.IsWide() && limit.IsInt64() {
		return wordOrder(limit.Int64()), true
	}
	return func(c *column.Column, row int) int { return c.Unscaled(row).Cmp(limit) }, true
}
