package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Webhook returns a hook that posts a [Commit] to a URL, with a bearer token
// unless that is empty. A 2xx status allows the commit, and the body may hold [Tags] as JSON.
func Webhook(name, url, token string) Hook { return webhook{name, url, token} }

type webhook struct{ name, url, token string }

// A redirect would turn the POST into a GET, whose success would approve a commit that nobody saw.
var webhookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (w webhook) Name() string { return w.name }

func (w webhook) PreCommit(ctx context.Context, commit Commit) (Tags, error) {
	tags, err := w.post(ctx, commit)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // The URL may hold a secret.
	}
	return tags, err
}

func (w webhook) post(ctx context.Context, commit Commit) (Tags, error) {
	body, err := json.Marshal(commit)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if w.token != "" {
		request.Header.Set("Authorization", "Bearer "+w.token)
	}
	response, err := webhookClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer reply
	if _, err := io.Copy(&answer, io.LimitReader(response.Body, maxReplyBytes+1)); err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("it answered with status %d%s", response.StatusCode, answer.excerpt())
	}
	return answer.tags()
}
