package signintest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// ProxiedHost is a name in every certificate that only a Proxy can reach.
const ProxiedHost = "registry.test"

// A CA issues certificates for servers on loopback and for clients.
type CA struct {
	PEM  string
	t    testing.TB
	self tls.Certificate
}

// NewCA returns a new authority.
func NewCA(t testing.TB) *CA {
	ca := &CA{t: t}
	cert, key := ca.sign(&x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	ca.PEM, ca.self = cert, ca.pair(cert, key)
	return ca
}

// Issue returns a certificate and its key, in PEM.
func (ca *CA) Issue(name string) (cert, key string) {
	return ca.IssueFor(name, time.Now().Add(-time.Hour), time.Now().Add(time.Hour))
}

// IssueFor is Issue with the times between which the certificate is valid.
func (ca *CA) IssueFor(name string, from, until time.Time) (cert, key string) {
	return ca.sign(&x509.Certificate{
		NotBefore: from, NotAfter: until,
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{ProxiedHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// Config returns a server's settings, with this authority on both sides.
func (ca *CA) Config(clients tls.ClientAuthType) *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(ca.self.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{ca.pair(ca.Issue("server"))}, ClientAuth: clients, ClientCAs: pool}
}

// Serve starts a server that ends with the test. It speaks TLS unless config is nil.
func Serve(t testing.TB, config *tls.Config, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if server.TLS = config; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func (ca *CA) pair(cert, key string) tls.Certificate {
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	must(ca.t, err)
	return pair
}

func (ca *CA) sign(template *x509.Certificate) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(ca.t, err)
	issuer := ca.self
	if template.IsCA {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		issuer = tls.Certificate{Leaf: template, PrivateKey: private}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, private.Public(), issuer.PrivateKey)
	must(ca.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(ca.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
