package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

// Wire says how requests travel. Only tests have a reason to set it.
type Wire struct {
	Transport http.RoundTripper
	// PageSize is the most entries in a page of a listing. Zero leaves it to the server.
	PageSize int
}

// pool is shared by all tables. It speaks HTTP/1.1, which gives each transfer a connection of its own.
var pool = &http.Transport{
	Proxy:                 http.ProxyFromEnvironment,
	DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	TLSHandshakeTimeout:   10 * time.Second,
	ExpectContinueTimeout: time.Second,
	MaxIdleConnsPerHost:   32,
	IdleConnTimeout:       time.Minute,
	// An object that is stored with a Content-Encoding is read as it is stored.
	DisableCompression: true,
}

// TransportWith returns a pool of its own for a server with TLS settings of its own. Its connections close soon after its last use.
func TransportWith(encryption *tls.Config) *http.Transport {
	own := pool.Clone()
	own.TLSClientConfig = encryption
	return own
}

// RoundTrip implements [http.RoundTripper].
func (w Wire) RoundTrip(request *http.Request) (*http.Response, error) {
	if w.Transport != nil {
		return w.Transport.RoundTrip(request)
	}
	return pool.RoundTrip(request)
}

// Amending is an [http.RoundTripper] that sends a changed copy of each request.
// An [http.Client] quotes the original in its errors, so a secret that Amend adds is not printed.
type Amending struct {
	Wire  Wire
	Amend func(*http.Request) error
}

// RoundTrip implements [http.RoundTripper].
func (a Amending) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if err := a.Amend(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return a.Wire.RoundTrip(request)
}

// Secret returns a credential. A nil one is not given.
type Secret func() (string, error)

// Read refuses an empty secret, which must not pass for one that is not given. The error calls it by its key.
func (s Secret) Read(key string) (string, error) {
	text, err := s()
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", fault.Usagef("%s: %w", key, err)
	}
	return text, nil
}

// IsRefusal reports whether a request that got this status would get the same later.
func IsRefusal(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return status >= 300 && status < 500 || status == http.StatusNotImplemented
	}
}

// Answered marks an error as permanent if it came with the status of a refusal.
func Answered(status int, err error) error {
	if IsRefusal(status) {
		return fault.Permanent(err)
	}
	return err
}

// Unanswered marks the failure to reach a server as permanent if waiting does not mend it.
func Unanswered(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok && fault.IsPermanent(err) {
		return request.Err // It was never sent, for want of credentials.
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Permanent(err)
	}
	if name, ok := errors.AsType[*net.DNSError](err); ok && name.IsNotFound {
		return fmt.Errorf("%w; check the table's location and the store's endpoint", err)
	}
	return err
}

// Refusal is a permanent error: what a server said, and what mends it.
func Refusal(said, advice string) error {
	return fault.Permanent(fmt.Errorf("%s; %s", strings.TrimSuffix(said, "."), advice))
}

// Missing is the error for a bucket or a container that does not exist.
func Missing(kind, name, host string) error {
	return Refusal(fmt.Sprintf("there is no %s %q at %s", kind, name, host), "create it, or correct the table's location")
}
