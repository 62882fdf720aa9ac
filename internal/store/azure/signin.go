package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// signIn is a way to show Azure who we are.
type signIn interface {
	open(a account, name string, wire remote.Wire) (*container.Client, error)
	// advice says what to do if Azure does not believe us, and rightsAdvice if it does, and refuses.
	advice() string
	rightsAdvice() string
}

func (s *Service) signIn(o Options) (signIn, error) {
	switch {
	case o.AccountKey != nil:
		key, err := o.AccountKey.Read("azure.account_key")
		return accountKey(key), err
	case o.SASToken != nil:
		_, err := sasToken(o.SASToken).read()
		return sasToken(o.SASToken), err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.identity == nil {
		found, err := findIdentity(o)
		if err != nil {
			return nil, fmt.Errorf("cannot sign in to Azure: %w", err)
		}
		s.identity = found
	}
	return identity{s.identity}, nil
}

func clientOptions(transport http.RoundTripper) azcore.ClientOptions {
	return azcore.ClientOptions{
		Retry: policy.RetryOptions{MaxRetries: -1},
		// A redirect would take the credentials to another host.
		Transport: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

type accountKey string

func (k accountKey) open(a account, name string, wire remote.Wire) (*container.Client, error) {
	key, err := container.NewSharedKeyCredential(a.name, string(k))
	if err != nil {
		return nil, errors.New("the Azure account key is not in base64; copy it again from the account's access keys")
	}
	return container.NewClientWithSharedKeyCredential(a.url().JoinPath(name).String(), key, &container.ClientOptions{ClientOptions: clientOptions(wire)})
}

func (accountKey) advice() string {
	return "check the account key, which may have been rotated, and this machine's clock"
}

func (accountKey) rightsAdvice() string { return "check that the account is enabled for writing" }

type sasToken remote.Secret

func (t sasToken) read() (url.Values, error) {
	text, err := remote.Secret(t).Read("azure.sas_token")
	if err != nil {
		return nil, err
	}
	// All that comes before a question mark is left out, so a whole SAS URL will do. A plus is a letter of the signature.
	values, err := url.ParseQuery(strings.ReplaceAll(text[strings.Index(text, "?")+1:], "+", "%2B"))
	if err != nil || !values.Has("sig") {
		return nil, fault.Usagef("the Azure SAS token must look like sv=…&sp=…&sig=…")
	}
	return values, nil
}

// open adds the token below the SDK, so that none of its URLs and errors has it.
func (t sasToken) open(a account, name string, wire remote.Wire) (*container.Client, error) {
	signing := remote.Amending{Wire: wire, Amend: func(request *http.Request) error {
		values, err := t.read()
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+values.Encode(), "&")
		return err
	}}
	return container.NewClientWithNoCredential(a.url().JoinPath(name).String(), &container.ClientOptions{ClientOptions: clientOptions(signing)})
}

func (t sasToken) advice() string {
	values, _ := t.read()
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if end, err := time.Parse(layout, values.Get("se")); err == nil && end.Before(time.Now()) {
			return fmt.Sprintf("the SAS token expired at %s, so make a new one", end.Format(time.RFC3339))
		}
	}
	return "check that the SAS token is whole, and is for this container"
}

func (sasToken) rightsAdvice() string {
	return "make a SAS token for the container that can read, create, write, delete and list (sp=rcwdl)"
}

// identity has tokens from Entra ID, which the SDK renews before they expire.
type identity struct{ azcore.TokenCredential }

// findIdentity takes the SDK's chain only if nothing names an identity. The chain passes over one
// that is half given, and would go on to the machine's.
func findIdentity(o Options) (azcore.TokenCredential, error) {
	once := clientOptions(o.Wire)
	patient := azcore.ClientOptions{Transport: once.Transport} // A machine's identity is slow to appear, and the SDK knows how slow.
	switch tokenFile := os.Getenv("AZURE_FEDERATED_TOKEN_FILE"); {
	case o.ClientSecret != nil:
		secret, err := o.ClientSecret.Read("azure.client_secret")
		if err != nil || o.TenantID == "" || o.ClientID == "" {
			return nil, cmp.Or(err, errors.New("azure.client_secret needs azure.tenant_id and azure.client_id"))
		}
		return azidentity.NewClientSecretCredential(o.TenantID, o.ClientID, secret, &azidentity.ClientSecretCredentialOptions{ClientOptions: once})
	case os.Getenv("AZURE_CLIENT_CERTIFICATE_PATH") != "":
		return azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: once})
	case tokenFile != "":
		if _, err := os.Stat(tokenFile); err != nil || o.TenantID == "" || o.ClientID == "" {
			return nil, cmp.Or(err, errors.New("a workload identity needs AZURE_TENANT_ID and AZURE_CLIENT_ID; annotate the service account with azure.workload.identity/client-id"))
		}
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: once, TenantID: o.TenantID, ClientID: o.ClientID})
	case o.ClientID != "":
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: patient, ID: azidentity.ClientID(o.ClientID)})
	default:
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: patient, TenantID: o.TenantID})
	}
}

func (i identity) open(a account, name string, wire remote.Wire) (*container.Client, error) {
	if a.url().Scheme != "https" {
		return nil, errors.New("a token of Entra ID is never sent without TLS; give an https endpoint, or azure.account_key")
	}
	return container.NewClient(a.url().JoinPath(name).String(), i, &container.ClientOptions{ClientOptions: clientOptions(wire)})
}

// GetToken puts the SDK's page of an error on one line.
func (i identity) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := i.TokenCredential.GetToken(ctx, options)
	if err == nil || ctx.Err() != nil {
		return token, err
	}
	said := strings.Join(strings.Fields(err.Error()), " ")
	failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok {
		return token, remote.Refusal("found no Azure credentials ("+said+")", "set azure.account_key, azure.sas_token or azure.client_secret, give the pod or machine an identity, or run 'az login'")
	} else if failure.RawResponse == nil {
		return token, fmt.Errorf("cannot sign in to Azure: %s", said)
	}
	var answer struct {
		Description string `json:"error_description"`
	}
	body, _ := runtime.Payload(failure.RawResponse)
	_ = json.Unmarshal(body, &answer) // Without a description, the status has to do.
	reason, _, _ := strings.Cut(answer.Description, "\r")
	said = "cannot sign in to Azure: " + cmp.Or(reason, failure.RawResponse.Status)
	if remote.IsRefusal(failure.RawResponse.StatusCode) {
		return token, remote.Refusal(said, "check azure.tenant_id, azure.client_id, and the client's secret or federated credential")
	}
	return token, errors.New(said)
}

func (identity) advice() string {
	return "check that the identity is of the storage account's tenant, and this machine's clock"
}

func (identity) rightsAdvice() string {
	return `grant the role "Storage Blob Data Contributor" on the container, which can take minutes to apply`
}
