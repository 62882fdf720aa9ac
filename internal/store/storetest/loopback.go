package storetest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// RunOnLoopback is the TestMain of a package that builds a cloud's credential chain. It hides the machine's
// own cloud settings, and keeps a mistake in a test from reaching a real service or a metadata address.
func RunOnLoopback(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		switch family, _, _ := strings.Cut(strings.ToUpper(name), "_"); family {
		case "AWS", "AZURE", "GOOGLE", "GCE", "IDENTITY", "MSI", "STORAGE", "NO":
			os.Unsetenv(name) //nolint:errcheck // The name is valid.
		}
	}
	// No client sends a request for a loopback address to a proxy.
	wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "a test asked for "+r.Host, http.StatusTeapot)
	}))
	defer wall.Close()
	for name, value := range map[string]string{"HTTP_PROXY": wall.URL, "HTTPS_PROXY": wall.URL, "GCE_METADATA_HOST": wall.Listener.Addr().String()} {
		os.Setenv(name, value) //nolint:errcheck // The names are valid.
	}
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a test asked for an outside name")
	}
	m.Run()
}
