// Package registry reads records framed for a Confluent-compatible Schema
// Registry, and fetches the schemas that they name.
//
// It keeps two kinds of failure apart. Only the registry's own word that it
// has no such schema condemns a record. Any other failure is an outage: it is
// never remembered, and says nothing about the record.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

// Options say where a registry is and how to sign in to it.
type Options struct {
	// URL may hold a user and password, which apply if Username is empty.
	URL                string
	Username, Password string
	// Token returns a bearer token. It is called for each request.
	Token func(context.Context) (string, error)
	// LogicalCluster and IdentityPoolID tell Confluent Cloud what a token is for.
	LogicalCluster, IdentityPoolID string
	TLS                            *tls.Config
}

// Client asks one registry for schemas. It is safe for concurrent use.
type Client struct {
	api *sr.Client
	// url has no credentials in it.
	url string
}

// New checks the options. It sends no request.
func New(opts Options) (*Client, error) {
	// The URL is never quoted: in one that is malformed, a password could be anywhere.
	u, err := url.Parse(opts.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the schema registry's URL must look like https://host:8081, with any password in it percent-encoded")
	}
	if opts.Username == "" && u.User != nil {
		opts.Username = u.User.Username()
		if password, ok := u.User.Password(); ok {
			opts.Password = password
		}
	}
	u.User = nil

	settings := []sr.ClientOpt{sr.URLs(u.String()), sr.UserAgent("qbeast-ingest"), sr.DialTLSConfig(opts.TLS)}
	switch {
	case opts.Username != "" && opts.Token != nil:
		return nil, errors.New("the schema registry has both a username and a token; keep one")
	case opts.Username != "":
		settings = append(settings, sr.BasicAuth(opts.Username, opts.Password))
	case opts.Password != "":
		return nil, errors.New("the schema registry has a password but no username")
	case opts.Token != nil:
		settings = append(settings, sr.PreReq(opts.addToken))
	}
	api, err := sr.NewClient(settings...)
	if err != nil {
		return nil, fmt.Errorf("schema registry %s: %w", u, err)
	}
	return &Client{api: api, url: u.String()}, nil
}

func (o Options) addToken(request *http.Request) error {
	token, err := o.Token(request.Context())
	if err != nil {
		return fmt.Errorf("get the token: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	if o.LogicalCluster != "" {
		request.Header.Set("Target-Sr-Cluster", o.LogicalCluster)
	}
	if o.IdentityPoolID != "" {
		request.Header.Set("Confluent-Identity-Pool-Id", o.IdentityPoolID)
	}
	return nil
}

// Ping reports whether the registry answers the request that ingestion makes.
func (c *Client) Ping(ctx context.Context) error {
	if _, err := c.api.SchemaByID(ctx, math.MaxInt32); err != nil && !denies(err, sr.ErrSchemaNotFound) {
		return c.outage(err)
	}
	return nil
}

// Source is the text of a schema and of all that it refers to.
type Source struct {
	Type sr.SchemaType
	Text string
	// Imports are ordered so that each follows those it refers to.
	Imports []Import
}

// Import is a schema under the name by which another refers to it.
type Import struct{ Name, Text string }

// errMissing is wrapped by the error for a schema that the registry says it does not have.
var errMissing = errors.New("is not in the registry")

func missing(id int32) error {
	return &decode.Error{Reason: fmt.Errorf("the record's schema %w", errMissing), Excerpt: fmt.Sprintf("ID %d", id)}
}

// fetch returns an error that either wraps errMissing or is an outage.
func (c *Client) fetch(ctx context.Context, key schemaKey, role Role) (Source, error) {
	id := key.id
	s, err := c.schemaByID(ctx, key, role)
	switch {
	case denies(err, sr.ErrSchemaNotFound):
		return Source{}, missing(id)
	case err != nil:
		return Source{}, c.outage(err)
	case s.Schema.Schema == "":
		return Source{}, c.outage(errNoText)
	}
	source := Source{Type: s.Type, Text: s.Schema.Schema}
	// Records outlive the soft deletion of what their schema refers to.
	err = c.follow(sr.WithParams(ctx, sr.ShowDeleted), &source, s, map[sr.SchemaReference]bool{})
	if errors.Is(err, errMissing) {
		err = &decode.Error{Reason: fmt.Errorf("schema %d: %w", id, err)}
	}
	return source, err
}

// schemaByID names the topic's subject, as Confluent's deserializers do. Each schema context has IDs
// of its own, and the registry answers from the context that has the ID under that subject.
func (c *Client) schemaByID(ctx context.Context, key schemaKey, role Role) (s sr.SubjectSchema, err error) {
	path := fmt.Sprint("/schemas/ids/", key.id)
	if key.topic != "" {
		err = c.api.Do(sr.WithParams(ctx, sr.Subject(key.topic+string(role))), http.MethodGet, path, nil, &s)
		if !denies(err, sr.ErrSchemaNotFound, sr.ErrSubjectNotFound) {
			return s, err
		}
	}
	// The producer may name its subjects in another way.
	err = c.api.Do(ctx, http.MethodGet, path, nil, &s)
	return s, err
}

// inContextOf puts a subject that names no context in that of another. A context is a prefix such as ":.staging:".
func inContextOf(other, subject string) string {
	name, ok := strings.CutPrefix(other, ":.")
	if !ok || strings.HasPrefix(subject, ":.") {
		return subject
	}
	name, _, _ = strings.Cut(name, ":")
	return ":." + name + ":" + subject
}

var errNoText = errors.New("its answer holds no schema; check the URL")

// follow adds to source all that a schema refers to.
func (c *Client) follow(ctx context.Context, source *Source, from sr.SubjectSchema, seen map[sr.SchemaReference]bool) error {
	for _, ref := range from.References {
		ref.Subject = inContextOf(from.Subject, ref.Subject)
		if seen[ref] {
			continue
		}
		seen[ref] = true
		s, err := c.api.SchemaByVersion(ctx, ref.Subject, ref.Version)
		switch {
		case denies(err, sr.ErrSubjectNotFound, sr.ErrVersionNotFound, sr.ErrSchemaNotFound):
			return fmt.Errorf("it refers to version %d of subject %q, which %w", ref.Version, ref.Subject, errMissing)
		case err != nil:
			return c.outage(err)
		case s.Schema.Schema == "":
			return c.outage(errNoText)
		}
		s.Subject = ref.Subject
		if err := c.follow(ctx, source, s, seen); err != nil {
			return err
		}
		source.Imports = append(source.Imports, Import{ref.Name, s.Schema.Schema})
	}
	return nil
}

// denies reports whether err is one of the registry's own 404s, rather than a proxy's.
func denies(err error, codes ...*sr.Error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && response.StatusCode == http.StatusNotFound && slices.Contains(codes, response.SchemaError())
}

func (c *Client) outage(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return fmt.Errorf("schema registry %s: %w", c.url, err)
	}
	// The body is left out: a proxy's may be a whole page, or repeat the request's credentials.
	var advice string
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check the username and password, or the token"
	case http.StatusNotFound:
		advice = "; check the URL"
	}
	return fmt.Errorf("schema registry %s answered %d %s%s", c.url, response.StatusCode, http.StatusText(response.StatusCode), advice)
}
