package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// poolLifetime bounds the use of a connection, so that a change in DNS is followed.
const poolLifetime = 5 * time.Minute

// A transport carries requests to one server. It follows no redirect.
type transport struct {
	url         *url.URL // the scheme and host
	proxy       *url.URL // or nil
	timeout     time.Duration
	credentials *credentials
	public      bool // the system's authorities are trusted beside --ca-file

	mu    sync.Mutex
	pools map[poolKey]*http.Transport
	since time.Time // when pools was last emptied
}

// A poolKey keeps connections apart by what they showed and trusted, so a
// rotation takes effect at the next call, and a certificate is never lent by reuse.
type poolKey struct {
	certificate *certificate
	authorities *authorities
	// single opens a connection for each call. A write that must not be repeated needs that: a
	// kept connection may have been closed by the other side, and net/http may then send it again.
	single bool
}

func newTransport(u *url.URL, timeout time.Duration, own *credentials) (*transport, error) {
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(u)
	if err != nil || proxy != nil && (proxy.Scheme != "http" && proxy.Scheme != "https" || strings.Trim(proxy.Path, "/") != "" || proxy.RawQuery+proxy.Fragment != "") {
		return nil, fmt.Errorf("%s_PROXY: want http[s]://[user:password@]host[:port]", strings.ToUpper(u.Scheme))
	}
	return &transport{url: &url.URL{Scheme: u.Scheme, Host: u.Host}, proxy: proxy, timeout: timeout, credentials: own, pools: map[poolKey]*http.Transport{}}, nil
}

func addressOf(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (t *transport) pool(client *certificate, single bool) *http.Transport {
	key := poolKey{client, t.credentials.authorities.load(), single}
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > poolLifetime {
		t.closeIdleLocked()
		clear(t.pools)
		t.since = time.Now()
	}
	if t.pools[key] != nil {
		return t.pools[key]
	}
	dialer := &net.Dialer{Timeout: t.timeout}
	pool := &http.Transport{
		Proxy:                  http.ProxyURL(t.proxy),
		DialContext:            dialer.DialContext,
		TLSClientConfig:        tlsConfig(key.authorities, client, t.public),
		TLSHandshakeTimeout:    t.timeout,
		DisableKeepAlives:      single,
		MaxConnsPerHost:        maxConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 16 << 10,
	}
	if t.proxy != nil && t.proxy.Scheme == "https" {
		// This is for the hop to the proxy alone, which must not see our certificate.
		pool.DialTLSContext = (&tls.Dialer{NetDialer: dialer, Config: tlsConfig(key.authorities, nil, true)}).DialContext
	}
	t.pools[key] = pool
	return pool
}

const maxConnections, maxIdleConnections = 64, 3

// closeIdle also ends the dials that no call waits for any more.
func (t *transport) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeIdleLocked()
}

func (t *transport) closeIdleLocked() {
	for _, pool := range t.pools {
		pool.CloseIdleConnections()
	}
}

// send returns once the answer's headers have come. Its error is an *Outage.
func (t *transport) send(ctx context.Context, r Request, client *certificate) (*http.Response, error) {
	var connected bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected = true }}
	request := &http.Request{Method: r.method(), URL: t.target(r.URI), Header: r.Header}
	if len(r.Body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
		r.Header.Set("Content-Type", cmp.Or(r.Header.Get("Content-Type"), "application/vnd.schemaregistry.v1+json"))
	}
	r.Header.Set("User-Agent", cmp.Or(r.Header.Get("User-Agent"), "schemacar"))
	r.Header.Set("Accept-Encoding", "identity")
	response, err := t.pool(client, !r.repeatable()).RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		return nil, t.failed(ctx, err, connected)
	}
	return response, nil
}

// target puts a URI where net/http sends it as given. As a path, it could be
// encoded anew, and the %2F in a subject would then become a slash.
func (t *transport) target(uri string) *url.URL {
	u := *t.url
	u.Opaque = uri
	// A proxy wants the whole URL, and a path that begins with two slashes would be taken for one.
	if t.proxy != nil && u.Scheme == "http" || strings.HasPrefix(uri, "//") {
		u.Opaque = "//" + u.Host + uri
	}
	return &u
}

// failed says why a request got no whole answer. It never quotes the answer, which may hold a secret.
func (t *transport) failed(ctx context.Context, err error, connected bool) *Outage {
	// Whatever broke this connection has probably broken the idle ones too.
	t.closeIdle()
	where := addressOf(t.url)
	if t.proxy != nil {
		where += " through the proxy " + addressOf(t.proxy)
	}
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case network != nil && rejectsCertificate(network):
		return &Outage{Cause: where + ": " + network.Error() + "; check --client-cert-file", unsent: true, rejected: true}
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return &Outage{Cause: where + ": " + errNoAnswer.Error(), unsent: !connected}
	case !connected:
		return &Outage{Cause: where + ": " + withHint(err).Error(), unsent: true}
	}
	// In TLS 1.3 a server rejects a certificate after the handshake seems done, and our write may fail before its alert is read.
	rejected := t.url.Scheme == "https" && network != nil && network.Op == "write"
	return &Outage{Cause: where + ": the connection broke before a whole answer came", rejected: rejected}
}

// rejectsCertificate reports whether err is an alert that a server sends for a
// client certificate that is missing or bad. crypto/tls exports no type for them.
func rejectsCertificate(err *net.OpError) bool {
	return err.Op == "remote error" && (strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "handshake failure"))
}

func withHint(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; give its CA with --ca-file", err)
	}
	return err
}
