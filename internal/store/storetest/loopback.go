package storetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// RunOnLoopback is the TestMain of a package that builds a cloud's credential chain. It hides the machine's
// own cloud settings, and keeps a mistake in a test from reaching a real service or a metadata address.
func RunOnLoopback(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		switch family, _, _ := strings.Cut(strings.ToUpper(name), "_"); family {
		case "AWS", "AZURE", "GOOGLE", "GCE", "IDENTITY", "MSI", "STORAGE", "NO":
			os.Unsetenv(name)
		}
	}
	// No client sends a request for a loopback address to a proxy.
	wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "a test asked for "+r.Host, http.StatusTeapot)
	}))
	defer wall.Close()
	for name, value := range map[string]string{"HTTP_PROXY": wall.URL, "HTTPS_PROXY": wall.URL, "GCE_METADATA_HOST": wall.Listener.Addr().String()} {
		os.Setenv(name, value)
	}
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a test asked for an outside name")
	}
	m.Run()
}

// Divert returns a wire that takes every request to handler, whatever host it names, and resolves no name.
func Divert(tb testing.TB, handler http.Handler) remote.Wire {
	tb.Helper()
	address := strings.TrimPrefix(serve(tb, handler, nil), "http://")
	return remote.Wire{Transport: Transport(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.Host, request.URL.Scheme, request.URL.Host = request.URL.Host, "http", address
		return remote.Wire{}.RoundTrip(request)
	})}
}

// WantFailure checks an error's text, that it is one line without the secret "hush", and whether waiting could mend it.
func WantFailure(tb testing.TB, err error, text string, isPermanent bool) {
	tb.Helper()
	if got := fmt.Sprint(err); !strings.Contains(got, text) || strings.Contains(got, "hush") || strings.Contains(got, "\n") || fault.IsPermanent(err) != isPermanent {
		tb.Errorf("got error %v, permanent: %t; want %q, permanent: %t", err, fault.IsPermanent(err), text, isPermanent)
	}
}
