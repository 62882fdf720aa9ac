package scalar

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Text prints entry i, which is not null, at full precision and as a JSON record may spell it.
func Text(c *column.Column, i int) string {
	switch t := &c.Leaf.Type; t.Kind {
	case schema.Boolean:
		return strconv.FormatBool(c.Words[i] == 1)
	case schema.Float:
		return FloatText(c.Float(i), 32)
	case schema.Double:
		return FloatText(c.Float(i), 64)
	case schema.Decimal:
		return column.DecimalText(c.Unscaled(i), t.Scale)
	case schema.Date:
		return time.Unix(c.Words[i]*(MicrosPerDay/1e6), 0).UTC().Format(time.DateOnly)
	case schema.Timestamp:
		return time.UnixMicro(c.Words[i]).UTC().Format(time.RFC3339Nano)
	case schema.TimestampNTZ:
		return time.UnixMicro(c.Words[i]).UTC().Format("2006-01-02T15:04:05.999999")
	case schema.String:
		return string(c.Bytes(i))
	case schema.Binary:
		return base64.StdEncoding.EncodeToString(c.Bytes(i))
	default:
		return strconv.FormatInt(c.Words[i], 10)
	}
}

// FloatText prints the fewest digits that read back as f, with an exponent only where JavaScript has one.
func FloatText(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.FormatFloat(f, 'e', -1, bits)
	default:
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
}
