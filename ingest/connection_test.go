package ingest_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

// identity is a certificate for loopback that is its own authority.
type identity struct {
	certFile, keyFile string
	// config presents it, and trusts nothing else.
	config *tls.Config
}

func newIdentity(t *testing.T) identity {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)
	id := identity{certFile: filepath.Join(t.TempDir(), "cert.pem"), keyFile: filepath.Join(t.TempDir(), "key.pem")}
	must(os.WriteFile(id.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(os.WriteFile(id.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	pair, err := tls.LoadX509KeyPair(id.certFile, id.keyFile)
	must(err)
	pool := x509.NewCertPool()
	pool.AddCert(pair.Leaf)
	id.config = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool}
	return id
}

func newTLSSite(t *testing.T, clients tls.ClientAuthType) (*site, identity) {
	t.Helper()
	t.Parallel()
	id := newIdentity(t)
	id.config.ClientAuth = clients
	s := siteOf(t, brokertest.Start(t, 1, kfake.TLS(id.config)))
	s.ClientOptions = []kgo.Opt{kgo.DialTLSConfig(id.config)}
	s.Fill(0, 10)
	return s, id
}

func TestTLS(t *testing.T) {
	s, id := newTLSSite(t, tls.NoClientCert)
	s.expectError(s.start("kafka.tls.ca_file="+newIdentity(t).certFile).end(), "unknown authority", "kafka.tls")
	s.expectError(s.start("kafka.tls.ca_file="+id.certFile, "kafka.tls.server_name=kafka.invalid").end(), "kafka.invalid")
	s.Must(s.catchUp("kafka.tls.ca_file=" + id.certFile))
	s.expect(numbered(0, 10)...)
}

func TestMutualTLS(t *testing.T) {
	s, id := newTLSSite(t, tls.RequireAndVerifyClientCert)
	anonymous := s.start("kafka.tls.ca_file=" + id.certFile)
	anonymous.awaitReadiness(http.StatusServiceUnavailable, "certificate required")
	_ = anonymous.stop()
	s.Must(s.catchUp("kafka.tls.ca_file="+id.certFile, "kafka.tls.cert_file="+id.certFile, "kafka.tls.key_file="+id.keyFile))
	s.expect(numbered(0, 10)...)
}

func TestSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			s := siteOf(t, brokertest.Start(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "producer", "p"), kfake.Superuser(mechanism, "ingest", "right-secret")))
			s.ClientOptions = []kgo.Opt{kgo.SASL(plain.Auth{User: "producer", Pass: "p"}.AsMechanism())}
			s.Fill(0, 10)
			password := s.file("wrong-secret\n")
			r := s.start("kafka.sasl.mechanism="+mechanism, "kafka.sasl.username=ingest", "kafka.sasl.password_file="+password)
			// This broker hangs up on a wrong password, which looks like an outage.
			r.awaitReadiness(http.StatusServiceUnavailable, "cannot consume from Kafka")
			s.Must(os.Rename(s.file("right-secret\n"), password))
			if s.await(numbered(0, 10)...); r.logged("-secret") {
				t.Error("the password was logged")
			}
		})
	}
}

func TestARefusedPasswordEndsTheStart(t *testing.T) {
	t.Parallel()
	s := siteOf(t, brokertest.Start(t, 1, kfake.EnableSASL()))
	s.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response, nil, true
	})
	err := s.start("kafka.sasl.mechanism=plain", "kafka.sasl.username=ingest", "kafka.sasl.password=wrong-secret").end()
	if s.expectError(err, "SASL_AUTHENTICATION_FAILED", "kafka.sasl"); strings.Contains(err.Error(), "wrong-secret") {
		t.Errorf("the password is in %q", err)
	}
}

func TestADeniedGroupStaysOnShowUntilItIsGranted(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	denial := s.Fault(kfake.Fault{Group: "replicas", Err: kerr.GroupAuthorizationFailed, Count: -1})
	r := s.start()
	r.awaitReadiness(http.StatusServiceUnavailable, `access to group "replicas" is denied`)
	surveys := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Observe: true, Count: -1})
	s.eventually("the brokers have answered other questions", func() bool {
		if status, _ := r.get("/readyz"); status == http.StatusOK {
			t.Fatal("the replica is ready, and cannot consume")
		}
		return surveys.Hits() > 12
	})
	denial.Remove()
	s.await(numbered(0, 10)...)
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestReadingTheTopicAndTheGroupIsEnough(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, prefix string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true}
	}
	group := allow(kmsg.ACLResourceTypeGroup, "qbeast-ingest-", kmsg.ACLOperationRead)
	s := siteOf(t, brokertest.Start(t, 1, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "producer", "p"),
		kfake.User("PLAIN", "stranger", "p", group),
		kfake.User("PLAIN", "onlooker", "p", group, allow(kmsg.ACLResourceTypeTopic, brokertest.Topic, kmsg.ACLOperationDescribe)),
		kfake.User("PLAIN", "reader", "p", group, allow(kmsg.ACLResourceTypeTopic, brokertest.Topic, kmsg.ACLOperationRead))))
	s.ClientOptions = []kgo.Opt{kgo.SASL(plain.Auth{User: "producer", Pass: "p"}.AsMechanism())}
	s.Fill(0, 10)
	as := func(user string) []string {
		return []string{"group=", "kafka.sasl.mechanism=plain", "kafka.sasl.password=p", "kafka.sasl.username=" + user}
	}
	s.expectError(s.start(as("stranger")...).end(), "access is denied")
	onlooker := s.start(as("onlooker")...)
	onlooker.awaitReadiness(http.StatusServiceUnavailable, `access to topic "events" is denied`)
	s.Must(onlooker.stop())
	s.Must(s.catchUp(as("reader")...))
	s.expect(numbered(0, 10)...)
}
