// Package s3 keeps a table under a prefix of an S3 bucket.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Options say how to reach a bucket.
type Options struct {
	// Endpoint is the server's URL. Empty means AWS.
	Endpoint string
	Region   string
	// Without a key, credentials come from AWS's shared file or from the machine's role.
	AccessKeyID, SecretAccessKey, SessionToken string
	// KMSKeyID, if set, encrypts what is written.
	KMSKeyID string
}

// Credentials returns the given keys, or else AWS's chain, which refreshes them
// before they expire: the shared file, a web identity, a container's role, the machine's.
func (o Options) Credentials() *credentials.Credentials {
	if o.AccessKeyID != "" {
		return credentials.NewStaticV4(o.AccessKeyID, o.SecretAccessKey, o.SessionToken)
	}
	return credentials.NewChainCredentials([]credentials.Provider{&credentials.FileAWSCredentials{}, &credentials.IAM{}})
}

// Store is a prefix in a bucket.
type Store struct {
	client         minio.Core
	encryption     encrypt.ServerSide
	bucket, prefix string
}

// New returns the store under prefix.
func New(bucket, prefix string, options Options) (*Store, error) {
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("bucket %q: %w", bucket, err)
	}
	endpoint, err := url.Parse(cmp.Or(options.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the S3 endpoint must be a URL such as http://localhost:9000")
	}
	var encryption encrypt.ServerSide
	if options.KMSKeyID != "" {
		encryption, err = encrypt.NewSSEKMS(options.KMSKeyID, nil)
		if err != nil {
			return nil, err
		}
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: options.Credentials(), Secure: endpoint.Scheme == "https", Region: options.Region,
		// The caller retries. A hidden retry would report our own Create as lost.
		MaxRetries: 1,
	})
	if err != nil {
		return nil, err
	}
	return &Store{client: *client, encryption: encryption, bucket: bucket, prefix: strings.Trim(path.Clean("/"+prefix), "/")}, nil
}

func (s *Store) key(name string) string { return path.Join("/", s.prefix, name)[1:] }

// Location implements [store.Store].
func (s *Store) Location() string { return "s3://" + path.Join(s.bucket, s.prefix) }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.key(name), minio.GetObjectOptions{})
	if err != nil {
		return nil, s.explain("read", name, err)
	}
	defer body.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(info.Size, 0)+bytes.MinRead))
	_, err = data.ReadFrom(body)
	return data.Bytes(), s.explain("read", name, err)
}

// ReadAt implements [store.Store].
func (s *Store) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil // HTTP has no empty range.
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return err
	}
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.key(name), options)
	if err != nil {
		return s.explain("read", name, err)
	}
	defer body.Close()
	if info.Size < int64(len(p)) {
		return s.explain("read", name, store.ErrShort)
	}
	_, err = io.ReadFull(body, p)
	return s.explain("read", name, err)
}

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	return s.put(ctx, name, data, minio.PutObjectOptions{})
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, name string, data []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return s.put(ctx, name, data, options)
}

func (s *Store) put(ctx context.Context, name string, data []byte, options minio.PutObjectOptions) error {
	// A multipart upload would drop the condition of a Create.
	options.DisableMultipart = true
	options.ServerSideEncryption = s.encryption
	_, err := s.client.Client.PutObject(ctx, s.bucket, s.key(name), bytes.NewReader(data), int64(len(data)), options)
	return s.explain("write", name, err)
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, dir, after string) ([]fs.FileInfo, error) {
	options := minio.ListObjectsOptions{Prefix: strings.TrimPrefix(s.key(dir)+"/", "/")}
	if after != "" {
		options.StartAfter = options.Prefix + after
	}
	var found []fs.FileInfo
	for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
		if info.Err != nil {
			return nil, s.explain("list", dir, info.Err)
		}
		name, isDir := strings.CutSuffix(strings.TrimPrefix(info.Key, options.Prefix), "/")
		entry := object{name: name, size: info.Size, modified: info.LastModified}
		if isDir {
			entry.mode = fs.ModeDir
		}
		if name > after {
			found = append(found, entry)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	// A listing that is cancelled just ends.
	return found, ctx.Err()
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	return s.explain("delete", name, s.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{}))
}

func (s *Store) explain(op, name string, err error) error {
	if err == nil {
		return nil
	}
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.PreconditionFailed:
		err = fs.ErrExist
	case minio.InvalidRange:
		err = store.ErrShort
	case minio.NoSuchBucket:
		return fault.Permanent(fmt.Errorf("there is no bucket %q at %s; create it, or correct the table's location", s.bucket, s.client.EndpointURL().Host))
	default:
		if isRefusal(err) {
			err = fault.Permanent(err)
		}
	}
	return &fs.PathError{Op: op, Path: s.Location() + "/" + name, Err: err}
}

// isRefusal reports whether the same request would get the same answer later.
func isRefusal(err error) bool {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch status := response.StatusCode; status {
		case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
			return false
		default:
			return status >= 300 && status < 500 && response.Code != "RequestTimeout" || status == http.StatusNotImplemented
		}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

// object is an entry of a listing that no file system describes.
type object struct {
	name     string
	size     int64
	modified time.Time
	mode     fs.FileMode
}

func (o object) Name() string       { return o.name }
func (o object) Size() int64        { return o.size }
func (o object) ModTime() time.Time { return o.modified }
func (o object) Mode() fs.FileMode  { return o.mode }
func (o object) IsDir() bool        { return o.mode.IsDir() }
func (o object) Sys() any           { return nil }
