// Package s3 keeps a table under a prefix of an S3 bucket.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// Options say how to reach a bucket.
type Options struct {
	// Endpoint is the server's URL. Empty means AWS.
	Endpoint    string
	Region      string
	Credentials aws.CredentialsProvider
	// KMSKeyID, if set, encrypts what is written.
	KMSKeyID string
	Wire     remote.Wire
}

// bucket is a [remote.Bucket].
type bucket struct {
	name       string
	client     *minio.Core
	keys       *keys
	encryption encrypt.ServerSide
	isAWS      bool
	pageSize   int
}

// New returns the store under prefix.
func New(name, prefix string, options Options) (store.Store, error) {
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("bucket %q: %w", name, err)
	}
	if strings.HasSuffix(name, "--x-s3") {
		return nil, fmt.Errorf("%q is a directory bucket of S3 Express One Zone, which cannot list a log from a given version; use a general purpose bucket", name)
	}
	endpoint, err := url.Parse(cmp.Or(options.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the S3 endpoint must be a URL such as http://localhost:9000")
	}
	b := &bucket{name: name, keys: &keys{source: options.Credentials}, isAWS: s3utils.IsAmazonEndpoint(*endpoint), pageSize: options.Wire.PageSize}
	if options.KMSKeyID != "" {
		b.encryption, err = encrypt.NewSSEKMS(options.KMSKeyID, nil)
		if err != nil {
			return nil, err
		}
	}
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.New(b.keys), Secure: endpoint.Scheme == "https", Region: options.Region, Transport: wire{options.Wire}, MaxRetries: 1,
	})
	if err != nil {
		return nil, err
	}
	// The client would send everything to a dual-stack host, which a VPC endpoint does not serve.
	b.client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	return remote.New(b, "s3://"+name, prefix), nil
}

// wire is an [http.RoundTripper] that does not use a connection again after MinIO has refused a Create on it.
// MinIO closes that one without saying so, and the next request would fail.
type wire struct{ remote.Wire }

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := w.Wire.RoundTrip(request)
	if err == nil && answer.StatusCode == http.StatusPreconditionFailed && answer.Header.Get("Server") == "MinIO" {
		answer.Body.Close() // A body that is closed unread takes its connection with it.
		answer.Body = http.NoBody
	}
	return answer, err
}

func (b *bucket) Read(ctx context.Context, key string, part remote.Range) (io.ReadCloser, int64, error) {
	var options minio.GetObjectOptions
	if part.Length > 0 {
		if err := options.SetRange(part.Offset, part.Last()); err != nil {
			return nil, 0, err
		}
	}
	body, info, _, err := b.client.GetObject(ctx, b.name, key, options)
	return body, info.Size, b.explain("s3:GetObject, and s3:ListBucket on the bucket", err)
}

func (b *bucket) Write(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	// The checksum is signed, so the body need not be. A bucket with Object Lock demands one.
	options := minio.PutObjectOptions{ServerSideEncryption: b.encryption, DisableContentSha256: true}
	var contentMD5 string
	if b.isAWS {
		options.UserMetadata = map[string]string{minio.ChecksumCRC32C.Key(): minio.ChecksumCRC32C.ChecksumBytes(data).Encoded()}
	} else { // MD5 is slower, but it is the one that every other server knows.
		sum := md5.Sum(data)
		contentMD5 = base64.StdEncoding.EncodeToString(sum[:])
	}
	if ifAbsent {
		options.SetMatchETagExcept("*")
	}
	_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(data), int64(len(data)), contentMD5, "", options)
	return b.explain("s3:PutObject", err)
}

func (b *bucket) List(ctx context.Context, prefix, after string) (entries []remote.Entry, _ error) {
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, MaxKeys: b.pageSize}) {
		if info.Err != nil {
			return nil, b.explain("s3:ListBucket", info.Err)
		}
		entries = append(entries, remote.Entry{Key: info.Key, Size: info.Size, Modified: info.LastModified})
	}
	return entries, ctx.Err() // A listing that is cancelled just ends.
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.explain("s3:DeleteObject", b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}))
}

// explain takes the IAM action that the request needs.
func (b *bucket) explain(action string, err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return remote.Unanswered(err)
	}
	switch answer.Code {
	case minio.NoSuchKey:
		return fs.ErrNotExist
	case minio.PreconditionFailed:
		return fs.ErrExist
	case minio.InvalidRange:
		return store.ErrShort
	case minio.NoSuchBucket:
		return remote.Missing("bucket", b.name, b.client.EndpointURL().Host)
	case minio.AccessDenied:
		if none := b.keys.whyNone.Load(); none != nil {
			return fmt.Errorf("the bucket is not public, and we %w", *none)
		}
		return remote.Refusal(answer.Error(), "grant "+action)
	case "ExpiredToken", "TokenRefreshRequired":
		return remote.Refusal(answer.Error(), "renew s3.session_token and its keys, or use a role, whose keys renew themselves")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken":
		return remote.Refusal(answer.Error(), "check s3.access_key_id, s3.secret_access_key and s3.session_token")
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed:
		return remote.Refusal(answer.Error(), "set s3.region to "+cmp.Or(answer.Region, "the bucket's"))
	case "RequestTimeTooSkewed":
		return remote.Refusal(answer.Error(), "correct this machine's clock")
	case "RequestTimeout", "BadDigest": // These come as 400, though the fault was on the way.
		return err
	default:
		return remote.Answered(answer.StatusCode, err)
	}
}
