// Package syntax reads the words, numbers, strings and column names that expressions and charts are written in.
package syntax

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Kind is a class of tokens.
type Kind uint8

// The kinds. A Name is a word in backquotes, and so never a keyword.
const (
	End Kind = iota
	Word
	Name
	Number
	String
	Symbol
)

// Token is a piece of the source. The Text of a Name or a String has no quotes or escapes.
type Token struct {
	Kind Kind
	Text string
	// Start and End are byte offsets.
	Start, End int
}

// Is reports whether the token is that symbol, or that keyword in any letter case.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// Scanner is a position in a list of tokens.
type Scanner struct {
	source string
	tokens []Token
}

var patterns = []struct {
	kind Kind
	*regexp.Regexp
}{
	{Number, regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)},
	{Word, regexp.MustCompile(`^[\pL_@][\pL\pM\pN_]*`)},
	{Symbol, regexp.MustCompile(`^(<=>|<=|>=|<>|!=|==|->|::|\|\||(?s:.))`)},
}

// Scan splits source into tokens.
func Scan(source string) (*Scanner, error) {
	s := &Scanner{source: source}
	if !utf8.ValidString(source) {
		return nil, errors.New("the text is not UTF-8")
	}
	for at := 0; ; at = s.tokens[len(s.tokens)-1].End {
		rest := skipBlank(source[at:])
		token := Token{Start: len(source) - len(rest)}
		if rest == "" {
			s.tokens = append(s.tokens, token)
			return s, nil
		}
		if strings.HasPrefix(rest, "/*") {
			return nil, s.Errorf(token, "this comment is never closed")
		}
		var length int
		token.Kind, token.Text, length = firstToken(rest)
		if length == 0 {
			return nil, s.Errorf(token, "this quote is never closed")
		}
		token.End = token.Start + length
		s.tokens = append(s.tokens, token)
	}
}

// skipBlank removes the white space and the comments at the start.
func skipBlank(source string) string {
	for {
		source = strings.TrimLeftFunc(source, unicode.IsSpace)
		switch {
		case strings.HasPrefix(source, "--"):
			_, source, _ = strings.Cut(source, "\n")
		case strings.HasPrefix(source, "/*") && strings.Contains(source[2:], "*/"):
			_, source, _ = strings.Cut(source[2:], "*/")
		default:
			return source
		}
	}
}

func firstToken(source string) (kind Kind, text string, length int) {
	if len(source) > 1 && source[0]|0x20 == 'r' && (source[1] == '\'' || source[1] == '"') { // A raw string has no escapes.
		text, _, closed := strings.Cut(source[2:], source[1:2])
		if !closed {
			return String, "", 0
		}
		return String, text, len(text) + len(`r""`)
	}
	switch source[0] {
	case '`':
		text, length = unquote(source)
		return Name, text, length
	case '\'', '"':
		text, length = unquote(source)
		return String, text, length
	}
	for _, p := range patterns {
		kind, text = p.kind, p.FindString(source)
		if text != "" {
			break
		}
	}
	return kind, text, len(text)
}

var escapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// unquote reads up to the closing quote, which stands for itself when doubled. length is 0 if there is none.
func unquote(source string) (text string, length int) {
	var out strings.Builder
	for quote, i := source[0], 1; i < len(source); i++ {
		switch c, rest := source[i], source[i+1:]; {
		case c == quote && (rest == "" || rest[0] != quote):
			return out.String(), i + 1
		case c == quote:
			out.WriteByte(quote)
			i++
		case c != '\\' || quote == '`' || rest == "":
			out.WriteByte(c)
		default:
			meant, size := unescape(source[i:])
			out.WriteString(meant)
			i += size - 1
		}
	}
	return "", 0
}

// unescape reads a backslash and what follows it.
func unescape(source string) (text string, length int) {
	const unitLength = len(`\u0000`)
	var units []uint16
	for rest := source; strings.HasPrefix(rest, `\u`) && len(rest) >= unitLength; rest = rest[unitLength:] {
		unit, err := strconv.ParseUint(rest[2:unitLength], 16, 16)
		if err != nil {
			break
		}
		units = append(units, uint16(unit))
	}
	if len(units) > 0 {
		return string(utf16.Decode(units)), len(units) * unitLength
	}
	if meant, ok := escapes[source[1]]; ok {
		return meant, 2
	}
	return source[1:2], 2
}

// Peek returns the token that lies so many ahead of the next.
func (s *Scanner) Peek(ahead int) Token { return s.tokens[min(ahead, len(s.tokens)-1)] }

// Next takes a token. The last one, of kind End, is never used up.
func (s *Scanner) Next() Token {
	token := s.tokens[0]
	if token.Kind != End {
		s.tokens = s.tokens[1:]
	}
	return token
}

// Accept takes the next token if it is that keyword or symbol.
func (s *Scanner) Accept(text string) bool {
	found := s.Peek(0).Is(text)
	if found {
		s.Next()
	}
	return found
}

// Expect takes a keyword or symbol that must come next.
func (s *Scanner) Expect(text string) error {
	if s.Accept(text) {
		return nil
	}
	return s.Expected(strconv.Quote(text))
}

// Expected returns the error that the next token is not what it should be.
func (s *Scanner) Expected(what string) error { return s.Errorf(s.Peek(0), "expected %s", what) }

// Errorf returns an error that points at a token.
func (s *Scanner) Errorf(at Token, format string, args ...any) error {
	near := "the end"
	if at.Start < len(s.source) {
		near = fmt.Sprintf("%.20q", s.source[at.Start:])
	}
	return fmt.Errorf("at position %d (%s): %s", utf8.RuneCountInString(s.source[:at.Start])+1, near, fmt.Sprintf(format, args...))
}
