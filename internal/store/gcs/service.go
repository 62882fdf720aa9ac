package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

const exchangeTimeout = 15 * time.Second

// Options say how to reach Google Cloud Storage.
type Options struct {
	// Endpoint is the server's URL, if it is not the usual one.
	Endpoint string
	// Emulator is the address or URL of a server that is sent no credentials. It overrides Endpoint.
	Emulator string
	// Credentials are the JSON of a key file. Without them, Application Default Credentials are used.
	Credentials remote.Secret
	Wire        remote.Wire
}

// Service opens buckets, which share one sign-in.
type Service struct {
	options Options

	mu     sync.Mutex
	tokens auth.TokenProvider
}

// New reads no secret and makes no request.
func New(options Options) *Service { return &Service{options: options} }

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`)

// silent keeps Google's libraries from logging requests, tokens and all, when a variable tells them to.
var silent = slog.New(slog.DiscardHandler)

// Open returns the store under prefix.
func (s *Service) Open(name, prefix string) (store.Store, error) {
	if !bucketName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a bucket, which has 3 or more lower-case letters, digits, and inner dots, hyphens and underscores", name)
	}
	o := s.options
	if o.Emulator != "" && !strings.Contains(o.Emulator, "://") {
		o.Emulator = "http://" + o.Emulator
	}
	endpoint, err := url.Parse(cmp.Or(o.Emulator, o.Endpoint, "https://storage.googleapis.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("gcs.endpoint must be a URL such as https://storage.googleapis.com, and gcs.emulator an address such as localhost:4443")
	}
	client := &http.Client{
		Transport: remote.Amending{Wire: o.Wire, Amend: s.amend},
		// A redirect would take the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	api, err := storage.NewService(context.Background(), option.WithHTTPClient(client), option.WithLogger(silent),
		option.WithEndpoint(endpoint.Scheme+"://"+endpoint.Host+"/storage/v1/"))
	if err != nil {
		return nil, err
	}
	return remote.New(&bucket{name: name, host: endpoint.Host, objects: api.Objects, pageSize: int64(o.Wire.PageSize)}, "gs://"+name, prefix), nil
}

func (s *Service) amend(request *http.Request) error {
	if request.URL.Query().Get("alt") == "media" {
		// Google would otherwise unpack an object that is stored with this encoding, and ignore the range.
		request.Header.Set("Accept-Encoding", "gzip")
	}
	if s.options.Emulator != "" {
		return nil
	}
	tokens, err := s.signIn()
	if err != nil {
		return err
	}
	token, err := tokens.Token(request.Context())
	if err != nil {
		return cmp.Or(request.Context().Err(), explainExchange(err))
	}
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return nil
}

// signIn keeps no failure, since somebody may mend the file.
func (s *Service) signIn() (auth.TokenProvider, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens == nil {
		found, err := findCredentials(s.options)
		if err != nil {
			return nil, remote.Refusal("found no Google credentials that can be used ("+oneLine(err.Error())+")",
				"set GOOGLE_APPLICATION_CREDENTIALS or gcs.credentials_file, give the pod or machine an identity, or run 'gcloud auth application-default login'")
		}
		s.tokens = found
	}
	return s.tokens, nil
}

func findCredentials(o Options) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{
		Scopes: []string{storage.DevstorageReadWriteScope}, Logger: silent, DisableAsyncRefresh: true,
		Client: &http.Client{Transport: outages{o.Wire}, Timeout: exchangeTimeout},
	}
	if o.Credentials == nil {
		return credentials.DetectDefault(options)
	}
	text, err := o.Credentials.Read("gcs.credentials")
	if err != nil {
		return nil, err
	}
	var file struct{ Type credentials.CredType }
	if json.Unmarshal([]byte(text), &file) != nil || file.Type == "" {
		return nil, errors.New("gcs.credentials is not the JSON of a key file")
	}
	return credentials.NewCredentialsFromJSON(file.Type, []byte(text), options)
}

// outages is an [http.RoundTripper] under which a token server that is down fails as one that is out of reach.
// Some of the library's errors have the status only in their text.
type outages struct{ http.RoundTripper }

func (o outages) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := o.RoundTripper.RoundTrip(request)
	if err == nil && answer.StatusCode >= http.StatusBadRequest && !remote.IsRefusal(answer.StatusCode) {
		answer.Body.Close()
		return nil, errors.New(answer.Status)
	}
	return answer, err
}

func explainExchange(err error) error {
	said := "cannot sign in to Google: " + oneLine(err.Error())
	if errors.As(err, new(*url.Error)) {
		return errors.New(said)
	} else if answer, ok := errors.AsType[*metadata.Error](err); ok && !remote.IsRefusal(answer.Code) {
		return errors.New(said)
	}
	return remote.Refusal(said, "check that the key, the login or the workload identity's binding is still valid, and this machine's clock")
}
