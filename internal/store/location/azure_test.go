package location_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/azure"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func onAzure(t *testing.T, path string, options azure.Options) store.Store {
	t.Helper()
	return open(t, path, location.Options{Azure: azure.New(options)})
}

func TestADLS(t *testing.T) {
	storetest.RunRemote(t, func(t *testing.T, wire remote.Wire) store.Store {
		t.Helper()
		return onAzure(t, "abfss://lake@account.dfs.core.windows.net/my tables/a+b/", azure.Options{Endpoint: storetest.StartADLS(t, "lake"), AccountKey: secret(storetest.AzureKey), Wire: wire})
	})
}

func TestAFolderOfADLSIsNeverAFile(t *testing.T) {
	s := onAzure(t, "az://lake/t", azure.Options{Endpoint: storetest.StartADLS(t, "lake"), AccountKey: secret(storetest.AzureKey)})
	if err := errors.Join(s.Put(t.Context(), "emptied/file", nil), s.Delete(t.Context(), "emptied/file"), s.Put(t.Context(), "file", nil)); err != nil {
		t.Fatal(err)
	}
	if found, err := s.List(t.Context(), "", ""); err != nil || len(found) != 2 || !found[0].IsDir() || found[1].IsDir() {
		t.Errorf("listed %v, with error %v", found, err)
	}
	if found, err := s.List(t.Context(), "file", ""); err != nil || len(found) != 0 {
		t.Errorf("listed %v in a file, with error %v", found, err)
	}
	if _, err := s.Get(t.Context(), "emptied"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a folder gave %v", err)
	}
}

func TestEachFormOfAzuresKeysReachesItsAccount(t *testing.T) {
	const key, usual = "AccountKey=" + storetest.AzureKey, "account.blob.core.windows.net/lake/t/a "
	for _, c := range []struct {
		options azure.Options
		want    string
	}{
		{azure.Options{Account: "account", AccountKey: secret(storetest.AzureKey + "\n")}, usual + "SharedKey account"},
		{azure.Options{Endpoint: "https://account.dfs.core.windows.net/", AccountKey: secret(storetest.AzureKey)}, usual + "SharedKey account"},
		{azure.Options{Account: "account", SASToken: secret("?sv=1&sig=a+b%2Bc%3D")}, usual + "a+b+c="},
		{azure.Options{Account: "account", SASToken: secret("https://account.blob.core.windows.net/lake?sv=1&sig=s")}, usual + "s"},
		{azure.Options{ConnectionString: secret("DefaultEndpointsProtocol=https;AccountName=account;" + key + ";")}, usual + "SharedKey account"},
		{azure.Options{ConnectionString: secret("BlobEndpoint=https://account.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=s")}, usual + "s"},
		{
			azure.Options{ConnectionString: secret("AccountName=account;" + key + ";EndpointSuffix=core.chinacloudapi.cn")},
			"account.blob.core.chinacloudapi.cn/lake/t/a SharedKey account",
		},
	} {
		c.options.Wire = storetest.Divert(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			signer, _, _ := strings.Cut(r.Header.Get("Authorization"), ":")
			if got := r.Host + r.URL.Path + " " + signer + r.FormValue("sig"); got != c.want {
				t.Errorf("sent %q, want %q", got, c.want)
			}
		}))
		if _, err := onAzure(t, "az://lake/t", c.options).Get(t.Context(), "a"); err != nil {
			t.Error(err)
		}
	}
}

func TestHalfOfAzuresCredentialsAreRefusedBeforeAnyRequest(t *testing.T) {
	for want, options := range map[string]azure.Options{
		"set azure.account":                {AccountKey: secret(storetest.AzureKey)},
		"azure.account_key: it is empty":   {Account: "account", AccountKey: secret("\n")},
		"not in base64":                    {Account: "account", AccountKey: secret("hush!")},
		"must look like sv=":               {Account: "account", SASToken: secret("hush")},
		"needs AccountName":                {ConnectionString: secret("AccountKey=hush")},
		"is not for azure.account":         {Account: "other", ConnectionString: secret("AccountName=account;AccountKey=hush")},
		"without a SAS token":              {ConnectionString: secret("BlobEndpoint=https://127.0.0.1/account?sig=hush;AccountKey=hush")},
		"needs azure.tenant_id":            {Account: "account", ClientID: "client", ClientSecret: secret("hush")},
		"azure.client_secret: it is empty": {Account: "account", TenantID: "tenant", ClientID: "client", ClientSecret: secret("")},
		"never sent without TLS":           {Endpoint: "http://127.0.0.1:1/account", TenantID: "tenant", ClientID: "client", ClientSecret: secret("hush")},
	} {
		_, err := location.Open("az://lake/t", location.Options{Azure: azure.New(options)})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAzuresFailuresNameTheFix(t *testing.T) {
	key, sas, expired := azure.Options{AccountKey: secret(storetest.AzureKey)}, azure.Options{SASToken: secret("sig=hush")}, azure.Options{SASToken: secret("se=2020-01-31T00%3A00Z&sig=hush")}
	for _, c := range []struct {
		options    azure.Options
		status     int
		code, want string
		permanent  bool
	}{
		{key, 404, "ContainerNotFound", `there is no container "lake" at account.blob.core.windows.net`, true},
		{key, 403, "AuthenticationFailed", "check the account key", true},
		{key, 403, "AuthorizationFailure", "firewall", true},
		{key, 400, "OutOfRangeInput", "azure.endpoint", true},
		{key, 403, "KeyBasedAuthenticationNotPermitted", "takes no keys", true},
		{key, 409, "BlobImmutableDueToPolicy", "BlobImmutableDueToPolicy", true},
		{key, 503, "ServerBusy", "ServerBusy", false},
		{key, 500, "OperationTimedOut", "OperationTimedOut", false},
		{sas, 403, "AuthorizationPermissionMismatch", "sp=rcwdl", true},
		{sas, 403, "AuthenticationFailed", "is whole", true},
		{sas, 0, "", "EOF", false},
		{expired, 403, "AuthenticationFailed", "the SAS token expired at 2020-01-31T00:00:00Z", true},
	} {
		c.options.Account, c.options.Wire = "account", storetest.Divert(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			storetest.AnswerAsAzure(w, c.status, c.code)
			fmt.Fprintf(w, "<Error><Message>%s</Message></Error>", r.URL)
		}))
		storetest.WantFailure(t, onAzure(t, "az://lake/t", c.options).Put(t.Context(), "a", nil), c.want, c.permanent)
	}
}

