package location_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/awsauth"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/s3"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func TestS3(t *testing.T) {
	storetest.RunRemote(t, func(t *testing.T, wire remote.Wire) store.Store {
		t.Helper()
		options := storetest.StartS3(t, "lake").Options()
		options.Wire = wire
		return open(t, "s3://lake/my tables/a+b/", location.Options{S3: options})
	})
}

// onS3 returns a store whose requests all go to handler.
func onS3(t *testing.T, options s3.Options, handler http.HandlerFunc) store.Store {
	t.Helper()
	options.Region, options.Wire = "eu-west-1", storetest.Divert(t, handler)
	if options.Credentials == nil {
		options.Credentials = unused.S3.Credentials
	}
	return open(t, "s3://lake/t", location.Options{S3: options})
}

func answerAsS3(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s.</Message><Region>us-west-2</Region></Error>", code)
	}
}

func TestS3sFailuresNameTheFix(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, want string
		permanent  bool
	}{
		{500, "InternalError", "InternalError", false},
		{503, "SlowDown", "SlowDown", false},
		{429, "TooManyRequests", "TooManyRequests", false},
		{409, "ConditionalRequestConflict", "Conflict", false},
		{400, "RequestTimeout", "RequestTimeout", false},
		{400, "BadDigest", "BadDigest", false},
		{404, "NoSuchBucket", `there is no bucket "lake"`, true},
		{403, "AccessDenied", "grant s3:PutObject", true},
		{400, "ExpiredToken", "renew s3.session_token", true},
		{403, "SignatureDoesNotMatch", "check s3.access_key_id", true},
		{301, "PermanentRedirect", "set s3.region to us-west-2", true},
		{501, "NotImplemented", "NotImplemented", true},
	} {
		storetest.WantFailure(t, onS3(t, s3.Options{}, answerAsS3(c.status, c.code)).Put(t.Context(), "a", nil), c.want, c.permanent)
	}
}

func TestAConnectionIsKeptAfterALostRaceExceptOnMinIO(t *testing.T) {
	for server, isKept := range map[string]bool{"AmazonS3": true, "MinIO": false} {
		clients := make(chan string, 2)
		s := onS3(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
			clients <- r.RemoteAddr
			w.Header().Set("Server", server)
			answerAsS3(http.StatusPreconditionFailed, "PreconditionFailed")(w, r)
		})
		for range cap(clients) {
			if err := s.Create(t.Context(), "a", nil); !errors.Is(err, fs.ErrExist) {
				t.Fatalf("%s: got %v, want %v", server, err, fs.ErrExist)
			}
		}
		if first, second := <-clients, <-clients; (first == second) != isKept {
			t.Errorf("%s was called from %s, and then from %s", server, first, second)
		}
	}
}

func TestAnUploadKeepsItsHostAndHasAChecksum(t *testing.T) {
	const crc32c, md5 = "4waSgw==", "JfnnlDI7RTiF9RgfG2JNCw==" // Those of 123456789.
	for endpoint, want := range map[string]string{
		"":                                   "lake.s3.eu-west-1.amazonaws.com " + crc32c,
		"https://s3.eu-west-1.amazonaws.com": "lake.s3.eu-west-1.amazonaws.com " + crc32c,
		"https://s3.dualstack.eu-west-1.amazonaws.com": "lake.s3.dualstack.eu-west-1.amazonaws.com " + crc32c,
		"http://127.0.0.1:1":                           "127.0.0.1:1 " + md5,
	} {
		err := onS3(t, s3.Options{Endpoint: endpoint}, func(_ http.ResponseWriter, r *http.Request) {
			if got := r.Host + " " + r.Header.Get("X-Amz-Checksum-Crc32c") + r.Header.Get("Content-Md5"); got != want {
				t.Errorf("endpoint %q gave %s, want %s", endpoint, got, want)
			}
		}).Create(t.Context(), "a", []byte("123456789"))
		if err != nil {
			t.Error(err)
		}
	}
}

func TestS3IsSignedWithNewKeysOnceTheyExpire(t *testing.T) {
	var issued int
	keys := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		issued++
		return aws.Credentials{
			AccessKeyID: fmt.Sprint("key-", issued), SecretAccessKey: "hush", SessionToken: "session",
			CanExpire: true, Expires: time.Now().Add(time.Duration(issued-1)*time.Hour - time.Second),
		}, nil
	})
	signatures := make(chan string, 1)
	s := onS3(t, s3.Options{Credentials: keys}, func(_ http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get("X-Amz-Security-Token") + " " + r.Header.Get("Authorization")
	})
	for _, want := range []string{"key-1", "key-2", "key-2"} {
		if err := s.Put(t.Context(), "a", nil); err != nil {
			t.Fatal(err)
		} else if got := <-signatures; !strings.HasPrefix(got, "session AWS4-HMAC-SHA256 Credential="+want+"/") {
			t.Errorf("signed with %q, want %s", got, want)
		}
	}
}

func TestRequestsGoUnsignedOnlyIfThereAreNoCredentialsAtAll(t *testing.T) {
	failing := func(err error) s3.Options {
		return s3.Options{Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, fault.Permanent(err) })}
	}
	public := onS3(t, failing(awsauth.ErrNone), func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat)); r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
			answerAsS3(http.StatusForbidden, "AccessDenied")(w, r)
		}
	})
	if _, err := public.Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
	storetest.WantFailure(t, public.Put(t.Context(), "a", nil), "found no AWS credentials", true)

	_, err := onS3(t, failing(errors.New("the login has expired")), func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).Get(t.Context(), "a")
	storetest.WantFailure(t, err, "the login has expired", true)
}
