package location_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/gcs"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func onGCS(t *testing.T, path string, options gcs.Options) store.Store {
	t.Helper()
	return open(t, path, location.Options{GCS: gcs.New(options)})
}

func TestGCS(t *testing.T) {
	storetest.RunRemote(t, func(t *testing.T, wire remote.Wire) store.Store {
		t.Helper()
		return onGCS(t, "gs://lake/my tables/a+b/", gcs.Options{Emulator: storetest.StartGCS(t, "lake"), Wire: wire})
	})
}

func TestGooglesFailuresNameTheFix(t *testing.T) {
	for _, c := range []struct {
		status        int
		message, want string
		permanent     bool
	}{
		{404, "The specified bucket does not exist.", `there is no bucket "lake"`, true},
		{403, "a@b does not have storage.objects.create access.", "storage.objects.create access; grant roles/storage.objectUser", true},
		{403, "Provided scope(s) are not authorized", "access scope", true},
		{401, "Invalid Credentials", "the token has expired", true},
		{412, "Request violates constraint 'constraints/gcp.restrictNonCmekServices'", "constraints/gcp", true},
		{429, "The object exceeded the rate limit", "rate limit", false},
		{503, "Backend\nError", "Backend Error", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { storetest.AnswerAsGoogle(w, c.status, c.message) }))
		defer server.Close()
		s := onGCS(t, "gs://lake/t", gcs.Options{Emulator: server.URL})
		_, err := s.Get(t.Context(), "a")
		storetest.WantFailure(t, err, c.want, c.permanent)
		storetest.WantFailure(t, s.Create(t.Context(), "a", nil), c.want, c.permanent)
	}
}

// keyFile is that of a made-up service account.
var keyFile = sync.OnceValue(func() string {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		panic(err)
	}
	return fmt.Sprintf(`{"type":"service_account","client_email":"ingest@example.com","token_uri":"https://127.0.0.1/token","private_key":%q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

func federationFile(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf(`{"type":"external_account","audience":"pool","subject_token_type":"urn:ietf:params:oauth:token-type:jwt",
		"token_url":"https://127.0.0.1/token","credential_source":{"file":%q}}`, writeFile(t, "hush"))
}

// google returns a wire to a token server, and to a store.
func google(t *testing.T, exchange, objects http.HandlerFunc) remote.Wire {
	t.Helper()
	routes := http.NewServeMux()
	routes.Handle("/token", exchange)
	routes.Handle("/storage/v1/", objects)
	return storetest.Divert(t, routes)
}

func TestGooglesTokensAreRenewed(t *testing.T) {
	for proof, file := range map[string]string{"assertion": keyFile(), "subject_token": federationFile(t)} {
		t.Run(proof, func(t *testing.T) {
			var i issuer
			options := gcs.Options{Wire: google(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue(proof) == "" {
					t.Errorf("asked with %v", r.Form)
				}
				i.grant(w)
			}, func(_ http.ResponseWriter, r *http.Request) { i.note(r) })}
			if proof == "assertion" {
				options.Credentials = secret(file)
			} else {
				t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", writeFile(t, file))
			}
			i.wantRenewal(t, onGCS(t, "gs://lake/t", options))
		})
	}
}

// machine stands for the metadata server of a pod or a machine.
func machine(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
}

func TestGooglesChainFindsThePodsIdentity(t *testing.T) {
	var i issuer
	machine(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/service-accounts/default/token") {
			i.grant(w)
		}
	})
	i.wantRenewal(t, onGCS(t, "gs://lake/t", gcs.Options{Wire: google(t, http.NotFound, func(_ http.ResponseWriter, r *http.Request) { i.note(r) })}))
}

func TestGooglesCredentialsFailWithoutFallingThrough(t *testing.T) {
	unasked := func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) }
	machine(t, unasked)
	for _, c := range []struct {
		file      string
		status    int
		want      string
		permanent bool
	}{
		{"", 0, "gcs.credentials: it is empty", true},
		{"hush", 0, "not the JSON of a key file", true},
		{`{"type":"service_account","client_email":"a","private_key":"hush"}`, 0, "cannot sign in to Google", true},
		{keyFile(), 400, "invalid_grant", true},
		{keyFile(), 503, "503", false},
		{federationFile(t), 400, "workload identity's binding", true},
		{federationFile(t), 429, "429", false},
	} {
		wire := google(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"error":"invalid_grant"}`, c.status) }, unasked)
		storetest.WantFailure(t, onGCS(t, "gs://lake/t", gcs.Options{Credentials: secret(c.file), Wire: wire}).Put(t.Context(), "a", nil), c.want, c.permanent)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "/missing.json")
	storetest.WantFailure(t, onGCS(t, "gs://lake/t", gcs.Options{Wire: google(t, unasked, unasked)}).Put(t.Context(), "a", nil), "/missing.json", true)
}
