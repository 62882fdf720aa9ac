package storetest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
)

// S3 is a server on loopback, and keys for it.
type S3 struct{ Endpoint, Region, AccessKeyID, SecretAccessKey string }

// Options reach the server.
func (s S3) Options() s3.Options {
	return s3.Options{Endpoint: s.Endpoint, Region: s.Region, Credentials: awsauth.New(awsauth.Settings{AccessKeyID: s.AccessKeyID, SecretAccessKey: s.SecretAccessKey})}
}

// StartS3 serves one empty bucket on loopback until the test ends, with any middleware in front of it.
func StartS3(tb testing.TB, bucket string, middleware ...func(http.Handler) http.Handler) S3 {
	tb.Helper()
	backend := s3mem.New()
	must(tb, backend.CreateBucket(bucket))
	return S3{Endpoint: serve(tb, gofakes3.New(backend).Server(), middleware), Region: "us-east-1", AccessKeyID: "test", SecretAccessKey: "test-secret"}
}

// serve returns the URL of a server that lasts as long as the test.
func serve(tb testing.TB, handler http.Handler, middleware []func(http.Handler) http.Handler) string {
	tb.Helper()
	for _, wrap := range middleware {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}
