// Package location finds the store that a table's path or URL names.
package location

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
)

// Options say how to reach each kind of store.
type Options struct{ S3 s3.Options }

// Open returns the store at location, which is a directory or s3://bucket/prefix.
// It makes no request.
func Open(location string, options Options) (store.Store, error) {
	if err := CheckNoKeys(location); err != nil {
		return nil, err
	}
	scheme, rest, found := strings.Cut(location, "://")
	switch {
	case !found && mistyped.MatchString(location):
		return nil, fmt.Errorf("%q would be a directory below this one; write s3://bucket/prefix, a full path, or ./ before it", location)
	case !found:
		return local.New(location)
	case scheme == "file":
		return local.New(rest)
	case scheme == "s3" || scheme == "s3a":
		bucket, prefix, _ := strings.Cut(rest, "/")
		return s3.New(bucket, prefix, options.S3)
	default:
		return nil, fmt.Errorf("a table cannot be stored on %q; give a directory or s3://bucket/prefix", scheme+"://")
	}
}

// mistyped matches a URL that lost a slash, and a home directory that no shell has expanded.
var mistyped = regexp.MustCompile(`^(\w\w+:/|~(/|$))`)

// withKeys matches a URL with a user, or with a password, which may have a slash in it.
var withKeys = regexp.MustCompile(`^\w+://[^/]*(@|:.*@)`)

// CheckNoKeys refuses a location with credentials in it. Locations are logged, and stored in the table.
func CheckNoKeys(location string) error {
	if withKeys.MatchString(location) {
		return errors.New("a table's location cannot hold credentials; set s3.access_key_id and s3.secret_access_key")
	}
	return nil
}