// issuer stands for a cloud's token server, and for a store that notes the tokens that it is shown. Its first token is about to expire.
type issuer struct {
	mu     sync.Mutex
	issued int
	shown  []string
}

func (i *issuer) grant(w http.ResponseWriter) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.issued++
	life := 1 + (i.issued-1)*3600
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":%d,"expires_on":"%d"}`, i.issued, life, time.Now().Unix()+int64(life))
}

func (i *issuer) note(r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.shown = append(i.shown, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// wantRenewal reads before the first token expires, and twice after.
func (i *issuer) wantRenewal(t *testing.T, s store.Store) {
	t.Helper()
	for _, pause := range []time.Duration{0, 1100 * time.Millisecond, 0} {
		time.Sleep(pause)
		if _, err := s.Get(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if got := strings.Join(i.shown, " "); got != "token-1 token-2 token-2" {
		t.Errorf("the store was shown %s", got)
	}
}

// entra returns a wire to Entra ID, whose token endpoint is exchange, and to a store.
func entra(t *testing.T, exchange, blobs http.HandlerFunc) remote.Wire {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("/{tenant}/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%[1]s/v2.0","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token"}`, "https://"+r.Host+"/"+r.PathValue("tenant"))
	})
	routes.HandleFunc("/common/discovery/instance", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"tenant_discovery_endpoint":"https://%s/tenant/v2.0/.well-known/openid-configuration"}`, r.Host)
	})
	routes.Handle("/tenant/token", exchange)
	routes.Handle("/lake/{blob}", blobs)
	return storetest.Divert(t, routes)
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAzuresTokensAreRenewed(t *testing.T) {
	for proof, options := range map[string]azure.Options{"client_secret": {ClientSecret: secret("hush")}, "client_assertion": {}} {
		t.Run(proof, func(t *testing.T) {
			t.Setenv("AZURE_FEDERATED_TOKEN_FILE", writeFile(t, "hush"))
			var i issuer
			options.Account, options.TenantID, options.ClientID = "account", "tenant", "client"
			options.Wire = entra(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue(proof) != "hush" || r.FormValue("client_id") != "client" || !strings.HasPrefix(r.FormValue("scope"), "https://storage.azure.com/") {
					t.Errorf("asked with %v", r.Form)
				}
				i.grant(w)
			}, func(_ http.ResponseWriter, r *http.Request) { i.note(r) })
			i.wantRenewal(t, onAzure(t, "az://lake/t", options))
		})
	}
}

func TestAzuresChainFindsAManagedIdentity(t *testing.T) {
	var i issuer
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/identity" {
			i.grant(w)
		} else {
			i.note(r)
		}
	}))
	defer server.Close()
	t.Setenv("IDENTITY_ENDPOINT", server.URL+"/identity")
	t.Setenv("IDENTITY_HEADER", "hush")
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "prod") // This leaves out the programs of the machine's user.
	i.wantRenewal(t, onAzure(t, "az://lake/t", azure.Options{Account: "account", Wire: storetest.Divert(t, server.Config.Handler)}))
}

func TestEntrasFailuresNameTheFix(t *testing.T) {
	for _, c := range []struct {
		status    int
		want      string
		permanent bool
	}{
		{401, "AADSTS7000222: The secret has expired; check azure.tenant_id", true},
		{503, "cannot sign in to Azure", false},
		{200, `grant the role "Storage Blob Data Contributor"`, true},
	} {
		wire := entra(t, func(w http.ResponseWriter, _ *http.Request) {
			if c.status == http.StatusOK {
				new(issuer).grant(w)
				return
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, `{"error":"invalid_client","error_description":"AADSTS7000222: The secret has expired.\r\nTrace ID: 1"}`)
		}, func(w http.ResponseWriter, _ *http.Request) {
			storetest.AnswerAsAzure(w, http.StatusForbidden, "AuthorizationPermissionMismatch")
		})
		_, err := onAzure(t, "az://lake/t", azure.Options{Account: "account", TenantID: "tenant", ClientID: "client", ClientSecret: secret("hush"), Wire: wire}).Get(t.Context(), "a")
		storetest.WantFailure(t, err, c.want, c.permanent)
	}
}
