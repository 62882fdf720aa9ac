package registry_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// newCache compiles a schema to its text, unless that is "bad".
func newCache(client *registry.Client) *registry.Cache[string] {
	return registry.NewCache(client, registry.Values, func(source registry.Source) (string, error) {
		if source.Text == `"bad"` {
			return "", errors.New("it does not compile")
		}
		return source.Text, nil
	})
}

// open prepares a record, and returns its schema or why it has none.
func open(t *testing.T, cache *registry.Cache[string], record []byte) string {
	t.Helper()
	if err := cache.Prepare(t.Context(), "", record); err != nil {
		t.Errorf("an outage: %v", err)
	}
	text, _, err := cache.Open("", record)
	if err != nil {
		return err.Error()
	}
	return text
}

func answer(r *registrytest.Registry, prefix string, status int, body string) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasPrefix(request.URL.Path, prefix) {
			return false
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	})
}

func TestAnOutageIsNotRemembered(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{
		{500, `{"error_code":50001}`},
		{503, `{"error_code":40403}`},
		{429, ""},
		{401, ""},
		{403, `{"error_code":40301}`},
		{404, "<html>"},
		{404, `{"error_code":404}`},
		{200, "<html>"},
		{200, "{}"},
	} {
		for _, path := range []string{"/schemas", "/subjects"} {
			r := registrytest.New(t)
			cache, record := newCache(r.Client), r.Add(sr.TypeAvro, `"long"`, r.Add(sr.TypeAvro, `"int"`).As("other")).Frame()
			answer(r, path, c.status, c.body)
			if cache.Prepare(t.Context(), "", record) == nil {
				t.Errorf("%d %s from %s is no outage", c.status, c.body, path)
			}
			r.ClearInterceptors()
			if got := open(t, cache, record); got != `"long"` {
				t.Errorf("after %d %s: %s", c.status, c.body, got)
			}
		}
	}
}

func TestKnownSchemasOutliveTheRegistry(t *testing.T) {
	r := registrytest.New(t)
	cache, known, other := newCache(r.Client), r.Add(sr.TypeAvro, `"long"`).Frame(), r.Add(sr.TypeAvro, `"int"`).Frame()
	open(t, cache, known)

	r.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		<-request.Context().Done()
		return true
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := cache.Prepare(ctx, "", other); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a registry that hangs gave %v", err)
	}
	r.Close()
	if cache.Prepare(t.Context(), "", other) == nil || r.Client.Ping(t.Context()) == nil {
		t.Error("a closed registry is no outage")
	}
	if got := open(t, cache, known); got != `"long"` {
		t.Error(got)
	}
}

func TestFaultsOfTheRecordAreNoOutage(t *testing.T) {
	r := registrytest.New(t)
	cache, orphan := newCache(r.Client), r.Add(sr.TypeAvro, `"long"`, r.Add(sr.TypeAvro, `"int"`).As("gone"))
	answer(r, "/subjects", 404, `{"error_code":40401}`)
	for record, want := range map[string]string{
		"":                     "zero byte",
		"\x00\x00\x00\x01":     "zero byte",
		"\x1f\x8b\x08\x00\x00": "compressed with gzip",
		`{"a":1}`:              "zero byte",
		"\x00\xff\x00\x00\x00": "zero byte",
		"\x00\x00\x00\x00\x00": "not in the registry (ID 0)",
		string(orphan.Frame()): `version 1 of subject "subject/1"`,
		string(r.Add(sr.TypeAvro, `"bad"`).Frame()): "schema 3: it does not compile",
	} {
		if got := open(t, cache, []byte(record)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", record, got, want)
		}
	}
}

func TestMissesExpireAndAreBounded(t *testing.T) {
	r := registrytest.New(t)
	var requests atomic.Int64
	r.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	cache, now, record := newCache(r.Client), time.Now(), registrytest.ID(1).Frame()
	cache.SetClock(func() time.Time { return now })
	open(t, cache, record)
	r.Add(sr.TypeAvro, `"long"`)
	if got := open(t, cache, record); requests.Load() != 1 || !strings.Contains(got, "not in the registry") {
		t.Errorf("got %s after %d requests", got, requests.Load())
	}
	now = now.Add(registry.MissLifetime)
	if got := open(t, cache, record); got != `"long"` {
		t.Error(got)
	}
	for id := range registrytest.ID(registry.MaxMisses + 10) {
		open(t, cache, (id + 2).Frame())
	}
	if cache.Misses() > registry.MaxMisses {
		t.Errorf("%d misses are kept", cache.Misses())
	}
	if _, _, err := cache.Open("", registrytest.ID(2).Frame()); err == nil {
		t.Error("a miss that was pushed out opened")
	}
}

