package hooks

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const maxReplyBytes = 1 << 20

// reply collects what a command or webhook answers, up to the limit.
type reply struct {
	text     []byte
	overflow bool
}

func (r *reply) Write(p []byte) (int, error) {
	room := maxReplyBytes - len(r.text)
	r.text, r.overflow = append(r.text, p[:min(len(p), room)]...), r.overflow || len(p) > room
	return len(p), nil
}

// tags reads a JSON object of strings. No answer means no tags.
func (r *reply) tags() (tags Tags, err error) {
	switch {
	case r.overflow:
		return nil, fmt.Errorf("its answer is longer than %d bytes", maxReplyBytes)
	case len(bytes.TrimSpace(r.text)) > 0 && json.Unmarshal(r.text, &tags) != nil:
		return nil, fmt.Errorf(`its answer must be empty, or a JSON object of strings such as {"key":"value"}%s`, r.excerpt())
	default:
		return tags, nil
	}
}

// excerpt is the end of the reply, to follow a message.
func (r *reply) excerpt() string {
	text := bytes.TrimSpace(r.text)
	if len(text) == 0 {
		return ""
	}
	return fmt.Sprintf(": %q", text[max(len(text)-300, 0):])
}
