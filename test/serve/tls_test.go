package serve_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/test/harness"
)

const certificateExpiry = "schemacar_listener_certificate_expiry_timestamp_seconds"

// overTLS asks for ID 1 on a new connection, and returns the certificate that it was shown.
func overTLS(sidecar *harness.Sidecar, trusted, host string) (*x509.Certificate, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: host}
	config.RootCAs.AppendCertsFromPEM([]byte(trusted))
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}}
	response, err := client.Get(strings.Replace(sidecar.URL, "http", "https", 1) + "/schemas/ids/1")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %w", response.Status, body, err)
	}
	return response.TLS.PeerCertificates[0], nil
}

func TestTheListenersCertificateRotates(t *testing.T) {
	registry, ca, dir := startOrders(t), signintest.NewCA(t), t.TempDir()
	mount := func(cert, key string) { signintest.Mount(t, dir, map[string]string{"tls.crt": cert, "tls.key": key}) }
	mount(ca.Issue("first"))
	sidecar := front(t, registry, with("--listen-cert", dir+"/tls.crt", "--listen-key", dir+"/tls.key"))
	shows := func(name string) {
		t.Helper()
		shown, err := overTLS(sidecar, ca.PEM, "127.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		harness.Expect(t, "the certificate", shown.Subject.CommonName, name)
		harness.Expect(t, "its expiry", sidecar.Metric(certificateExpiry), float64(shown.NotAfter.Unix()))
	}
	shows("first")

	var callers sync.WaitGroup
	var done atomic.Bool
	defer callers.Wait()
	defer done.Store(true)
	callers.Go(func() {
		for !done.Load() {
			if _, err := overTLS(sidecar, ca.PEM, "127.0.0.1"); err != nil {
				t.Errorf("a request failed during the rotation: %v", err)
			}
		}
	})
	cert, key := ca.IssueFor("second", time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour))
	expired, expiredKey := ca.IssueFor("expired", time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour))
	early, earlyKey := ca.IssueFor("early", time.Now().Add(time.Hour), time.Now().Add(2*time.Hour))
	for _, bad := range [][2]string{
		{"", ""}, {cert[:len(cert)/2], key}, {cert + ca.PEM[:len(ca.PEM)/2], key}, {cert, key[:len(key)/2]}, {cert, earlyKey}, {expired, expiredKey}, {early, earlyKey},
	} {
		mount(bad[0], bad[1])
		shows("first")
	}
	sidecar.AwaitLog("the certificate is valid only from")
	mount("\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"), key)
	shows("second")
	if err := os.Remove(dir + "/tls.key"); err != nil {
		t.Fatal(err)
	}
	shows("second")
}

func TestASelfSignedListener(t *testing.T) {
	registry, dir := startOrders(t), t.TempDir()
	public := filepath.Join(dir, "shared", "localhost.crt")
	flags := with("--cache-dir", dir+"/cache", "--listen-self-signed", public)
	sidecar := front(t, registry, flags)
	trusted := string(harness.Must(os.ReadFile(public)))
	harness.Expect(t, "the blocks that the application sees", strings.Count(trusted, "BEGIN"), 1)
	harness.Expect(t, "the certificate's mode", harness.Must(os.Stat(public)).Mode(), 0o644)
	harness.Expect(t, "the key's mode", harness.Must(os.Stat(dir+"/cache/listener.key")).Mode(), 0o600)
	for host, good := range map[string]bool{"localhost": true, "127.0.0.1": true, "::1": true, "registry.test": false} {
		if shown, err := overTLS(sidecar, trusted, host); (err == nil) != good || good && shown.IsCA {
			t.Errorf("as %s: %v", host, err)
		}
	}
	sidecar.AwaitLog("a TLS handshake failed")
	sidecar.Get("/schemas/ids/1").Refused(t, http.StatusBadRequest, "use https://")
	sidecar.Post(orders+"/versions", `{"schema":"\"int\""}`).Refused(t, http.StatusBadRequest, "use https://")
	harness.Expect(t, "the exit status", sidecar.Stop(), 0)

	if err := os.Remove(public); err != nil {
		t.Fatal(err)
	}
	if _, err := overTLS(front(t, registry, flags), trusted, "localhost"); err != nil {
		t.Errorf("after a restart: %v", err)
	}
	harness.Expect(t, "the file after a restart", string(harness.Must(os.ReadFile(public))), trusted)
}

func TestTheLogExplainsTLSToAPlainListener(t *testing.T) {
	sidecar := front(t, startOrders(t))
	conn := harness.Must(net.Dial("tcp", strings.TrimPrefix(sidecar.URL, "http://")))
	defer conn.Close()
	harness.Must(conn.Write([]byte("\x16\x03\x01\x00\x08hello\r\n\r\n")))
	sidecar.AwaitLog("Start schemacar with --listen-self-signed")
}

func TestMistakesInTheListenersTLS(t *testing.T) {
	registry, ca, dir := startOrders(t), signintest.NewCA(t), t.TempDir()
	cert, _ := ca.Issue("one")
	expired, key := ca.IssueFor("expired", time.Unix(0, 0), time.Unix(1, 0))
	signintest.Mount(t, dir, map[string]string{"cert": cert, "key": key, "expired": expired + key, "listener.key": key})
	for flags, want := range map[string]string{
		"--listen-key=key":                               "needs --listen-cert",
		"--listen-cert=cert":                             "give it with --listen-key",
		"--listen-cert=cert --listen-key=key":            "does not match",
		"--listen-cert=expired":                          "valid only from 1970",
		"--listen-self-signed=out":                       "needs --cache-dir",
		"--listen-self-signed=out --listen-cert=expired": "leave out --listen-cert",
		"--listen-self-signed=out --cache-dir=.":         "delete listener.key",
	} {
		args := append(strings.Fields(flags), "--upstream", registry.URL, "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0")
		harness.With{Dir: dir}.Run(t, append(with("serve"), args...)...).Exits(t, 2, want)
	}
}
