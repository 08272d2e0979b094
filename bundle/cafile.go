package bundle

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/schemacar/schemacar/internal/text/textfile"
)

// A CAFile names PEM certificates that may vouch for the server of a remote bundle. The system's
// may too, since a private registry often redirects to public storage. The empty name adds none.
type CAFile string

// Validate reports whether the file can be used now.
func (f CAFile) Validate() error {
	_, err := f.pool()
	return err
}

func (f CAFile) pool() (*x509.CertPool, error) {
	if f == "" {
		return nil, nil
	}
	text, err := textfile.Read(string(f))
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", f)
	}
	return pool, nil
}

// transport trusts what the file holds now.
func (f CAFile) transport() (*http.Transport, error) {
	roots, err := f.pool()
	if err != nil {
		return nil, fmt.Errorf("--bundle-ca-file: %w", err)
	}
	network := http.DefaultTransport.(*http.Transport).Clone()
	network.TLSClientConfig, network.ResponseHeaderTimeout = &tls.Config{RootCAs: roots}, time.Minute
	return network, nil
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	return untrusted
}
