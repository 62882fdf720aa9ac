// Package gcs keeps a table under a prefix of a bucket of Google Cloud Storage.
//
// It uses Google's JSON client. cloud.google.com/go/storage wraps the same one, in more than twice the code.
package gcs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// bucket is a [remote.Bucket].
type bucket struct {
	name, host string
	objects    *storage.ObjectsService
	pageSize   int64
}

func (b *bucket) Read(ctx context.Context, key string, part remote.Range) (io.ReadCloser, int64, error) {
	call := b.objects.Get(b.name, key).Context(ctx)
	if part.Length > 0 {
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", part.Offset, part.Last()))
	}
	answer, err := call.Download()
	if err != nil {
		return nil, 0, b.explain(err, fs.ErrNotExist)
	}
	return answer.Body, answer.ContentLength, nil
}

func (b *bucket) Write(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	call := b.objects.Insert(b.name, &storage.Object{Name: key, Crc32c: base64.StdEncoding.EncodeToString(sum)}).
		Media(bytes.NewReader(data), googleapi.ChunkSize(0), googleapi.ContentType("application/octet-stream")).Fields("name").Context(ctx)
	if ifAbsent {
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	return b.explain(err, b.missing())
}

func (b *bucket) List(ctx context.Context, prefix, after string) (entries []remote.Entry, _ error) {
	call := b.objects.List(b.name).Prefix(prefix).Delimiter("/").Fields("nextPageToken", "prefixes", "items(name,size,updated)")
	if after != "" {
		call.StartOffset(after)
	}
	if b.pageSize > 0 {
		call.MaxResults(b.pageSize)
	}
	err := call.Pages(ctx, func(page *storage.Objects) error {
		for _, folder := range page.Prefixes {
			entries = append(entries, remote.Entry{Key: folder})
		}
		for _, item := range page.Items {
			modified, err := time.Parse(time.RFC3339, item.Updated)
			if err != nil {
				return err
			}
			entries = append(entries, remote.Entry{Key: item.Name, Size: int64(item.Size), Modified: modified})
		}
		return nil
	})
	return entries, b.explain(err, b.missing())
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.explain(b.objects.Delete(b.name, key).Context(ctx).Do(), fs.ErrNotExist)
}

func (b *bucket) missing() error { return remote.Missing("bucket", b.name, b.host) }

// explain takes what a 404 means for the request, unless its text blames the bucket.
func (b *bucket) explain(err, notFound error) error {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return remote.Unanswered(err)
	}
	text := messageOf(answer)
	said := fmt.Sprintf("Google answered %d: %s", answer.Code, text)
	switch status := answer.Code; {
	case status == http.StatusNotFound && strings.HasPrefix(text, "The specified bucket does not exist"):
		return b.missing()
	case status == http.StatusNotFound:
		return notFound
	case status == http.StatusPreconditionFailed && !strings.Contains(text, "constraints/"): // That is an organization's policy.
		return fs.ErrExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		return store.ErrShort
	case status == http.StatusUnauthorized:
		return remote.Refusal(said, "the token has expired or was revoked, so check the credentials and this machine's clock")
	case status == http.StatusForbidden && strings.Contains(text, "scope"):
		return remote.Refusal(said, "give the machine the access scope cloud-platform, or use a workload identity")
	case status == http.StatusForbidden:
		return remote.Refusal(said, "grant roles/storage.objectUser on the bucket")
	case status == http.StatusBadRequest && strings.Contains(text, "CRC32C"): // The fault was on the way.
		return errors.New(said)
	default:
		return remote.Answered(status, errors.New(said))
	}
}

// messageOf returns one short line. The client leaves the error of a download unread, which may be JSON or plain text.
func messageOf(answer *googleapi.Error) string {
	var body struct{ Error struct{ Message string } }
	_ = json.Unmarshal([]byte(answer.Body), &body)
	return oneLine(cmp.Or(answer.Message, body.Error.Message, answer.Body, http.StatusText(answer.Code)))
}

func oneLine(text string) string {
	return fmt.Sprintf("%.500s", strings.Join(strings.Fields(text), " "))
}
