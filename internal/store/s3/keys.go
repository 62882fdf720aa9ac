package s3

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
)

// unsignedTime is how long requests go unsigned before credentials are sought again.
const unsignedTime = time.Minute

// keys gives AWS's credentials to minio-go, which calls it under a lock.
//
// Only if there are none at all do requests go unsigned, as a public bucket allows. Any other failure is the request's.
type keys struct {
	source aws.CredentialsProvider
	// expires is zero for keys that do not.
	expires time.Time
	// whyNone is set while requests go unsigned.
	whyNone atomic.Pointer[error]
}

func (k *keys) IsExpired() bool { return !k.expires.IsZero() && time.Now().After(k.expires) }

func (k *keys) Retrieve() (credentials.Value, error) {
	return k.RetrieveWithCredContext(&credentials.CredContext{})
}

func (k *keys) RetrieveWithCredContext(c *credentials.CredContext) (credentials.Value, error) {
	found, err := k.source.Retrieve(cmp.Or(c.Context, context.Background()))
	if errors.Is(err, awsauth.ErrNone) {
		k.whyNone.Store(&err)
		k.expires = time.Now().Add(unsignedTime)
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	} else if err != nil {
		return credentials.Value{}, err
	}
	k.whyNone.Store(nil)
	if k.expires = (time.Time{}); found.CanExpire {
		k.expires = found.Expires
	}
	return credentials.Value{
		AccessKeyID: found.AccessKeyID, SecretAccessKey: found.SecretAccessKey, SessionToken: found.SessionToken, SignerType: credentials.SignatureV4,
	}, nil
}
