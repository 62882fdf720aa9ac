package wiring

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

// firstMessage returns what a client would first send a broker, each time that it is called.
func firstMessage(t *testing.T, settings ...string) func() string {
	t.Helper()
	var sources config.Sources
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	c, err := config.LoadFor("", sources)
	if err != nil {
		t.Fatal(err)
	}
	mechanism, err := saslMechanism(c.Kafka.SASL, c.S3)
	if err != nil {
		t.Fatal(err)
	}
	return func() string {
		_, message, err := mechanism.Authenticate(t.Context(), "b-1.example.kafka.eu-west-1.amazonaws.com:9098") // It is only signed, not dialled.
		if err != nil {
			t.Fatal(err)
		}
		return string(message)
	}
}

func TestAnOAuthTokenIsKeptUntilItIsAboutToExpire(t *testing.T) {
	var issued atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id+" "+secret+" "+r.FormValue("scope") != "ingest secret read" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		n := issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, n, 1+(n-1)*3600)
	}))
	defer endpoint.Close()
	message := firstMessage(t, "kafka.sasl.mechanism=oauthbearer", "kafka.sasl.token_url="+endpoint.URL,
		"kafka.sasl.username=ingest", "kafka.sasl.password=secret", "kafka.sasl.scopes=read")
	for _, want := range []string{"Bearer token-1", "Bearer token-2", "Bearer token-2"} {
		if got := message(); !strings.Contains(got, want) {
			t.Errorf("sent %q, want %q in it", got, want)
		}
	}
}

func TestMSKIsSignedWithS3sKeys(t *testing.T) {
	got := firstMessage(t, "kafka.sasl.mechanism=aws-msk-iam", "s3.access_key_id=KEY", "s3.secret_access_key=hush", "s3.session_token=session")()
	if !strings.Contains(got, `"KEY/`) || !strings.Contains(got, "/eu-west-1/kafka-cluster/") || !strings.Contains(got, `"session"`) || strings.Contains(got, "hush") {
		t.Errorf("sent %s", got)
	}
}
