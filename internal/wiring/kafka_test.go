package wiring

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
)

func load(t *testing.T, settings ...string) config.Config {
	t.Helper()
	var sources config.Sources
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	c, err := config.LoadFor("", sources)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// gate is a broker that takes any mechanism, and keeps what it is sent to sign in.
type gate struct {
	t       *testing.T
	brokers *kafka.Brokers

	mu       sync.Mutex
	messages []string
	// refusal, if set, is why a sign-in fails. A session lasts for life, or without end for 0.
	refusal string
	life    time.Duration
}

func newGate(t *testing.T, life time.Duration, settings ...string) *gate {
	t.Helper()
	g, c, k := &gate{t: t, life: life}, load(t, settings...), brokertest.Start(t, 1)
	k.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		return request.ResponseKind(), nil, true
	})
	k.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		return g.answer(request.(*kmsg.SASLAuthenticateRequest)), nil, true
	})
	mechanism, err := saslMechanism(c.Kafka.SASL, c.S3)
	k.Must(err)
	g.brokers, err = kafka.Connect(kafka.Settings{Options: []kgo.Opt{kgo.SeedBrokers(k.Address), kgo.SASL(mechanism)}, Health: Health(c, slog.New(slog.DiscardHandler))})
	k.Must(err)
	t.Cleanup(g.brokers.Close)
	return g
}

func (g *gate) answer(request *kmsg.SASLAuthenticateRequest) kmsg.Response {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.messages = append(g.messages, string(request.SASLAuthBytes))
	response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	if response.SessionLifetimeMillis = g.life.Milliseconds(); g.refusal != "" {
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(g.refusal)
	} else if json.Valid(request.SASLAuthBytes) {
		response.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
	}
	return response
}

func (g *gate) refuse(reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusal = reason
}

func (g *gate) ask() error {
	_, err := g.brokers.Describe(g.t.Context(), kafka.Subscription{Topics: []string{brokertest.Topic}})
	return err
}

// signIns asks a question, and returns all the sign-ins so far.
func (g *gate) signIns() []string {
	g.t.Helper()
	if err := g.ask(); err != nil {
		g.t.Fatal(err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.messages)
}

// shortLife is that of a first token and of a session. The client ends a session a second early.
const shortLife = 1200 * time.Millisecond

// startIssuer returns the settings, under a section, of a client whose first token lasts for a second.
func startIssuer(t *testing.T, section, secret string) []string {
	t.Helper()
	var issued atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id+" "+secret+" "+r.FormValue("scope") != "ingest right read" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.Form.Encode())
			return
		}
		n := issued.Add(1)
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, n, 1+(n-1)*3600)
	}))
	t.Cleanup(server.Close)
	return []string{section + ".token_url=" + server.URL, section + ".username=ingest", section + ".password=" + secret}
}

func TestAConnectionSignsInAgainWithANewOAuthToken(t *testing.T) {
	t.Parallel()
	g := newGate(t, shortLife, append(startIssuer(t, "kafka.sasl", "right"),
		"kafka.sasl.mechanism=oauthbearer", "kafka.sasl.scopes=read", "kafka.sasl.extensions={logicalCluster: lkc-1, identityPoolId: pool-1}")...)
	const message = "n,,\x01auth=Bearer token-%d\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01"
	first := g.signIns()[0]
	time.Sleep(shortLife)
	if all := g.signIns(); first != fmt.Sprintf(message, 1) || all[len(all)-1] != fmt.Sprintf(message, 2) {
		t.Errorf("signed in with %q", all)
	}
}

func TestARefusedOAuthClientIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	g := newGate(t, 0, append(startIssuer(t, "kafka.sasl", "hush"), "kafka.sasl.mechanism=oauthbearer")...)
	storetest.WantFailure(t, g.ask(), "kafka.sasl.token_url answered 401 Unauthorized invalid_client; check the client's ID", true)
}

