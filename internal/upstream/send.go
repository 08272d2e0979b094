package upstream

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

// send calls the node, with our credentials if the request may carry them, and hands the answer to
// take, which closes its body. If the credentials rotate meanwhile, take gets more than one answer.
func (n *node) send(ctx context.Context, r Request, take func(*http.Response, credentials.Signature) error) error {
	try := func(s credentials.Signature) (int, error) {
		response, outage := n.roundTrip(ctx, r, s) //nolint:bodyclose // take does
		switch {
		case outage == nil:
			return response.StatusCode, take(response, s)
		case outage.rejected:
			return credentials.Rejected, outage
		}
		return 0, outage
	}
	if !n.config.lends(r) {
		_, err := try(credentials.Signature{})
		return err
	}
	err := n.credentials.SignIn(ctx, try)
	if failure, ok := errors.AsType[*credentials.NoToken](err); ok {
		return &Outage{Cause: err.Error(), RetryAfter: failure.RetryAfter, unsent: true}
	}
	return err
}

// roundTrip returns once the answer's headers have come. It follows no redirect.
func (n *node) roundTrip(ctx context.Context, r Request, s credentials.Signature) (*http.Response, *Outage) {
	request := &http.Request{Method: r.method(), URL: n.target(r.URI), Header: n.header(r)}
	s.Sign(request.Header)
	if len(r.Body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
	}
	var connected, fresh bool
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) { connected, fresh = true, !conn.Reused }}
	// A write that must not be repeated gets a connection of its own: a kept one
	// may have been closed by the other side, and net/http may then send it again.
	response, err := n.pools.Get(s, !r.repeatable()).RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		outage := n.failed(ctx, err, connected)
		// In TLS 1.3 a server rejects a certificate after the handshake seems done, and our write may fail before its alert is read.
		outage.rejected = outage.rejected || fresh && n.url.Scheme == "https" && ctx.Err() == nil && failedToWrite(err)
		return nil, outage
	}
	if err := decompress(response); err != nil {
		response.Body.Close()
		return nil, n.failed(ctx, err, true)
	}
	return response, nil
}

// decompress undoes the work of a proxy that compresses though it was told not to.
func decompress(response *http.Response) error {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return nil
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	if response.ContentLength = -1; response.Body == http.NoBody {
		return nil
	}
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		return err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{plain, response.Body}
	return nil
}

func (n *node) header(r Request) http.Header {
	header := http.Header{"User-Agent": {"schemacar"}}
	if len(r.Body) > 0 {
		header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	}
	maps.Copy(header, r.Header)
	header.Set("Accept-Encoding", "identity")
	header.Del("Proxy-Authorization")
	header.Del(ClusterHeader)
	if cluster := cmp.Or(r.Header.Get(ClusterHeader), n.config.Cluster); cluster != "" {
		header.Set(ClusterHeader, cluster)
	}
	return header
}

// target puts a URI where net/http sends it as given. As a path, it could be
// encoded anew, and the %2F in a subject would then become a slash.
func (n *node) target(uri string) *url.URL {
	u := url.URL{Scheme: n.url.Scheme, Host: n.url.Host, Opaque: n.prefix + uri}
	// A proxy wants the whole URL, and a path that begins with two slashes would be taken for one.
	if n.pools.Proxy != nil && u.Scheme == "http" || strings.HasPrefix(u.Opaque, "//") {
		u.Opaque = "//" + u.Host + u.Opaque
	}
	return &u
}

// failed says why a request got no whole answer. It never quotes the answer, which may hold a secret.
func (n *node) failed(ctx context.Context, err error, connected bool) *Outage {
	// Whatever broke this connection has probably broken the idle ones too.
	n.pools.CloseIdle()
	where := n.address
	if n.pools.Proxy != nil {
		where += " through the proxy " + addressOf(n.pools.Proxy)
	}
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case network != nil && rejectsCertificate(network):
		return &Outage{Cause: where + ": " + network.Error() + "; check --client-cert-file", unsent: true, rejected: true}
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return &Outage{Cause: where + ": no answer in time", unsent: !connected}
	case !connected:
		return &Outage{Cause: where + ": " + credentials.WithHint(err).Error(), unsent: true}
	}
	return &Outage{Cause: where + ": the connection broke before a whole answer came"}
}

func failedToWrite(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "write" || errors.Is(err, net.ErrClosed)
}

// rejectsCertificate reports whether err is an alert that a server sends for a
// client certificate that is missing or bad. crypto/tls exports no type for them.
func rejectsCertificate(err *net.OpError) bool {
	return err.Op == "remote error" && (strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "handshake failure"))
}
