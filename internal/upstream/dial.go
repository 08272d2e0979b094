package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// A dialError is a failure before any byte of a request was sent.
type dialError struct{ error }

// proxyFor returns the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a URL, or nil.
func proxyFor(u *url.URL) (*url.URL, error) {
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(u)
	if err != nil || proxy != nil && (proxy.Scheme != "http" && proxy.Scheme != "https" || strings.Trim(proxy.Path, "/") != "" || proxy.RawQuery+proxy.Fragment != "") {
		return nil, fmt.Errorf("%s_PROXY: want http[s]://[user:password@]host[:port]", strings.ToUpper(u.Scheme))
	}
	return proxy, nil
}

func addressOf(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// dial connects over IPv4 or IPv6. It completes the TLS handshake itself, so
// that a failed one counts as a request that never left.
func (n *node) dial(client *certificate, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(n.lifetime, timeout)
	defer cancel()
	conn, err := dialBound(ctx, n.lifetime, addressOf(cmp.Or(n.proxy, n.url)))
	if err == nil && n.proxy != nil {
		conn, err = n.throughProxy(ctx, conn)
	}
	if err != nil && n.proxy != nil {
		err = fmt.Errorf("the proxy %s: %w", addressOf(n.proxy), err)
	}
	if err != nil {
		return nil, &dialError{err}
	}
	if n.url.Scheme != "https" {
		return conn, nil
	}
	secure, err := handshake(ctx, conn, n.credentials.tlsConfig(n.url.Hostname(), client, false))
	if err != nil {
		return nil, &dialError{withHint(err)}
	}
	return &secureConn{Conn: secure, addr: &alertAddr{Addr: conn.LocalAddr()}}, nil
}

func handshake(ctx context.Context, conn net.Conn, config *tls.Config) (*tls.Conn, error) {
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

func withHint(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; give its CA with --ca-file", err)
	}
	return err
}

// throughProxy readies a connection to the proxy, or closes it. An https
// registry gets a tunnel; requests to an http one are sent to the proxy itself.
func (n *node) throughProxy(ctx context.Context, conn net.Conn) (_ net.Conn, err error) {
	if n.proxy.Scheme == "https" {
		if conn, err = handshake(ctx, conn, n.credentials.tlsConfig(n.proxy.Hostname(), nil, true)); err != nil {
			return nil, withHint(err)
		}
	}
	if n.url.Scheme != "https" {
		return conn, nil
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: n.address}, Host: n.address, Header: http.Header{"User-Agent": {userAgent}}}
	if n.proxy.User != nil {
		connect.Header.Set("Proxy-Authorization", basicOf(n.proxy.User))
	}
	_ = connect.Write(conn) // if it fails, so does the read
	// The buffer swallows nothing, since in TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(conn), connect) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		err = errors.New("it did not answer CONNECT")
	case response.StatusCode != http.StatusOK:
		err = answered(response.StatusCode)
	default:
		return conn, nil
	}
	conn.Close()
	return nil, err
}

// dialBound returns a connection that closes when lifetime ends. fasthttp has no other way to cancel a call.
func dialBound(ctx, lifetime context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return boundConn{conn, context.AfterFunc(lifetime, func() { conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	release func() bool
}

func (c boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// A secureConn remembers an alert that came in place of the first answer. That
// is how a server rejects a client certificate in TLS 1.3, after the handshake
// seems done, and fasthttp reports it as a closed connection.
type secureConn struct {
	*tls.Conn
	addr     *alertAddr
	answered bool
}

// An alertAddr carries the alert out: its address is all that a response keeps of its connection.
type alertAddr struct {
	net.Addr
	alert atomic.Pointer[error]
}

func (c *secureConn) LocalAddr() net.Addr { return c.addr }

func (c *secureConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.answered = c.answered || n > 0; !c.answered && rejectsCertificate(err) {
		c.addr.alert.Store(new(err))
	}
	return n, err
}

func (c *secureConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && !c.answered {
		// The server may have hung up already, with its alert waiting to be read.
		_ = c.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		_, _ = c.Read(make([]byte, 1))
	}
	return n, err
}

// rejectsCertificate reports whether err is an alert that a server sends for a
// client certificate that is missing or bad. crypto/tls exports no type for them.
func rejectsCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && (strings.Contains(alert.Error(), "certificate") || strings.Contains(alert.Error(), "handshake failure"))
}
