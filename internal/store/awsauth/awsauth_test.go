package awsauth_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.RunOnLoopback(m) }

const role = "arn:aws:iam::111122223333:role/ingest"

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// isolate gives the chain a profile, and makes handler stand for every server that the chain may ask.
func isolate(t *testing.T, profile string, handler http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL)
	t.Setenv("AWS_ENDPOINT_URL_SSO", server.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	t.Setenv("AWS_CONFIG_FILE", writeFile(t, profile))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", writeFile(t, ""))
}

func useWebIdentity(t *testing.T) {
	t.Helper()
	t.Setenv("AWS_ROLE_ARN", role)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeFile(t, "hush"))
}

func grant(w http.ResponseWriter, r *http.Request, id string, life time.Duration) {
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>hush</SecretAccessKey>
		<SessionToken>hush</SessionToken><Expiration>%[3]s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), id, time.Now().Add(life).UTC().Format(time.RFC3339))
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
	}
}

func wantKeys(t *testing.T, chain *awsauth.Chain, ids ...string) {
	t.Helper()
	for _, want := range ids {
		if keys, err := chain.Retrieve(t.Context()); err != nil || keys.AccessKeyID != want {
			t.Errorf("got key %q and %v, want %q", keys.AccessKeyID, err, want)
		}
	}
}

func TestExplicitKeysAskNobody(t *testing.T) {
	isolate(t, "", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) })
	useWebIdentity(t)
	wantKeys(t, awsauth.New(awsauth.Settings{AccessKeyID: "given", SecretAccessKey: "hush"}), "given")
	for _, half := range []awsauth.Settings{{AccessKeyID: "given"}, {SecretAccessKey: "hush"}} {
		if _, err := awsauth.New(half).Retrieve(t.Context()); !fault.IsUsage(err) {
			t.Errorf("half a key gave %v", err)
		}
	}
}

func TestAWebIdentityIsExchangedAgainBeforeItExpires(t *testing.T) {
	var issued atomic.Int64
	isolate(t, "", func(w http.ResponseWriter, r *http.Request) {
		n := issued.Add(1)
		grant(w, r, fmt.Sprint("key-", n), time.Minute+time.Duration(n-1)*time.Hour)
	})
	useWebIdentity(t)
	wantKeys(t, awsauth.New(awsauth.Settings{}), "key-1", "key-2", "key-2")
}

const profileWithRole = "[default]\nregion=eu-west-1\nrole_arn=" + role + "\nsource_profile=base\n[profile base]\naws_access_key_id=base\naws_secret_access_key=hush\n"

func TestAProfileAssumesItsRole(t *testing.T) {
	isolate(t, profileWithRole, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != role || !strings.Contains(r.Header.Get("Authorization"), "Credential=base/") {
			t.Errorf("asked for %s %v", r.URL, r.Form)
		}
		grant(w, r, "assumed", time.Hour)
	})
	chain := awsauth.New(awsauth.Settings{})
	wantKeys(t, chain, "assumed")
	if c, err := chain.Config(t.Context()); err != nil || c.Region != "eu-west-1" {
		t.Errorf("got region %q and %v", c.Region, err)
	}
}

func TestAFailureNamesItsSource(t *testing.T) {
	for name, c := range map[string]struct {
		profile     string
		webIdentity bool
		answer      http.HandlerFunc
		want        string
		permanent   bool
	}{
		"trust policy":  {"", true, refuse(403, "AccessDenied"), "trust policy names this service account", true},
		"outage of STS": {"", true, refuse(503, "ServiceUnavailable"), "the web identity", false},
		"role":          {profileWithRole, false, refuse(403, "AccessDenied"), "sts:AssumeRole", true},
		"no login": {
			"[default]\nsso_start_url=https://127.0.0.1/start\nsso_region=eu-west-1\nsso_account_id=111122223333\nsso_role_name=r\n",
			false, refuse(403, "AccessDenied"), "aws sso login", true,
		},
		"process":        {"[default]\ncredential_process=echo SecretAccessKey=hush\n", false, refuse(403, "AccessDenied"), "credential_process", true},
		"broken profile": {"[default]\nrole_arn=" + role + "\nsource_profile=gone\n", false, refuse(403, "AccessDenied"), "gone", true},
		"nothing":        {"", false, http.NotFound, "found no AWS credentials", true},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, c.profile, c.answer)
			if c.webIdentity {
				useWebIdentity(t)
			}
			_, err := awsauth.New(awsauth.Settings{}).Retrieve(t.Context())
			if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hush") ||
				fault.IsPermanent(err) != c.permanent || errors.Is(err, awsauth.ErrNone) != (name == "nothing") {
				t.Errorf("got %v, permanent: %t", err, fault.IsPermanent(err))
			}
		})
	}
}