func TestTheRegistryGetsNewTokensAndConfluentsHeaders(t *testing.T) {
	t.Parallel()
	schemas, shown := srfake.NewRegistry().Handler(), make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shown <- fmt.Sprint(r.Header["Authorization"], r.Header["Target-Sr-Cluster"], r.Header["Confluent-Identity-Pool-Id"])
		schemas.ServeHTTP(w, r)
	}))
	defer server.Close()
	client, err := Registry(load(t, append(startIssuer(t, "schema_registry", "right"), "schema_registry.url="+server.URL,
		"schema_registry.scope=read", "schema_registry.logical_cluster=lsrc-1", "schema_registry.identity_pool_id=pool-1")...).SchemaRegistry)
	if err != nil {
		t.Fatal(err)
	}
	for i, pause := range []time.Duration{0, shortLife, 0} {
		time.Sleep(pause)
		if err := client.Ping(t.Context()); err != nil {
			t.Fatal(err)
		} else if got, want := <-shown, fmt.Sprintf("[Bearer token-%d] [lsrc-1] [pool-1]", min(i+1, 2)); got != want {
			t.Errorf("the registry was shown %s, want %s", got, want)
		}
	}
}

// wantSigned has AWS's own signer check a sign-in to MSK.
func wantSigned(t *testing.T, message string, keys aws.Credentials) {
	t.Helper()
	var sent map[string]string
	_ = json.Unmarshal([]byte(message), &sent) // Without its fields, the signature differs.
	at, _ := time.Parse("20060102T150405Z", sent["x-amz-date"])
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+sent["host"]+"/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil)
	const emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request, emptyHash, "kafka-cluster", "eu-west-1", at)
	if err != nil || !strings.HasSuffix(signed, "X-Amz-Signature="+sent["x-amz-signature"]) || strings.Contains(message, keys.SecretAccessKey) {
		t.Errorf("%s is not signed by %s: %v", message, keys.AccessKeyID, err)
	}
}

func TestMSKIsSignedWithEachNewKeyOfARole(t *testing.T) {
	var issued atomic.Int64
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := issued.Add(1)
		fmt.Fprintf(w, `<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>key-%d</AccessKeyId><SecretAccessKey>hush-%[1]d</SecretAccessKey>
			<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>`,
			n, time.Now().Add(time.Duration(n-1)*time.Hour).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	t.Cleanup(func() { clear(awsChains.values) })
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("token"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL_STS": sts.URL, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/ingest", "AWS_WEB_IDENTITY_TOKEN_FILE": token,
	} {
		t.Setenv(name, value)
	}
	g := newGate(t, shortLife, "kafka.sasl.mechanism=aws-msk-iam")
	wantSigned(t, g.signIns()[0], aws.Credentials{AccessKeyID: "key-1", SecretAccessKey: "hush-1", SessionToken: "session"})
	time.Sleep(shortLife / 4)
	all := g.signIns()
	wantSigned(t, all[len(all)-1], aws.Credentials{AccessKeyID: "key-2", SecretAccessKey: "hush-2", SessionToken: "session"})
}

func TestMSKsLimitOnConnectionsIsWaitedOutAndRespected(t *testing.T) {
	t.Setenv("AWS_REGION", "eu-west-1")
	g := newGate(t, 0, "kafka.sasl.mechanism=aws-msk-iam", "s3.access_key_id=key", "s3.secret_access_key=hush")
	g.refuse("[1]: Access denied")
	storetest.WantFailure(t, g.ask(), "grant kafka-cluster:Connect", true)
	g.refuse("[2]: Too many connects")
	storetest.WantFailure(t, g.ask(), "limiting the rate of new connections", false)
	g.refuse("")
	first := g.signIns()
	wantSigned(t, first[len(first)-1], aws.Credentials{AccessKeyID: "key", SecretAccessKey: "hush"})
	for range 10 {
		time.Sleep(15 * time.Millisecond) // The client's cache of the topics is older than this.
		if more := len(g.signIns()) - len(first); more > 1 {
			t.Fatalf("measuring the lag has signed in %d more times", more)
		}
	}
}
