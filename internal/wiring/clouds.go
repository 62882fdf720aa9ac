package wiring

import (
	"errors"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
)

// shared holds one value for each set of settings, so that a process signs in to a cloud once, however many tables it has.
type shared[Settings comparable, Value any] struct {
	mu     sync.Mutex
	values map[Settings]Value
}

func (s *shared[Settings, Value]) get(settings Settings, build func(Settings) Value) Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.values[settings]; !ok {
		if s.values == nil {
			s.values = map[Settings]Value{}
		}
		s.values[settings] = build(settings)
	}
	return s.values[settings]
}

var awsChains shared[awsauth.Settings, *awsauth.Chain]

// AWS returns the credentials of every AWS service. It makes no request.
func AWS(c config.S3) (*awsauth.Chain, error) {
	key, keyErr := c.SecretAccessKey.Reveal()
	token, tokenErr := c.SessionToken.Reveal()
	settings := awsauth.Settings{Region: c.Region, AccessKeyID: c.AccessKeyID, SecretAccessKey: key, SessionToken: token}
	return awsChains.get(settings, awsauth.New), errors.Join(keyErr, tokenErr)
}
