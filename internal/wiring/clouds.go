package wiring

import (
	"errors"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/azure"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/gcs"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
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

var (
	awsChains     shared[awsauth.Settings, *awsauth.Chain]
	azureServices shared[config.Azure, *azure.Service]
	gcsServices   shared[config.GCS, *gcs.Service]
)

// AWS returns the credentials of every AWS service. It makes no request.
func AWS(c config.S3) (*awsauth.Chain, error) {
	key, keyErr := c.SecretAccessKey.Reveal()
	token, tokenErr := c.SessionToken.Reveal()
	settings := awsauth.Settings{Region: c.Region, AccessKeyID: c.AccessKeyID, SecretAccessKey: key, SessionToken: token}
	return awsChains.get(settings, awsauth.New), errors.Join(keyErr, tokenErr)
}

func storeOptions(c config.Config) (location.Options, error) {
	chain, err := AWS(c.S3)
	return location.Options{
		S3:    s3.Options{Endpoint: c.S3.Endpoint, Region: c.S3.Region, KMSKeyID: c.S3.KMSKeyID, Credentials: chain},
		Azure: azureServices.get(c.Azure, func(c config.Azure) *azure.Service { return azure.New(azureOptions(c)) }),
		GCS:   gcsServices.get(c.GCS, func(c config.GCS) *gcs.Service { return gcs.New(gcsOptions(c)) }),
	}, err
}

func azureOptions(c config.Azure) azure.Options {
	return azure.Options{
		Account: c.Account, Endpoint: c.Endpoint, TenantID: c.TenantID, ClientID: c.ClientID,
		ConnectionString: secret(c.ConnectionString), AccountKey: secret(c.AccountKey), SASToken: secret(c.SASToken), ClientSecret: secret(c.ClientSecret),
	}
}

func gcsOptions(c config.GCS) gcs.Options {
	return gcs.Options{Endpoint: c.Endpoint, Emulator: c.Emulator, Credentials: secret(c.Credentials)}
}

// secret returns nil for one that is not given.
func secret(s config.Secret) remote.Secret {
	if !s.IsSet() {
		return nil
	}
	return s.Reveal
}
