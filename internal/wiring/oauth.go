package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

const (
	tokenTimeout = 15 * time.Second
	// assumedLife is that of a token which does not say.
	assumedLife = 5 * time.Minute
)

// oauthClient is who asks a token server for tokens.
type oauthClient struct {
	// section has its keys in the config.
	section         string
	url, id, scopes string
	secret          config.Secret
}

var bearers shared[oauthClient, *bearer]

// tokens returns the client's tokens, or the given one if it has no server.
func (c oauthClient) tokens(given config.Secret) func(context.Context) (string, error) {
	if c.url == "" {
		return func(context.Context) (string, error) { return given.Reveal() }
	}
	return bearers.get(c, func(c oauthClient) *bearer { return &bearer{client: c} }).get
}

// bearer renews a token after four fifths of its life, which is before a connection signs in again.
// If that fails, the old one serves for as long as it lasts.
type bearer struct {
	client oauthClient

	mu              sync.Mutex
	token           string
	renews, expires time.Time
}

func (b *bearer) get(ctx context.Context) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); now.After(b.renews) {
		token, err := b.client.fetch(ctx)
		if err == nil {
			b.token, b.expires = token.AccessToken, cmp.Or(token.Expiry, now.Add(assumedLife))
			b.renews = now.Add(b.expires.Sub(now) / 5 * 4)
		} else if time.Now().After(b.expires) {
			return "", err
		}
	}
	return b.token, nil
}

func (c oauthClient) fetch(ctx context.Context) (*oauth2.Token, error) {
	secret, err := c.secret.Reveal()
	if err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
	token, err := (&clientcredentials.Config{ClientID: c.id, ClientSecret: secret, TokenURL: c.url, Scopes: strings.Fields(c.scopes)}).Token(ctx)
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return token, remote.Unanswered(err)
	}
	// The rest of the answer is left out, since it may repeat the request's credentials.
	said := strings.TrimSpace(fmt.Sprintf("%s.token_url answered %s %s", c.section, answer.Response.Status, answer.ErrorCode))
	if remote.IsRefusal(answer.Response.StatusCode) {
		return nil, remote.Refusal(said, "check the client's ID and secret, which are username and password, and the scope")
	}
	return nil, errors.New(said)
}