func TestATopicFindsItsSchemaInItsOwnContext(t *testing.T) {
	r := registrytest.New(t)
	reference := []sr.SchemaReference{{Name: "part", Subject: "part", Version: 1}}
	r.SeedSchema("part", 1, 1, sr.Schema{Schema: `"int"`})
	r.SeedSchema("orders-value", 1, 2, sr.Schema{Schema: `"long"`, References: reference})
	r.SeedSchema(":.eu:part", 1, 1, sr.Schema{Schema: `"float"`})
	r.SeedSchema(":.eu:mirrored-value", 1, 2, sr.Schema{Schema: `"double"`, References: reference})
	// Some registries deny an ID that the subject does not have.
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		denied := request.URL.Query().Get("subject") == "denied-value"
		if denied {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		}
		return denied
	})
	compiled, record := 0, registrytest.ID(2).Frame()
	cache := registry.NewCache(r.Client, registry.Values, func(source registry.Source) (string, error) {
		compiled++
		return source.Text + source.Imports[0].Text, nil
	})
	for range 2 {
		for topic, want := range map[string]string{"orders": `"long""int"`, "mirrored": `"double""float"`, "other": `"long""int"`, "denied": `"long""int"`} {
			prepareErr := cache.Prepare(t.Context(), topic, record)
			if got, _, err := cache.Open(topic, record); got != want {
				t.Errorf("%s: got %s, %v, %v; want %s", topic, got, prepareErr, err, want)
			}
		}
	}
	if compiled != 2 {
		t.Errorf("two schemas were compiled %d times", compiled)
	}
}

func TestIDsThatShareASlot(t *testing.T) {
	r := registrytest.New(t)
	cache, texts := newCache(r.Client), map[registrytest.ID]string{1: `"int"`, 1 + registry.FrontSize: `"long"`}
	var group sync.WaitGroup
	for id, text := range texts {
		r.SeedSchema(id.As("").Subject, 1, int(id), sr.Schema{Schema: text})
		group.Go(func() {
			for range 1000 {
				if got := open(t, cache, id.Frame()); got != text {
					t.Errorf("schema %d is %s", id, got)
				}
			}
		})
	}
	group.Wait()
}

func ping(t *testing.T, options registry.Options) error {
	t.Helper()
	client, err := registry.New(options)
	if err != nil {
		return err
	}
	return client.Ping(t.Context())
}

func TestBasicAuth(t *testing.T) {
	fake := srfake.New(srfake.WithAuth("Basic dXNlcjpzM2NyZXQ="))
	defer fake.Close()
	host := strings.TrimPrefix(fake.URL(), "http://")
	for _, options := range []registry.Options{{URL: fake.URL(), Username: "user", Password: "s3cret"}, {URL: "http://user:s3cret@" + host}} {
		if err := ping(t, options); err != nil {
			t.Error(err)
		}
	}
	refused := func(url string) {
		if err := ping(t, registry.Options{URL: url}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
	refused("http://other:s3cret@" + host)
	refused("http://user:s3cret%zz@" + host)
	refused("http://" + host + "/s3cret@" + host)
	refused("user:s3cret@" + host)
	fake.Close()
	refused("http://user:s3cret@" + host)
}

func TestTokenIsReadForEachRequestOverTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(srfake.NewRegistry(srfake.WithAuth("Bearer new")).Handler())
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	token := "old"
	options := registry.Options{URL: server.URL, TLS: &tls.Config{RootCAs: roots}, Token: func(context.Context) (string, error) { return token, nil }}
	client, err := registry.New(options)
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "or the token") {
		t.Errorf("the old token gave %v", err)
	}
	token = "new\n"
	if err := client.Ping(t.Context()); err != nil {
		t.Error(err)
	}
	options.TLS = nil
	if ping(t, options) == nil {
		t.Error("an unknown certificate was trusted")
	}
}

func TestFramedJSON(t *testing.T) {
	record := registrytest.ID(7).Frame([]byte(`{"a":1}`)...)
	registrytest.Expect(t, json.Format{}, registrytest.Infer(t, json.Format{}, nil, record), record, `{"a":1}`)
	bare := []byte(`{"a":1}`)
	registrytest.Expect(t, json.Format{}, registrytest.Infer(t, json.Format{}, nil, bare), bare, `{"a":1}`)
	registrytest.Expect(t, json.Format{}, rowtest.Schema(t, "a:long"), bare[:3], "JSON")
}
