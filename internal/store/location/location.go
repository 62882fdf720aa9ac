// Package location finds the store that a table's path or URL names.
package location

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/azure"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/gcs"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
)

// Options say how to reach each kind of store.
type Options struct {
	S3    s3.Options
	Azure *azure.Service
	GCS   *gcs.Service
}

// Open returns the store at location, which is a directory or a URL such as s3://bucket/prefix.
// It makes no request.
func Open(location string, options Options) (store.Store, error) {
	if err := store.CheckNoKeys(location); err != nil {
		return nil, err
	}
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL && mistyped.MatchString(location) {
		return nil, fmt.Errorf("%q would be a directory below this one; write a URL such as s3://bucket/prefix, a full path, or ./ before it", location)
	} else if !isURL {
		return local.New(location)
	}
	switch bucket, prefix, _ := strings.Cut(rest, "/"); scheme {
	case "file":
		return local.New(rest)
	case "s3", "s3a":
		return s3.New(bucket, prefix, options.S3)
	case "az", "abfs", "abfss", "wasbs":
		return options.Azure.Open(bucket, prefix)
	case "gs":
		return options.GCS.Open(bucket, prefix)
	default:
		return nil, fmt.Errorf("a table cannot be stored on %q; give a directory, or a URL that starts with s3://, az://, abfss:// or gs://", scheme+"://")
	}
}

// mistyped matches a URL that lost a slash, and a home directory that no shell has expanded.
var mistyped = regexp.MustCompile(`^(\w\w+:/|~(/|$))`)
