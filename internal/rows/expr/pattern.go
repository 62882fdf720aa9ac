package expr

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

func startsWith(f call) term {
	if prefix := f.arguments[1]; prefix.isConstant() && !prefix.isNullConstant() {
		return f.arguments[0].coerce(stringType).hasPrefix(prefix.text())
	}
	return textTest(bytes.HasPrefix).bind(f)
}

// hasPrefix is a range of strings, and so skips files.
func (t term) hasPrefix(prefix string) term {
	edges := []scalar.Key{{Bytes: []byte(prefix)}}
	for _, r := range slices.Backward([]rune(prefix)) {
		prefix = prefix[:len(prefix)-utf8.RuneLen(r)]
		for r++; r <= utf8.MaxRune && !utf8.ValidRune(r); {
			r++
		}
		if r <= utf8.MaxRune {
			edges = append(edges, scalar.Key{Bytes: utf8.AppendRune([]byte(prefix), r)})
			break
		}
	}
	return t.fold(newMembership(t.node, edges), booleanType, t)
}

func (t term) like(pattern term, escape rune) term {
	t = t.coerce(stringType)
	if pattern.isNullConstant() {
		return t.null(booleanType)
	}
	switch texts, wildcards := splitPattern(pattern, escape); {
	case wildcards == "":
		return t.among(equal, scalar.Key{Bytes: []byte(texts[0])})
	case wildcards == "%" && texts[1] == "":
		return t.hasPrefix(texts[0])
	case wildcards == "%" && texts[0] == "":
		return textTest(bytes.HasSuffix).bind(call{place: t.place, arguments: []term{t, t.bytes(texts[1], stringType)}})
	case wildcards == "%%" && texts[0] == "" && texts[2] == "":
		return textTest(bytes.Contains).bind(call{place: t.place, arguments: []term{t, t.bytes(texts[1], stringType)}})
	default:
		var source strings.Builder
		source.WriteString(`(?s)^` + regexp.QuoteMeta(texts[0]))
		for i, wildcard := range wildcards {
			source.WriteString(map[rune]string{'%': ".*", '_': "."}[wildcard] + regexp.QuoteMeta(texts[i+1]))
		}
		re := pattern.bytes(source.String()+"$", stringType).regexp()
		return t.shared(func(t term) term { return and(t.hasPrefix(texts[0]), t.matches(re)) })
	}
}

// splitPattern returns the wildcards of a pattern, and the texts before, between and after them.
func splitPattern(pattern term, escape rune) (texts []string, wildcards string) {
	var text, found []rune
	for rest := []rune(pattern.text()); len(rest) > 0; rest = rest[1:] {
		switch r := rest[0]; {
		case r == escape && (len(rest) == 1 || rest[1] != '%' && rest[1] != '_' && rest[1] != escape):
			pattern.refuse("in a pattern, %c must come before %%, _ or itself", escape)
		case r == escape:
			rest = rest[1:]
			text = append(text, rest[0])
		case r == '%' || r == '_':
			texts, text, found = append(texts, string(text)), nil, append(found, r)
		default:
			text = append(text, r)
		}
	}
	return append(texts, string(text)), string(found)
}

func (t term) regexp() *regexp.Regexp {
	re, err := regexp.Compile(t.text())
	if err != nil {
		t.refuse("%v; patterns are in RE2's syntax", err)
	}
	return re
}

func (t term) matches(re *regexp.Regexp) term {
	return t.apply(booleanType, func(c *cursor) error { return c.putBool(re.Match(c.bytes(0))) }, t.coerce(stringType))
}

func (at place) checkGroup(re *regexp.Regexp, group int) int {
	if group < 0 || group > re.NumSubexp() {
		at.refuse("the pattern has no group %d; 0 is the whole match", group)
	}
	return group
}

func regexpExtract(f call) term {
	re, group := f.arguments[1].regexp(), 1
	if len(f.arguments) > 2 {
		group = int(f.arguments[2].setting(integerType).word(0))
	}
	f.arguments[len(f.arguments)-1].checkGroup(re, group)
	return f.apply(stringType, func(c *cursor) error {
		if groups := re.FindSubmatch(c.bytes(0)); groups != nil {
			return c.putBytes(groups[group])
		}
		return c.putBytes(nil)
	}, f.arguments[0].coerce(stringType))
}

func regexpReplace(f call) term {
	re := f.arguments[1].regexp()
	texts, groups := splitReplacement(f.arguments[2], re)
	return f.apply(stringType, func(c *cursor) error {
		text, result, end := c.bytes(0), c.buffer[:0], 0
		for _, match := range re.FindAllSubmatchIndex(text, -1) {
			result, end = append(append(result, text[end:match[0]]...), texts[0]...), match[1]
			for i := 0; i < len(groups) && len(result) <= maxValueBytes; i++ {
				if bounds := match[2*groups[i]:]; bounds[0] >= 0 {
					result = append(result, text[bounds[0]:bounds[1]]...)
				}
				result = append(result, texts[i+1]...)
			}
			if len(result) > maxValueBytes {
				return errTooLong
			}
		}
		return c.putBuffer(append(result, text[end:]...))
	}, f.arguments[0].coerce(stringType))
}

// splitReplacement reads Java's syntax. It returns the groups that $ names, and the texts before, between and after them.
func splitReplacement(t term, re *regexp.Regexp) (texts [][]byte, groups []int) {
	var text []byte
	for rest := t.text(); rest != ""; rest = rest[1:] {
		switch c := rest[0]; {
		case c != '\\' && c != '$':
			text = append(text, c)
		case len(rest) == 1 || c == '$' && rest[1]-'0' > 9:
			t.refuse(`$ must come before the number of a group, and \ before the character that it escapes`)
		case c == '\\':
			rest = rest[1:]
			text = append(text, rest[0])
		default:
			rest = rest[1:]
			group := t.checkGroup(re, int(rest[0]-'0'))
			for ; len(rest) > 1 && rest[1]-'0' <= 9 && 10*group+int(rest[1]-'0') <= re.NumSubexp(); rest = rest[1:] {
				group = 10*group + int(rest[1]-'0')
			}
			texts, text, groups = append(texts, text), nil, append(groups, group)
		}
	}
	return append(texts, text), groups
}
