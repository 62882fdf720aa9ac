package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes, written as 1000000, 256MiB or 1GB.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Command is a program followed by its arguments.
type Command []string

// Secret is a value that is never printed. The key "password" sets it, and "password_file" names a file that holds it.
type Secret struct {
	// value is a pointer so that not even %#v shows it.
	value *string
	file  string
}

// IsSet reports whether the secret was given.
func (s Secret) IsSet() bool { return s.value != nil || s.file != "" }

// Reveal returns the secret. A file is read each time, so that it can be rotated.
func (s Secret) Reveal() (string, error) {
	switch {
	case s.value != nil:
		return *s.value, nil
	case s.file == "":
		return "", nil
	}
	text, err := os.ReadFile(s.file)
	if err != nil {
		return "", fmt.Errorf("cannot read a secret: %w", err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// Set reads a size, for a flag.
func (s *Size) Set(text string) error { return key{value: reflect.ValueOf(s).Elem()}.set(text) }
