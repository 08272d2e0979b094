package credentials

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// parseCertificate returns a parser of a chain, then its key. One text may hold both.
func parseCertificate(keyFlag string) func(texts []string) (*tls.Certificate, error) {
	return func(texts []string) (*tls.Certificate, error) {
		chain, key := texts[0], texts[len(texts)-1]
		if _, err := parseChain(chain); err != nil {
			return nil, err
		}
		if strings.Contains(key, "ENCRYPTED") {
			return nil, errors.New("the key is encrypted; decrypt it with openssl pkey")
		}
		if !strings.Contains(key, "PRIVATE KEY-----") {
			return nil, errors.New("found no PEM private key; give it with " + keyFlag)
		}
		pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
		return &pair, err
	}
}

// authorities are the certificates in --ca-file.
type authorities []*x509.Certificate

func parseAuthorities(texts []string) (*authorities, error) {
	chain, err := parseChain(texts[0])
	return (*authorities)(&chain), err
}

// parseChain returns the certificates in a PEM text. Unlike crypto/x509, it notices one that is cut off.
func parseChain(text string) ([]*x509.Certificate, error) {
	var chain []*x509.Certificate
	block, rest := pem.Decode([]byte(text))
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, parsed)
	}
	if bytes.Contains(rest, []byte("--")) {
		return nil, errors.New("a PEM block is cut off or malformed")
	}
	if len(chain) == 0 {
		return nil, errors.New("found no PEM certificate; convert a JKS, PKCS#12 or DER file first")
	}
	return chain, nil
}

// tlsConfig trusts --ca-file if it is given, and otherwise the system. An
// identity provider or a proxy is often public where the registry is not, so
// those ask for both. The client certificate may be nil.
func tlsConfig(private *authorities, client *tls.Certificate, alsoSystem bool) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if client != nil {
		// Go would withhold a certificate whose issuer the server does not list, and the refusal would then mislead.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return client, nil }
	}
	if private == nil {
		return config
	}
	config.RootCAs = x509.NewCertPool()
	if alsoSystem {
		if system, err := x509.SystemCertPool(); err == nil {
			config.RootCAs = system
		}
	}
	for _, authority := range *private {
		config.RootCAs.AddCert(authority)
	}
	return config
}

// WithHint adds what to do to the error of a handshake, if a flag would help.
func WithHint(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; give its CA with --ca-file", err)
	}
	return err
}
