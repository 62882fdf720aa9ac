package datafile_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// foreign returns a file that the library wrote, with one required column v.
func foreign(t *testing.T, node parquet.Node, values []parquet.Value, options ...parquet.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	w := parquet.NewWriter(&file, append(options, parquet.NewSchema("", parquet.Group{"v": node}))...)
	for _, v := range values {
		_, err := w.WriteRows([]parquet.Row{{v.Level(0, 0, 0)}})
		must(t, err)
	}
	must(t, w.Close())
	return file.Bytes()
}

// withFooter returns a file with its footer changed, and without the bytes of cut.
func withFooter(t *testing.T, data []byte, cut string, change func(*format.FileMetaData)) []byte {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	change(file.Metadata())
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), file.Metadata())
	must(t, err)
	if !bytes.Contains(footer, []byte(cut)) {
		t.Fatalf("the footer has no %q", cut)
	}
	footer = bytes.Replace(footer, []byte(cut), nil, 1)
	return append(binary.LittleEndian.AppendUint32(append(bytes.Clone(data), footer...), uint32(len(footer))), "PAR1"...)
}

// described returns the type and the values of column v, or the error.
func described(data []byte) string {
	batch, err := read(data, nil)
	if err != nil {
		return err.Error()
	}
	text := batch.Schema.Root.Children[0].Type.String()
	for _, row := range rowtest.JSON(batch) {
		text += " " + row[len(`{"v":`):len(row)-1]
	}
	return text
}

func fixed(texts ...string) (values []parquet.Value) {
	for _, text := range texts {
		values = append(values, parquet.FixedLenByteArrayValue([]byte(text)))
	}
	return values
}

func numbers[N int32 | int64](list ...N) (values []parquet.Value) {
	for _, n := range list {
		values = append(values, parquet.ValueOf(n))
	}
	return values
}

func TestLogicalTypes(t *testing.T) {
	const id = "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"
	text := []parquet.Value{parquet.ByteArrayValue([]byte("a"))}
	annotated := func(node parquet.Node, values []parquet.Value, logical format.LogicalTypeValue, converted ...deprecated.ConvertedType) []byte {
		return withFooter(t, foreign(t, node, values), "", func(m *format.FileMetaData) {
			m.Schema[1].LogicalType.Value, m.Schema[1].ConvertedType = logical, thrift.Null[deprecated.ConvertedType]{}
			for _, c := range converted {
				m.Schema[1].ConvertedType = thrift.New(c)
			}
		})
	}
	bytesOf := func(size int) parquet.Node { return parquet.Leaf(parquet.FixedLenByteArrayType(size)) }
	binary := parquet.Leaf(parquet.ByteArrayType)
	for want, data := range map[string][]byte{
		"float 1.5 -2 65504 6.097555e-05": annotated(bytesOf(2), fixed("\x00\x3e", "\x00\xc0", "\xff\x7b", "\xff\x03"), &format.Float16Type{}),
		`float "-Inf" "NaN"`:              annotated(bytesOf(2), fixed("\x00\xfc", "\x01\x7c"), &format.Float16Type{}),

		`string "123e4567-e89b-12d3-a456-426614174000"`: foreign(t, parquet.UUID(), fixed(id)),
		`string "13:05:00.250"`:                         foreign(t, parquet.Time(parquet.Millisecond), numbers[int32](47_100_250)),
		`string "00:00:00.000001"`:                      annotated(parquet.Int(64), numbers[int64](1), nil, deprecated.TimeMicros),
		`string "23:59:59.999999999"`:                   foreign(t, parquet.Time(parquet.Nanosecond), numbers[int64](86_399_999_999_999)),
		"not a time of day":                             foreign(t, parquet.Time(parquet.Millisecond), numbers[int32](86_400_000)),
		`string "a"`:                                    foreign(t, parquet.Enum(), text),
		`binary "YQ=="`:                                 foreign(t, parquet.BSON(), text),

		"decimal(20,0) 1 18446744073709551615": foreign(t, parquet.Uint(64), numbers[int64](1, -1)),
		"short 255":                            foreign(t, parquet.Uint(8), numbers[int32](255)),
		"integer 65535":                        annotated(parquet.Int(32), numbers[int32](65535), nil, deprecated.Uint16),
		`string "-0.02"`:                       annotated(bytesOf(21), fixed(strings.Repeat("\xff", 20)+"\xfe"), &format.DecimalType{Precision: 50, Scale: 2}),

		`{"months":1,"days":2,"milliseconds":4294967295}`: annotated(bytesOf(12), fixed("\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff"), nil, deprecated.Interval),

		"Parquet type GEOMETRY":  annotated(binary, text, &format.GeometryType{}),
		"Parquet type GEOGRAPHY": annotated(binary, text, &format.GeographyType{}),
		"Parquet type VARIANT":   annotated(parquet.Group{"metadata": binary, "value": binary}, nil, &format.VariantType{}),
		"map<string,long>":       annotated(parquet.Map(parquet.String(), parquet.Int(64)), nil, nil, deprecated.MapKeyValue),
	} {
		if got := described(data); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	// Tables that earlier loads made have such columns.
	for column, data := range map[string][]byte{"binary": foreign(t, parquet.UUID(), fixed(id)), "long": foreign(t, parquet.Uint(64), numbers[int64](1))} {
		if batch, err := read(data, rowtest.Schema(t, "v:"+column)); err != nil || batch.Rows() != 1 {
			t.Errorf("into a %s column: %v", column, err)
		}
	}
	if _, err := read(foreign(t, parquet.Uint(64), numbers[int64](-1)), rowtest.Schema(t, "v:long")); err == nil {
		t.Error("a long column took the largest unsigned integer")
	}
}

func TestDeltasOf32BitIntegersIn64BitArithmetic(t *testing.T) {
	for want, values := range map[string][]int64{
		"long 4000000000 1 4294967295":      {4_000_000_000, 1, math.MaxUint32},
		"integer 2147483647 -2147483648 -1": {math.MaxInt32, math.MinInt32, -1},
	} {
		data := foreign(t, parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked), numbers(values...))
		data = withFooter(t, data, "", func(m *format.FileMetaData) {
			m.Schema[1].Type, m.RowGroups[0].Columns[0].MetaData.Type = thrift.New(format.Int32), format.Int32
			m.Schema[1].LogicalType.Value = &format.IntType{BitWidth: 32, IsSigned: values[1] < 0}
		})
		if got := described(data); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// nothingForNothing writes no bytes for a page without values.
type nothingForNothing struct{ compress.Codec }

func (c nothingForNothing) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func TestCodecs(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Zstd, &parquet.Lz4Raw} {
		options := []parquet.WriterOption{parquet.Compression(nothingForNothing{codec}), parquet.DataPageVersion(2)}
		if got := described(foreign(t, parquet.Int(64), numbers[int64](1, 2), options...)); got != "long 1 2" {
			t.Errorf("%s: got %s", codec, got)
		}
		if got := described(foreign(t, parquet.Optional(parquet.Leaf(parquet.FloatType)), []parquet.Value{{}}, options...)); got != "float null" {
			t.Errorf("%s, with only a null: got %s", codec, got)
		}
	}
	lz4 := foreign(t, parquet.Int(64), numbers[int64](1, 2), parquet.Compression(&parquet.Lz4Raw))
	for codec, want := range map[format.CompressionCodec]string{format.Lz4: "long 1 2", format.LZO: "LZO, which is not supported"} {
		got := described(withFooter(t, lz4, "", func(m *format.FileMetaData) { m.RowGroups[0].Columns[0].MetaData.Codec = codec }))
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", codec, got)
		}
	}
}

