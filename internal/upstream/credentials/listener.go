package credentials

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"
)

// A Listener is the certificate that the sidecar shows to its own callers. Its files
// are read at each handshake. It is safe for concurrent use.
type Listener struct{ pair *source[tls.Certificate] }

// OpenListener reads a chain and its key, from two files or from one. A certificate that is not
// valid now counts as malformed, so that it never takes the place of one that callers accept.
func OpenListener(log *slog.Logger, paths ...string) (*Listener, error) {
	pair, err := newSource("--listen-cert with --listen-key", log, func(texts []string) (*tls.Certificate, error) {
		pair, err := parseCertificate("--listen-key")(texts)
		if err != nil {
			return nil, err
		}
		if leaf, now := pair.Leaf, time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			return nil, fmt.Errorf("the certificate is valid only from %s to %s", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
		}
		return pair, nil
	}, paths...)
	if err != nil {
		return nil, err
	}
	return &Listener{pair}, nil
}

// Config returns the settings of a server.
func (l *Listener) Config() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS12,
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true, // a resumed session would go on under the old certificate
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return l.pair.load(), nil },
	}
}

// Expires returns the end of the certificate that the next caller would get. It is zero for a nil Listener.
func (l *Listener) Expires() time.Time {
	if l == nil {
		return time.Time{}
	}
	return l.pair.load().Leaf.NotAfter
}
