package typed

import (
	"bytes"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// parser reads text as a value of one type. It asks the JSON decoder, so that
// what a column accepts, and in which time zone, is the same in every format.
type parser struct {
	decoder decode.Decoder
	row     *column.Batch
	record  []byte
}

// parse adds the value that text spells to a column that is neither string nor binary.
func (s *Sink) parse(t *Target, text []byte, rep uint8) error {
	switch {
	case t.node == nil:
		return s.homeless(t)
	case t.node.Type.IsNested():
		return t.misshapen()
	case bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }):
		return t.misfit(string(text), errors.New("it is other text"))
	}
	p := s.parsers[t.node]
	if p == nil {
		one, _ := schema.New([]schema.Field{{Name: "v", Type: t.node.Type}}) // One primitive column is always valid.
		p = &parser{decoder: decode.JSON(s.options).NewDecoder(one), row: column.NewBatch(one)}
		s.parsers[t.node] = p
	}
	p.row.Truncate(0)
	p.record = append(append(append(p.record[:0], `{"v":"`...), text...), `"}`...)
	if err := p.decoder.Decode(p.row, p.record); err != nil {
		if refusal, ok := errors.AsType[*decode.Error](err); ok {
			return &decode.Error{Field: t.path(), Reason: refusal.Reason, Excerpt: refusal.Excerpt}
		}
		return err
	}
	if value := p.row.Columns[0]; t.node.Type.IsBytes() {
		s.column(t).AppendBytes(value.Bytes(0), rep)
	} else {
		s.column(t).AppendWord(value.Words[0], rep)
	}
	return nil
}
