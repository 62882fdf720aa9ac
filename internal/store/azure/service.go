package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// Options say how to reach a storage account. Of the ways to sign in, the first that is given counts.
type Options struct {
	// Account is that of locations which name none. Endpoint is the URL of its Blob service, if that is not the usual one.
	Account, Endpoint string

	ConnectionString, AccountKey remote.Secret
	// SASToken is read for each request, so that it can be renewed.
	SASToken remote.Secret
	// Without any of those, Entra ID gives tokens: for this secret, or else for what Azure's own variables and chain find.
	TenantID, ClientID string
	ClientSecret       remote.Secret

	Wire remote.Wire
}

// Service opens containers, which share one sign-in.
type Service struct {
	options Options

	mu       sync.Mutex
	identity azcore.TokenCredential
}

// New reads no secret and makes no request.
func New(options Options) *Service { return &Service{options: options} }

var (
	containerName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	// accountHost gives an account, and the domain of its cloud.
	accountHost = regexp.MustCompile(`^([a-z0-9]+)\.(?:privatelink\.)?(?:blob|dfs)\.([a-z0-9.-]+)$`)
	// clouds are the only domains that a location can send credentials to, unless the endpoint is in another.
	clouds = []string{"core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn"}
)

// account is where a storage account is.
type account struct {
	name, cloud string
	// endpoint is nil for the usual one.
	endpoint *url.URL
}

func (a account) url() *url.URL {
	return cmp.Or(a.endpoint, &url.URL{Scheme: "https", Host: a.name + ".blob." + a.cloud})
}

// Open returns the store under prefix. authority is a container, or container@account.dfs.core.windows.net.
// However a table is spelled, its store has the one abfss:// location that query engines know.
func (s *Service) Open(authority, prefix string) (store.Store, error) {
	name, host, _ := strings.Cut(authority, "@")
	if !containerName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a container, which has 3 to 63 lower-case letters, digits and inner hyphens", name)
	}
	options, err := s.options.withConnectionString()
	if err != nil {
		return nil, err
	}
	a, err := options.locate(host)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name, host: a.url().Host, pageSize: int32(options.Wire.PageSize)}
	b.signIn, err = s.signIn(options)
	if err == nil {
		b.client, err = b.signIn.open(a, name, options.Wire)
	}
	if err != nil {
		return nil, err
	}
	return remote.New(b, fmt.Sprintf("abfss://%s@%s.dfs.%s", name, a.name, a.cloud), prefix), nil
}

// withConnectionString replaces the options that a connection string gives. Its errors do not quote it.
func (o Options) withConnectionString() (Options, error) {
	if o.ConnectionString == nil {
		return o, nil
	}
	text, err := o.ConnectionString.Read("azure.connection_string")
	if err != nil {
		return o, err
	}
	parts := map[string]string{}
	for part := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[strings.ToLower(key)] = value
	}
	secret := func(key string) remote.Secret {
		if parts[key] == "" {
			return nil
		}
		return func() (string, error) { return parts[key], nil }
	}
	o.AccountKey, o.SASToken = secret("accountkey"), secret("sharedaccesssignature")
	name := parts["accountname"]
	switch {
	case o.AccountKey == nil && o.SASToken == nil || name == "" && parts["blobendpoint"] == "":
		return o, errors.New("azure.connection_string needs AccountName or BlobEndpoint, and AccountKey or SharedAccessSignature")
	case name != "" && o.Account != "" && name != o.Account:
		return o, fmt.Errorf("azure.connection_string is not for azure.account, %q; unset one of them", o.Account)
	}
	o.Account, o.Endpoint = cmp.Or(name, o.Account), cmp.Or(o.Endpoint, parts["blobendpoint"])
	if o.Endpoint == "" {
		o.Endpoint = fmt.Sprintf("%s://%s.blob.%s", cmp.Or(parts["defaultendpointsprotocol"], "https"), name, cmp.Or(parts["endpointsuffix"], clouds[0]))
	}
	return o, nil
}

// configured returns the account that the options describe. Its name may be empty.
func (o Options) configured() (account, error) {
	a := account{name: o.Account, cloud: clouds[0]}
	if o.Endpoint == "" {
		return a, nil
	}
	endpoint, err := url.Parse(o.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.RawQuery != "" || endpoint.User != nil {
		return a, errors.New("the Azure endpoint must be a URL such as https://account.blob.core.windows.net, without a SAS token")
	}
	a.endpoint = endpoint
	if match := accountHost.FindStringSubmatch(endpoint.Host); match == nil {
		a.name = cmp.Or(a.name, strings.Trim(endpoint.Path, "/")) // An emulator has the account in its path.
	} else if a.name != "" && a.name != match[1] {
		return a, fmt.Errorf("the Azure endpoint is that of account %q, and azure.account is %q; correct one of them", match[1], a.name)
	} else {
		a.name, a.cloud = match[1], match[2]
		endpoint.Host = strings.Replace(endpoint.Host, ".dfs.", ".blob.", 1)
	}
	return a, nil
}

// locate returns the account of a location whose host is given, or empty.
func (o Options) locate(host string) (account, error) {
	a, err := o.configured()
	if err != nil {
		return a, err
	}
	if host != "" {
		match := accountHost.FindStringSubmatch(host)
		if match == nil || match[2] != a.cloud && !slices.Contains(clouds, match[2]) {
			return a, fmt.Errorf("%q is not the host of a storage account; write abfss://container@account.dfs.core.windows.net/prefix", host)
		}
		if a.name != "" && a.name != match[1] {
			if o.AccountKey != nil || o.SASToken != nil {
				return a, fmt.Errorf("the location is in account %q, and the Azure credentials are for %q; give that account's, or an identity that reaches both", match[1], a.name)
			}
			a.endpoint = nil
		}
		a.name, a.cloud = match[1], match[2]
	}
	if !accountName.MatchString(a.name) {
		return a, errors.New("the location names no storage account; set azure.account to its name, or write abfss://container@account.dfs.core.windows.net/prefix")
	}
	return a, nil
}