func TestMetadataWithAKeyAndNoValue(t *testing.T) {
	const valueField = "\x18\x05VALUE"
	data := withFooter(t, foreign(t, parquet.Int(64), numbers[int64](1)), valueField, func(m *format.FileMetaData) {
		m.RowGroups[0].Columns[0].MetaData.KeyValueMetadata = []format.KeyValue{{Key: "key", Value: "VALUE"}}
	})
	if got := described(data); got != "long 1" {
		t.Error(got)
	}
}

func TestFilesNameTheirCalendarToSpark(t *testing.T) {
	const row = `{"d":"0001-01-01","t":"0001-01-01T00:00:00Z"}`
	data := encode(t, rowtest.Batch(t, rowtest.Schema(t, "d:date,t:timestamp"), row)).Data
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if version, _ := file.Lookup("org.apache.spark.version"); version < "3.0.0" {
		t.Errorf("the version of Spark is %q", version)
	}
	back, err := read(data, nil)
	must(t, err)
	if got := rowtest.JSON(back)[0]; got != row {
		t.Error(got)
	}
}

func TestSparksLegacyCalendar(t *testing.T) {
	const day = 86_400_000_000
	dates := numbers[int32](-719_164, -354_220, -141_428, -141_427, 0)
	early, recent := numbers[int64](-719_164*day, -141_427*day-1), numbers[int64](-25_567*day)
	timestamp, int96 := parquet.Timestamp(parquet.Microsecond), parquet.Leaf(parquet.Int96Type)
	yearOne := []parquet.Value{parquet.Int96Value(deprecated.Int96{0, 0, 1_721_424})}
	for _, c := range []struct {
		node         parquet.Node
		values       []parquet.Value
		footer, want string
	}{
		{parquet.Date(), dates, "version=2.4.8", `"0001-01-01" "1000-03-01" "1582-10-04" "1582-10-15" "1970-01-01"`},
		{parquet.Date(), dates, "version=3.5.1 legacyDateTime=", `"0001-01-01" "1000-03-01"`},
		{parquet.Date(), dates, "version=3.5.1 legacyINT96=", `"1000-03-07" "1582-10-14"`},
		{timestamp, early, "version=3.5.1 legacyDateTime= timeZone=UTC", `"0001-01-01T00:00:00Z" "1582-10-04T23:59:59.999999Z"`},
		{timestamp, early, "version=3.5.1 legacyDateTime= timeZone=Asia/Tokyo", "CORRECTED"},
		{timestamp, recent, "version=2.4.8", `"1900-01-01T00:00:00Z"`},
		{int96, yearOne, "version=3.5.1 legacyINT96= timeZone=UTC", `"0001-01-01T00:00:00Z"`},
		{int96, yearOne, "version=3.0.3", "CORRECTED"},
	} {
		var options []parquet.WriterOption
		for pair := range strings.FieldsSeq(c.footer) {
			key, value, _ := strings.Cut(pair, "=")
			options = append(options, parquet.KeyValueMetadata("org.apache.spark."+key, value))
		}
		if got := described(foreign(t, c.node, c.values, options...)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.footer, got, c.want)
		}
	}
}
