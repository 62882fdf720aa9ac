package expr

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// call is a function's name in the source, with its arguments.
type call struct {
	place
	arguments []term
	options   Options
}

// function takes from least to most arguments.
type function struct {
	least, most int
	bind        func(call) term
}

const many = math.MaxInt

var functions = map[string]function{
	"coalesce":   {1, many, coalesce},
	"nvl":        {2, 2, coalesce},
	"ifnull":     {2, 2, coalesce},
	"nullif":     {2, 2, nullIf},
	"if":         {3, 3, func(f call) term { return f.choose(f.arguments...) }},
	"least":      {2, many, extreme(less)},
	"greatest":   {2, many, extreme(greater)},
	"abs":        {1, 1, abs},
	"round":      {1, 2, round},
	"floor":      {1, 1, toWhole(-1, math.Floor)},
	"ceil":       {1, 1, toWhole(+1, math.Ceil)},
	"ceiling":    {1, 1, toWhole(+1, math.Ceil)},
	"try_divide": {2, 2, func(f call) term { return f.calculateOr(f.arguments[0], f.arguments[1], division, givingNulls) }},

	"lower":          {1, 1, func(f call) term { return lower(f.arguments[0]) }},
	"upper":          {1, 1, func(f call) term { return upper(f.arguments[0]) }},
	"trim":           trimmer(bytes.Trim),
	"ltrim":          trimmer(bytes.TrimLeft),
	"rtrim":          trimmer(bytes.TrimRight),
	"length":         {1, 1, length},
	"substring":      {2, 3, substring},
	"substr":         {2, 3, substring},
	"concat":         {1, many, concat},
	"concat_ws":      {1, many, concatWithSeparator},
	"replace":        optional(1, fixed(stringType, replace, stringType, stringType, stringType)),
	"split_part":     fixed(stringType, splitPart, stringType, stringType, integerType),
	"startswith":     {2, 2, startsWith},
	"endswith":       textTest(bytes.HasSuffix),
	"contains":       textTest(bytes.Contains),
	"regexp_extract": {2, 3, regexpExtract},
	"regexp_replace": {3, 3, regexpReplace},

	"size":           {1, 1, size},
	"element_at":     {2, 2, elementAt(failing)},
	"try_element_at": {2, 2, elementAt(givingNulls)},
	"get":            {2, 2, func(f call) term { return f.element(f.arguments[0], f.arguments[1], fromZero, givingNulls) }},
	"array_contains": {2, 2, arrayContains},

	"now":               {0, 0, now},
	"current_timestamp": {0, 0, now},
	"current_date":      {0, 0, func(f call) term { return now(f).cast(dateType) }},
	"year":              timeField(dateType, time.Time.Year),
	"quarter":           timeField(dateType, func(t time.Time) int { return (int(t.Month()) + 2) / 3 }),
	"month":             timeField(dateType, func(t time.Time) int { return int(t.Month()) }),
	"day":               timeField(dateType, time.Time.Day),
	"dayofmonth":        timeField(dateType, time.Time.Day),
	"dayofweek":         timeField(dateType, func(t time.Time) int { return int(t.Weekday()) + 1 }),
	"hour":              timeField(timestampType, time.Time.Hour),
	"minute":            timeField(timestampType, time.Time.Minute),
	"second":            timeField(timestampType, time.Time.Second),
	"to_date":           {1, 2, toTime(dateType, failing)},
	"to_timestamp":      {1, 2, toTime(timestampType, failing)},
	"try_to_timestamp":  {1, 2, toTime(timestampType, givingNulls)},
	"date_trunc":        {2, 2, dateTrunc},
	"date_format":       {2, 2, dateFormat},
	"datediff":          fixed(integerType, subtraction.onIntegers, dateType, dateType),
	"timestamp_seconds": {1, 1, timestampSeconds},
	"timestamp_millis":  fixed(timestampType, fromEpoch(longType, 1e3), longType),
	"timestamp_micros":  fixed(timestampType, fromEpoch(longType, 1), longType),
	"unix_timestamp":    {1, 2, unixTimestamp},
	"unix_millis":       fixed(longType, toEpoch(1e3), timestampType),
	"unix_micros":       fixed(longType, toEpoch(1), timestampType),

	"get_json_object": {2, 2, getJSONObject},
	"to_json":         {1, 1, toJSON},

	"md5":    fixed(stringType, md5Hex, binaryType),
	"sha1":   fixed(stringType, sha1Hex, binaryType),
	"sha2":   {2, 2, sha2},
	"hmac":   {1, 1, keyedHash},
	"hex":    {1, 1, hexadecimal},
	"base64": fixed(stringType, toBase64, binaryType),
}

// fixed is a function whose result and parameters each have one type.
func fixed(result schema.Type, k kernel, parameters ...schema.Type) function {
	return function{len(parameters), len(parameters), func(f call) term {
		for i, argument := range f.arguments {
			f.arguments[i] = argument.coerce(parameters[i])
		}
		return f.apply(result, k, f.arguments...)
	}}
}

// optional lets so many of the last arguments be left out.
func optional(count int, f function) function {
	f.least -= count
	return f
}

// function returns the one that is named here.
func (at place) function() function {
	f, ok := functions[strings.ToLower(at.token.Text)]
	if !ok {
		known := slices.Concat(slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(higherOrder)), []string{"cast", "try_cast"})
		at.refuse("there is no function %q%s", at.token.Text, suggest.Nearest(at.token.Text, known))
	}
	return f
}

func (p *parser) bind(at place, arguments []term) term {
	f := at.function()
	if len(arguments) < f.least || len(arguments) > f.most {
		wanted := fmt.Sprint(f.least)
		if f.most == many {
			wanted += " or more"
		} else if f.most > f.least {
			wanted += fmt.Sprint(" or ", f.most)
		}
		at.refuse("the number of arguments of %s must be %s, not %d", at.token.Text, wanted, len(arguments))
	}
	result := f.bind(call{at, arguments, p.options})
	result.place = at
	return result
}

func coalesce(f call) term { return f.firstOf(nil, f.arguments) }

func nullIf(f call) term {
	return f.arguments[0].shared(func(t term) term { return f.choose(compare(t, equal, f.arguments[1]), f.null(t.typ), t) })
}
