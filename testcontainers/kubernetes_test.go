package testcontainers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// cluster is a Kubernetes API server. It has no nodes, so no pod starts.
type cluster struct {
	tb                     testing.TB
	url, token, kubeconfig string
	client                 *http.Client
}

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
	"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
	"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
	"users": [{"name": "test", "user": {"token": %q}}]}`

func startCluster(tb testing.TB) *cluster {
	tb.Helper()
	need(tb, "etcd", "kube-apiserver", "helm")
	dir, address, etcd, peer := tb.TempDir(), freeAddress(tb), "http://"+freeAddress(tb), "http://"+freeAddress(tb)
	start(tb, command(tb, nil, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)).await(etcd + "/health")

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(tb, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(tb, err)
	keyFile := writeFile(tb, dir, "accounts.key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	host, port, err := net.SplitHostPort(address)
	check(tb, err)
	c := &cluster{tb: tb, url: "https://" + address, token: rand.Text()}
	server := start(tb, command(tb, nil, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--token-auth-file", writeFile(tb, dir, "tokens.csv", []byte(c.token+",admin,admin,system:masters\n")),
		"--service-cluster-ip-range", "10.96.0.0/24", "--service-account-issuer", c.url,
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile))

	certificate := filepath.Join(dir, "apiserver.crt")
	c.kubeconfig = writeFile(tb, dir, "kubeconfig", fmt.Appendf(nil, kubeconfig, c.url, certificate, c.token))
	eventually(tb, func() error {
		server.mustRun()
		text, _ := os.ReadFile(certificate) // Until it is written, the request fails.
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(text)
		c.client = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		_, err := c.call(http.MethodGet, "/readyz", "")
		return err
	})
	return c
}

func (c *cluster) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.tb.Context(), method, c.url+path, strings.NewReader(body))
	check(c.tb, err)
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	return send(c.client, request)
}

func (c *cluster) helm(args ...string) *exec.Cmd {
	return helm(c.tb, append(args, "--kubeconfig", c.kubeconfig)...)
}

// helm returns a command line that knows no cluster, and keeps nothing in the caller's home.
func helm(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	need(tb, "helm")
	return command(tb, []string{"HOME=" + tb.TempDir(), "KUBECONFIG=" + os.DevNull}, "helm", append(args, "--namespace", namespace)...)
}
