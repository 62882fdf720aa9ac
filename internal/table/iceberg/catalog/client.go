// Package catalog speaks to the servers that name Iceberg tables: REST catalogs and AWS Glue.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

const (
	requestTimeout = 20 * time.Second
	// largestAnswer is far more than any table's metadata.
	largestAnswer = 256 << 20
)

// Server is a catalog of many tables. It is safe for concurrent use, and makes no request until it is asked to.
type Server interface {
	// Table returns the place of one table, which need not exist. Its own files are kept in files.
	Table(name Name, files iceberg.Files) iceberg.Catalog
	// Ping fails unless the server answers, and takes the credentials.
	Ping(ctx context.Context) error
}

// Name is a table's, after the levels of its namespace.
type Name []string

// ParseName splits a name at its dots.
func ParseName(text string) Name { return strings.Split(text, ".") }

func (n Name) namespace() []string { return n[:len(n)-1] }

func (n Name) table() string { return n[len(n)-1] }

func (n Name) String() string { return strings.Join(n, ".") }

// Auth proves who sends a request.
type Auth interface {
	sign(r *http.Request, body []byte, client *http.Client) error
}

// Bearer gives a token for each request.
type Bearer func() (string, error)

func (b Bearer) sign(r *http.Request, _ []byte, _ *http.Client) error {
	token, err := b()
	r.Header.Set("Authorization", "Bearer "+token)
	return err
}

// OAuth gets tokens for client credentials, and keeps each until it expires or is refused.
type OAuth struct {
	TokenURL, ClientID string
	ClientSecret       func() (string, error)
	Scopes             []string

	mu    sync.Mutex
	token *oauth2.Token
}

func (o *OAuth) sign(r *http.Request, _ []byte, client *http.Client) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.token.Valid() {
		secret, err := o.ClientSecret()
		if err != nil {
			return err
		}
		source := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: o.Scopes}
		o.token, err = source.Token(context.WithValue(r.Context(), oauth2.HTTPClient, client))
		if denial, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its body may repeat the secret.
			status := denial.Response.StatusCode
			return classify(status, fmt.Errorf("%s gives no OAuth token, and answers %d %s; check catalog.client_id, client_secret, scopes and token_url",
				o.TokenURL, status, cmp.Or(denial.ErrorCode, http.StatusText(status))))
		} else if err != nil {
			return err
		}
	}
	r.Header.Set("Authorization", "Bearer "+o.token.AccessToken)
	return nil
}

func (o *OAuth) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.token = nil
}

// SigV4 signs requests as AWS's services want them.
type SigV4 struct {
	Service string
	// Settings gives the region and the credentials.
	Settings func(context.Context) (aws.Config, error)
}

func (s SigV4) settings(ctx context.Context) (aws.Config, error) {
	settings, err := s.Settings(ctx)
	if err == nil && settings.Region == "" {
		err = fault.Usagef("the catalog's AWS region is not known; set catalog.region or AWS_REGION")
	}
	return settings, err
}

func (s SigV4) sign(r *http.Request, body []byte, _ *http.Client) error {
	settings, err := s.settings(r.Context())
	if err != nil {
		return err
	}
	keys, err := settings.Credentials.Retrieve(r.Context())
	if err != nil {
		return err
	}
	sum := sha256.Sum256(body)
	r.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	return v4.NewSigner().SignHTTP(r.Context(), keys, r, hex.EncodeToString(sum[:]), s.Service, settings.Region, time.Now())
}

// client makes one attempt at each call. Only its caller knows what is safe to repeat.
type client struct {
	http *http.Client
	// auth is nil for a server that asks for none.
	auth Auth
}

func newClient(transport http.RoundTripper, auth Auth) client {
	// A redirect would turn a commit into a GET, which succeeds.
	return client{&http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, auth}
}

// refusalError is a server's answer that is not a success.
type refusalError struct {
	status        int
	kind, message string
}

func (e *refusalError) Error() string {
	return fmt.Sprintf("the catalog answers %d %s: %.300s", e.status, cmp.Or(e.kind, http.StatusText(e.status)), e.message)
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*refusalError](err)
	return ok && refusal.status == status
}

func hasKind(err error, kind string) bool {
	refusal, ok := errors.AsType[*refusalError](err)
	return ok && refusal.kind == kind
}

// classify marks the answers that waiting does not mend.
func classify(status int, err error) error {
	mayPass := status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	if mayPass || hasKind(err, "ThrottlingException") || hasKind(err, "ConcurrentModificationException") || hasKind(err, "OperationTimeoutException") {
		return err
	}
	return fault.Permanent(err)
}

// call sends question as JSON, or makes a GET if it is nil. It reads the answer into answer, unless that is nil.
func (c client) call(ctx context.Context, url string, header http.Header, question, answer any) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method, body := http.MethodGet, []byte(nil)
	if question != nil {
		method = http.MethodPost
		if body, err = json.Marshal(question); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	request.Header.Set("User-Agent", "qbeast-ingest")
	if c.auth != nil {
		if err := c.auth.sign(request, body, c.http); err != nil {
			return err
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	if oauth, ok := c.auth.(*OAuth); ok && response.StatusCode == http.StatusUnauthorized {
		oauth.forget()
	}
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return fault.Permanent(fmt.Errorf("%w; %s", refusalOf(response, text), adviceOn(c.auth)))
	case response.StatusCode/100 != 2:
		return classify(response.StatusCode, refusalOf(response, text))
	case answer != nil && json.Unmarshal(text, answer) != nil:
		return fault.Permanent(fmt.Errorf("%s does not answer as a catalog does; check catalog.uri and catalog.type", request.URL.Redacted()))
	default:
		return nil
	}
}

// adviceOn says what to do about a request that was not let in.
func adviceOn(auth Auth) string {
	switch auth.(type) {
	case Bearer:
		return "check catalog.token, and its rights"
	case *OAuth:
		return "check catalog.scopes, and the rights of catalog.client_id"
	case SigV4:
		return "check the AWS credentials, their rights and catalog.region"
	default:
		return "set catalog.token, client_id or signing_name"
	}
}

// refusalOf reads an error in the form of a REST catalog's, or of AWS's.
func refusalOf(response *http.Response, text []byte) *refusalError {
	var said struct {
		Error   struct{ Type, Message string }
		Type    string `json:"__type"`
		Message string
	}
	_ = json.Unmarshal(text, &said) // A proxy's page says no more than its status.
	kind, _, _ := strings.Cut(cmp.Or(said.Error.Type, said.Type, response.Header.Get("X-Amzn-Errortype")), ":")
	message := cmp.Or(said.Error.Message, said.Message, response.Request.URL.Path)
	if _, token, _ := strings.Cut(response.Request.Header.Get("Authorization"), "Bearer "); token != "" {
		message = strings.ReplaceAll(message, token, "***")
	}
	if token := response.Request.Header.Get("X-Amz-Security-Token"); token != "" { // AWS repeats a request whose signature is wrong.
		message = strings.ReplaceAll(message, token, "***")
	}
	return &refusalError{response.StatusCode, kind[strings.LastIndex(kind, "#")+1:], message}
}
