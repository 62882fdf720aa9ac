package storetest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// StartS3 serves one empty bucket on loopback until the test ends, with any middleware in front of it.
func StartS3(tb testing.TB, bucket string, middleware ...func(http.Handler) http.Handler) s3.Options {
	tb.Helper()
	backend := s3mem.New()
	must(tb, backend.CreateBucket(bucket))
	handler := gofakes3.New(backend).Server()
	for _, wrap := range middleware {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return s3.Options{Endpoint: server.URL, Region: "us-east-1", AccessKeyID: "test", SecretAccessKey: "test-secret"}
}
