package json

import (
	"encoding/base64"
	"errors"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
)

var errNotBase64Decimal = errors.New("it is not the base64 of a decimal's bytes")

// encoded reads a value that types says how to decode: a decimal in base64, or a time of day as a count.
func (d *decoder) encoded(f *field, rep uint8) (err error) {
	// A decimal column holds 16 bytes, but trailing zeros may take more.
	const maxBytes = 64
	opening, scale, ok := d.peek(), f.Type.Scale, true
	var text []byte
	switch {
	case opening == '{' && f.rule.Base64:
		d.binary, scale, ok = d.variableDecimal(d.binary[:0])
	case opening == '{' || opening == '[':
		return decode.Misfit(f.Node, nil, errors.New("it is "+d.kind()))
	default:
		text, err = d.scalar()
		if err != nil {
			return err
		}
		if count, err := strconv.ParseInt(string(text), 10, 64); !f.rule.Base64 && opening != '"' && err == nil {
			d.spelling = literal.AppendClock(d.spelling[:0], count, f.rule.ClockPlaces)
			return d.text(f, d.spelling, rep)
		} else if !f.rule.Base64 || opening != '"' {
			return d.text(f, text, rep)
		}
		d.binary, err = base64.StdEncoding.AppendDecode(d.binary[:0], text)
	}
	if !ok || err != nil || len(d.binary) == 0 || len(d.binary) > maxBytes {
		return d.misfit(f, text, errNotBase64Decimal, rep)
	}
	d.spelling = strconv.AppendInt(append(appendUnscaled(d.spelling[:0], d.binary), 'e'), -int64(scale), 10)
	return d.text(f, d.spelling, rep)
}

// appendUnscaled spells big-endian two's complement.
func appendUnscaled(text, unscaled []byte) []byte {
	if len(unscaled) > 8 {
		return column.WideInt(unscaled).Append(text, 10)
	}
	n := int64(int8(unscaled[0]))
	for _, b := range unscaled[1:] {
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(text, n, 10)
}
