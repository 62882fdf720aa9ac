// Package usage marks the errors that only a different command line or config can mend.
package usage

import (
	"errors"
	"fmt"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Wrap marks err, unless it is nil.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return mistake{err}
}

// Errorf is [fmt.Errorf] for a marked error.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Is reports whether err, or an error that it wraps, is marked.
func Is(err error) bool { return errors.As(err, &mistake{}) }
