package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// selfSign writes a certificate for loopback to public, and returns the file in cacheDir that holds it with its key.
// The pair is made once and never expires, since an application reads what it trusts only when it starts.
func selfSign(cacheDir, public string) (private string, err error) {
	private = filepath.Join(cacheDir, "listener.key")
	if _, err := os.Stat(private); errors.Is(err, fs.ErrNotExist) {
		if err := createPair(private); err != nil {
			return "", err
		}
	}
	pair, err := tls.LoadX509KeyPair(private, private)
	if err != nil {
		return "", fmt.Errorf("%w; delete %s to get a new key, and restart the application", err, private)
	}
	return private, replaceFile(public, certificatePEM(pair.Certificate[0]), 0o755)
}

// createPair leaves the file alone if another sidecar that shares the folder has just made it.
func createPair(path string) error {
	pair, err := newLoopbackPair()
	if err != nil {
		return err
	}
	own := path + "." + rand.Text()
	if err := replaceFile(own, pair, 0o700); err != nil {
		return err
	}
	defer os.Remove(own)
	if err := os.Link(own, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// replaceFile takes the mode of any folder that it must make. The file gets the same, but is not executable.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, mode); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0, renameio.WithStaticPermissions(mode&^0o111), renameio.WithTempDir(folder))
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// newLoopbackPair returns a certificate and its key, in PEM. It is no CA: whoever trusts it trusts nothing else that the key signs.
func newLoopbackPair() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "schemacar " + rand.Text()}, // OpenSSL finds a trusted certificate by its name
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:             time.Now().Add(-24 * time.Hour),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // "never", in RFC 5280
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return append(certificatePEM(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...), err
}
