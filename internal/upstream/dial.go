package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// A dialError is a failure before any byte of a request was sent.
type dialError struct{ error }

// dialer connects over IPv4 or IPv6. It completes the TLS handshake itself, so
// that a failed one counts as a request that never left.
func dialer(lifetime context.Context, u *url.URL) fasthttp.DialFuncWithTimeout {
	return func(address string, timeout time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(lifetime, timeout)
		defer cancel()
		raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, &dialError{err}
		}
		conn := boundConn{raw, context.AfterFunc(lifetime, func() { raw.Close() })}
		if u.Scheme != "https" {
			return conn, nil
		}
		secure := tls.Client(conn, &tls.Config{ServerName: u.Hostname(), MinVersion: tls.VersionTLS12})
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, &dialError{err}
		}
		return secure, nil
	}
}

// A boundConn closes with its client. fasthttp has no other way to cancel a call.
type boundConn struct {
	net.Conn
	release func() bool
}

func (c boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}
