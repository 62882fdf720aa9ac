package testcontainers

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// cloud is an emulator with one empty bucket. Only MinIO can be started again.
type cloud struct {
	server
	// root is the bucket's URL, and fullRoot the one by which query engines know it.
	root, fullRoot string
	// envAt leads a program to the bucket through an address: the server's own, or a proxy's.
	envAt func(address string) []string
	// keys, fetch and put go round the product.
	keys  func(prefix string) []string
	fetch func(key string) []byte
	put   func(key, text string)
}

var emulators = map[string]func(testing.TB) cloud{"MinIO": startS3, "Azurite": startAzurite, "fake-gcs-server": startFakeGCS}

// call makes a request that must succeed.
func call(tb testing.TB, method, url, body string) []byte {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	check(tb, err)
	request.Header.Set("X-Ms-Blob-Type", "BlockBlob") // Azure's uploads need it, and the others pass it over.
	answer, err := send(&http.Client{Timeout: patience}, request)
	check(tb, err)
	return answer
}

func startS3(tb testing.TB) cloud {
	tb.Helper()
	c := cloud{server: startMinIO(tb), root: "s3://" + bucket, fullRoot: "s3://" + bucket}
	client, err := minio.New(c.address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: region})
	check(tb, err)
	check(tb, client.MakeBucket(tb.Context(), bucket, minio.MakeBucketOptions{}))
	c.envAt = func(address string) []string {
		return []string{
			"AWS_ENDPOINT_URL=http://" + address, "AWS_REGION=" + region, "AWS_ALLOW_HTTP=true",
			"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_EC2_METADATA_DISABLED=true",
		}
	}
	c.keys = func(prefix string) (keys []string) {
		for object := range client.ListObjectsIter(tb.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			check(tb, object.Err)
			keys = append(keys, object.Key)
		}
		return keys
	}
	c.fetch = func(key string) []byte {
		signed, err := client.PresignedGetObject(tb.Context(), bucket, key, patience, nil)
		check(tb, err)
		return call(tb, http.MethodGet, signed.String(), "")
	}
	c.put = func(key, text string) {
		_, err := client.PutObject(tb.Context(), bucket, key, strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{})
		check(tb, err)
	}
	return c
}

const azureAccount = "qbeast"

var azureKey = base64.StdEncoding.EncodeToString([]byte(secretKey))

// azureSAS returns a token for the whole account, with some permissions and an end.
func azureSAS(permissions, end string) string {
	const version = "2019-12-12"
	signature := hmac.New(sha256.New, []byte(secretKey))
	fmt.Fprintf(signature, "%s\n%s\nb\nsco\n\n%s\n\n\n%s\n", azureAccount, permissions, end, version)
	return url.Values{
		"sv": {version}, "ss": {"b"}, "srt": {"sco"}, "sp": {permissions}, "se": {end}, "sig": {base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}.Encode()
}

const never = "2999-01-01T00:00:00Z"

func startAzurite(tb testing.TB) cloud {
	tb.Helper()
	need(tb, "azurite-blob")
	c := cloud{server: server{address: freeAddress(tb)}, root: "az://" + bucket, fullRoot: "abfss://" + bucket + "@" + azureAccount + ".dfs.core.windows.net"}
	host, port, _ := net.SplitHostPort(c.address)
	cmd := command(tb, append(startWall(tb), "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey), "azurite-blob",
		"--blobHost", host, "--blobPort", port, "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent")
	cmd.Dir = tb.TempDir()
	account, sas := "http://"+c.address+"/"+azureAccount, azureSAS("rwdlc", never)
	p := start(tb, cmd)
	p.await(account + "?comp=list&" + sas)
	c.stop = p.kill
	container := account + "/" + bucket
	call(tb, http.MethodPut, container+"?restype=container&"+sas, "")
	c.envAt = func(address string) []string {
		return []string{
			"AZURE_STORAGE_ENDPOINT=http://" + address + "/" + azureAccount, "AZURE_ALLOW_HTTP=true",
			"AZURE_STORAGE_ACCOUNT_NAME=" + azureAccount, "AZURE_STORAGE_ACCOUNT_KEY=" + azureKey,
		}
	}
	c.keys = func(prefix string) []string {
		var page struct {
			Names []string `xml:"Blobs>Blob>Name"`
		}
		check(tb, xml.Unmarshal(call(tb, http.MethodGet, container+"?restype=container&comp=list&prefix="+prefix+"&"+sas, ""), &page))
		return page.Names
	}
	c.fetch = func(key string) []byte {
		return call(tb, http.MethodGet, container+"/"+url.PathEscape(key)+"?"+sas, "")
	}
	c.put = func(key, text string) { call(tb, http.MethodPut, container+"/"+url.PathEscape(key)+"?"+sas, text) }
	return c
}

func startFakeGCS(tb testing.TB) cloud {
	tb.Helper()
	need(tb, "fake-gcs-server")
	c := cloud{server: server{address: freeAddress(tb)}, root: "gs://" + bucket, fullRoot: "gs://" + bucket}
	host, port, _ := net.SplitHostPort(c.address)
	buckets := "http://" + c.address + "/storage/v1/b"
	p := start(tb, command(tb, startWall(tb), "fake-gcs-server", "-scheme", "http", "-host", host, "-port", port, "-backend", "memory", "-log-level", "error"))
	p.await(buckets)
	c.stop = p.kill
	call(tb, http.MethodPost, buckets, fmt.Sprintf(`{"name":%q}`, bucket))
	c.envAt = func(address string) []string { return []string{"STORAGE_EMULATOR_HOST=" + address} }
	c.keys = func(prefix string) (keys []string) {
		var page struct{ Items []struct{ Name string } }
		check(tb, json.Unmarshal(call(tb, http.MethodGet, buckets+"/"+bucket+"/o?maxResults=100000&prefix="+prefix, ""), &page))
		for _, item := range page.Items {
			keys = append(keys, item.Name)
		}
		return keys
	}
	c.fetch = func(key string) []byte {
		return call(tb, http.MethodGet, buckets+"/"+bucket+"/o/"+url.PathEscape(key)+"?alt=media", "")
	}
	c.put = func(key, text string) {
		call(tb, http.MethodPost, "http://"+c.address+"/upload/storage/v1/b/"+bucket+"/o?uploadType=media&name="+url.QueryEscape(key), text)
	}
	return c
}
