// Package fault sorts errors by what it takes to mend them.
package fault

import (
	"errors"
	"fmt"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks an error that only a different command line or config can mend. It returns nil for nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// Usagef is [fmt.Errorf] for a [Usage] error.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// IsUsage reports whether err, or an error that it wraps, is a [Usage] error.
func IsUsage(err error) bool { return errors.As(err, new(usageError)) }
