package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// kernel is the inside of one operation's loop over its arguments. It puts one primitive, or returns why not.
type kernel func(c *cursor) error

var (
	// errNull is how a kernel gives null.
	errNull         = errors.New("null")
	errOverflow     = errors.New("the result is too large for its type")
	errDivideByZero = errors.New("it divides by zero; try_divide gives null instead")
	errTooLong      = fmt.Errorf("the result is longer than the limit of %d bytes", maxValueBytes)
	errTimeRange    = errors.New("the result is not between the years 1 and 9999")
)

// cursor is a position in the arguments of a kernel, which its methods number from 0.
type cursor struct {
	in  []vector
	i   int
	out *column.Column
	// buffer is spare memory, kept from one position to the next.
	buffer []byte
}

// locator adds a place to errors. It keeps the last, since many rows may fail alike.
type locator struct {
	place
	cause, located error
}

func (l *locator) locate(err error) error {
	if !errors.Is(err, l.cause) {
		l.cause, l.located = err, l.errorf("%v", err)
	}
	return l.located
}

// sampleRows is how many results foretell the bytes of the others.
const sampleRows = 32

// loop returns what runs a kernel for each row.
func (at place) loop(t schema.Type, k kernel) func(*scope, []int32, []vector) vector {
	leaf := leafOf(t)
	return func(s *scope, rows []int32, arguments []vector) vector {
		c := &cursor{in: arguments, out: newColumn(leaf, len(rows))}
		slots := make([]int32, len(rows))
		failure := locator{place: at}
		for i, row := range rows {
			c.i, slots[i] = i, int32(i)
			if i == sampleRows {
				likely := int64(len(c.out.Data)) * int64(len(rows)) / sampleRows
				c.out.Data = slices.Grow(c.out.Data, int(max(min(likely, s.room/2), 0)))
			}
			err := errNull
			if int64(len(c.out.Data)) <= s.room {
				err = k(c)
			}
			if err == nil {
				continue
			}
			c.out.AppendNull(0, 0)
			slots[i] = null
			if !errors.Is(err, errNull) {
				s.fail(row, failure.locate(err))
			}
		}
		s.spend(int64(len(c.out.Data)))
		return vector{slots: slots, values: c.out}
	}
}

// orNull gives null where k fails.
func (k kernel) orNull() kernel {
	return func(c *cursor) error {
		if k(c) != nil {
			return errNull
		}
		return nil
	}
}

func (c *cursor) word(arg int) int64     { return c.in[arg].word(c.i) }
func (c *cursor) bytes(arg int) []byte   { return c.in[arg].bytes(c.i) }
func (c *cursor) float(arg int) float64  { return math.Float64frombits(uint64(c.word(arg))) }
func (c *cursor) key(arg int) scalar.Key { return c.in[arg].key(c.i) }

func (c *cursor) unscaled(arg int) *big.Int {
	return c.in[arg].values.Unscaled(int(c.in[arg].slots[c.i]))
}

func (v *vector) key(i int) scalar.Key { return scalar.At(v.values, int(v.slots[i])) }

func (c *cursor) putWord(word int64) error {
	c.out.AppendWord(word, 0)
	return nil
}

func (c *cursor) putBool(truth bool) error {
	if truth {
		return c.putWord(1)
	}
	return c.putWord(0)
}

// putInteger refuses what the result's type cannot hold.
func (c *cursor) putInteger(n int64) error {
	if unused := 64 - 8<<(c.out.Leaf.Type.Kind-schema.Byte); n<<unused>>unused != n {
		return errOverflow
	}
	return c.putWord(n)
}

func (c *cursor) putFloat(f float64) error {
	if c.out.Leaf.Type.Kind == schema.Float {
		f = float64(float32(f))
	}
	return c.putWord(column.FloatWord(f))
}

// putExact takes an integer, or a decimal without its point.
func (c *cursor) putExact(n *big.Int) error {
	switch t := &c.out.Leaf.Type; {
	case t.Kind != schema.Decimal && n.IsInt64():
		return c.putInteger(n.Int64())
	case t.Kind != schema.Decimal || n.CmpAbs(powerOfTen(t.Precision)) >= 0:
		return errOverflow
	case !t.IsWide():
		return c.putWord(n.Int64())
	case n.Sign() < 0:
		n = new(big.Int).Add(n, wideModulus)
	}
	var wide [column.WideSize]byte
	return c.putBytes(n.FillBytes(wide[:]))
}

var wideModulus = new(big.Int).Lsh(big.NewInt(1), 8*column.WideSize)

// putTime takes microseconds, for a date too. It refuses the years that Delta's readers do.
func (c *cursor) putTime(micros int64) error {
	const year1, year10000 = -62_135_596_800e6, 253_402_300_800e6
	switch {
	case micros < year1 || micros >= year10000:
		return errTimeRange
	case c.out.Leaf.Type.Kind == schema.Date:
		return c.putWord(floorDivide(micros, scalar.MicrosPerDay))
	default:
		return c.putWord(micros)
	}
}

func (c *cursor) putBytes(value []byte) error {
	if len(value) > maxValueBytes {
		return errTooLong
	}
	c.out.AppendBytes(value, 0)
	return nil
}

// putBuffer takes a value that was appended to c.buffer[:0].
func (c *cursor) putBuffer(value []byte) error {
	c.buffer = value
	return c.putBytes(value)
}

// putCopy takes a value of the result's type.
func (c *cursor) putCopy(arg int) error {
	if c.out.Offsets != nil {
		return c.putBytes(c.bytes(arg))
	}
	return c.putWord(c.word(arg))
}
