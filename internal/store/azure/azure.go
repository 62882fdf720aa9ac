// Package azure keeps a table in a container of Azure Blob Storage, with or without the hierarchical namespace of ADLS Gen2.
// It speaks only the Blob API, which both kinds of account serve.
package azure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/minio/crc64nvme"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// bucket is a container, as a [remote.Bucket].
type bucket struct {
	name, host string
	client     *container.Client
	signIn     signIn
	pageSize   int32
}

func (b *bucket) Read(ctx context.Context, key string, part remote.Range) (io.ReadCloser, int64, error) {
	answer, err := b.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: part.Offset, Count: part.Length}})
	switch {
	case err != nil:
		return nil, 0, b.explain(err)
	case isFolder(answer.Metadata):
		answer.Body.Close()
		return nil, 0, fs.ErrNotExist
	case answer.ContentLength == nil:
		return answer.Body, -1, nil
	default:
		return answer.Body, *answer.ContentLength, nil
	}
}

func (b *bucket) Write(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	// Azure's CRC-64 is that of NVMe. The SDK's own way to compute it copies the data.
	options := blockblob.UploadOptions{TransactionalValidation: blob.TransferValidationTypeCRC64(crc64nvme.Checksum(data))}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := b.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &options)
	// The last two come first where a blob may not be overwritten at all.
	if ifAbsent && bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet, bloberror.UnauthorizedBlobOverwrite, bloberror.BlobImmutableDueToPolicy) {
		return fs.ErrExist
	}
	return b.explain(err)
}

func (b *bucket) List(ctx context.Context, prefix, after string) (entries []remote.Entry, _ error) {
	options := container.ListBlobsHierarchyOptions{Prefix: unlessZero(prefix), StartFrom: unlessZero(after), MaxResults: unlessZero(b.pageSize)}
	options.Include.Metadata = true
	for pages := b.client.NewListBlobsHierarchyPager("/", &options); pages.More(); {
		page, err := pages.NextPage(ctx)
		switch {
		case len(entries) == 0 && bloberror.HasCode(err, bloberror.BlobNotFound, pathNotFound, pathConflict): // No folder has that name.
			return nil, nil
		case err != nil:
			return nil, b.explain(err)
		case page.Segment == nil:
			return nil, fmt.Errorf("%s did not answer with a listing; check azure.endpoint", b.host)
		}
		for _, folder := range page.Segment.BlobPrefixes {
			entries = append(entries, remote.Entry{Key: orZero(folder.Name)})
		}
		for _, item := range page.Segment.BlobItems {
			properties := orZero(item.Properties)
			entry := remote.Entry{Key: orZero(item.Name), Size: orZero(properties.ContentLength), Modified: orZero(properties.LastModified)}
			if orZero(properties.ResourceType) == "directory" || isFolder(item.Metadata) {
				entry.Key = strings.TrimSuffix(entry.Key, "/") + "/"
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, nil)
	if bloberror.HasCode(err, bloberror.SnapshotsPresent) {
		return remote.Refusal("the blob has snapshots", "delete them, or set vacuum to never")
	}
	return b.explain(err)
}

// isFolder knows the empty blobs by which ADLS, and Hadoop on any account, keep a folder.
func isFolder(metadata map[string]*string) bool {
	for key, value := range metadata {
		if strings.EqualFold(key, "hdi_isfolder") && strings.EqualFold(orZero(value), "true") {
			return true
		}
	}
	return false
}

// The codes of a hierarchical namespace, which the SDK does not name.
const (
	pathNotFound       bloberror.Code = "PathNotFound"
	pathConflict       bloberror.Code = "PathConflict"
	filesystemNotFound bloberror.Code = "FilesystemNotFound"
)

// explain keeps only the code of an answer. Its text may quote the request's signature.
func (b *bucket) explain(err error) error {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return remote.Unanswered(err)
	}
	said := strings.TrimSpace(fmt.Sprintf("Azure answered %d %s", answer.StatusCode, answer.ErrorCode))
	switch bloberror.Code(answer.ErrorCode) {
	case bloberror.BlobNotFound, pathNotFound:
		return fs.ErrNotExist
	case bloberror.InvalidRange:
		return store.ErrShort
	case bloberror.ContainerNotFound, filesystemNotFound:
		return remote.Missing("container", b.name, b.host)
	case bloberror.AuthorizationPermissionMismatch, bloberror.InsufficientAccountPermissions, bloberror.UnauthorizedBlobOverwrite,
		bloberror.AuthorizationResourceTypeMismatch, bloberror.AuthorizationServiceMismatch:
		return remote.Refusal(said, b.signIn.rightsAdvice())
	case bloberror.AuthorizationFailure, bloberror.AuthorizationSourceIPMismatch:
		return remote.Refusal(said, b.signIn.advice()+"; if that does not help, let this machine through the account's firewall")
	case bloberror.InvalidURI, bloberror.InvalidResourceName, bloberror.OutOfRangeInput:
		return remote.Refusal(said, "check the table's location, and that azure.endpoint is the account's URL, which for an emulator ends in the account's name")
	case "KeyBasedAuthenticationNotPermitted":
		return remote.Refusal(said, "the account takes no keys, so sign in with a workload identity or a service principal")
	case bloberror.BlobArchived, bloberror.BlobImmutableDueToPolicy, bloberror.InvalidBlobType, pathConflict: // These come as 409.
		return fault.Permanent(errors.New(said))
	case bloberror.ConditionNotMet, "Crc64Mismatch": // Two writes overlapped, or the fault was on the way.
		return errors.New(said)
	}
	if answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden {
		return remote.Refusal(said, b.signIn.advice())
	}
	return remote.Answered(answer.StatusCode, errors.New(said))
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
