package testcontainers

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// startWall returns the variables under which a program's request for any host but this one fails the test.
// So a program that has explicit keys is seen to ask no metadata address.
func startWall(tb testing.TB) (env []string) {
	tb.Helper()
	wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tb.Errorf("a program asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	tb.Cleanup(wall.Close)
	for name, value := range map[string]string{"http_proxy": wall.URL, "https_proxy": wall.URL, "no_proxy": "127.0.0.1,localhost"} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	return append(env, "GCE_METADATA_HOST="+wall.Listener.Addr().String())
}

// proxy stands between programs and their store.
type proxy struct {
	mu    sync.Mutex
	calls []string
}

// slowDown makes the lake's programs go through a proxy, which holds each call for a time.
func (l *lake) slowDown(delay time.Duration) *proxy {
	p, forward := &proxy{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: l.cloud.address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.calls = append(p.calls, r.Method+" "+r.URL.Path)
		p.mu.Unlock()
		time.Sleep(delay)
		forward.ServeHTTP(w, r)
	}))
	l.tb.Cleanup(front.Close)
	l.reachThrough(front.Listener.Addr().String())
	return p
}

// takeCalls returns those since it was last called.
func (p *proxy) takeCalls() (calls []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, p.calls = p.calls, nil
	return calls
}
