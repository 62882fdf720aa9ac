// Package fault sorts errors by what it takes to mend them.
package fault

import (
	"errors"
	"fmt"
	"slices"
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

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting does not mend: somebody has to act. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err, or an error that it wraps, is a [Permanent] or a [Usage] error.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) || IsUsage(err) }

// IsAny reports whether err is one of the causes, as [errors.Is] sees it.
func IsAny(err error, causes ...error) bool {
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
