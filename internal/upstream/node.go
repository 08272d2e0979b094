package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	healthURI = "/schemas/types" // costs a registry nothing
	// otherHealthURI is for a registry that lacks that route.
	otherHealthURI = "/subjects?limit=1"
)

const userAgent = "schemacar"

// A node is one URL of the registry.
type node struct {
	lifetime    context.Context
	config      Config
	credentials *credentials
	url         *url.URL // without credentials
	proxy       *url.URL // or nil
	address     string   // host and port
	prefix      string   // the URL's path, without a final slash
	anonymous   *pool    // the connections that show no client certificate
}

// A pool holds the connections to one node that show one client certificate.
type pool struct {
	kept *fasthttp.HostClient
	// single opens a connection for each call. A write that must not be repeated
	// uses it, since a kept connection may have been closed by the other side.
	single *fasthttp.HostClient
}

// parseURL shows neither the URL nor the parser's error, since it may hold a password.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("want http[s]://[user:password@]host[:port][/path], with special characters in the password percent-encoded")
	}
	return u, nil
}

func newNode(lifetime context.Context, u *url.URL, config Config, own *credentials) (*node, error) {
	if u.Scheme != "https" && own.certificate != nil {
		return nil, errors.New("--client-cert-file needs an https URL")
	}
	if u.Scheme != "https" && own.authorities != nil && own.tokens == nil {
		return nil, errors.New("--ca-file needs an https URL")
	}
	n := &node{
		lifetime: lifetime, config: config, credentials: own,
		url: &url.URL{Scheme: u.Scheme, Host: u.Host}, address: addressOf(u), prefix: strings.TrimRight(u.EscapedPath(), "/"),
	}
	n.anonymous = n.newPool(nil)
	var err error
	n.proxy, err = proxyFor(n.url)
	return n, err
}

func (n *node) newPool(client *certificate) *pool {
	hostClient := func() *fasthttp.HostClient {
		return &fasthttp.HostClient{
			Addr:  n.address,
			Name:  userAgent,
			IsTLS: n.url.Scheme == "https",
			DialTimeout: func(_ string, timeout time.Duration) (net.Conn, error) {
				// fasthttp gives no timeout when it dials for a call that waited for its turn.
				return n.dial(client, cmp.Or(timeout, n.config.Timeout))
			},
			MaxConns:                  64,
			MaxConnWaitTimeout:        n.config.Timeout,
			MaxConnDuration:           5 * time.Minute,
			MaxIdemponentCallAttempts: 1, // Client.Do is the one layer that retries
			MaxResponseBodySize:       n.config.MaxAnswer,
			ReadBufferSize:            16 << 10,
			DisablePathNormalizing:    true, // a subject may hold %2F
			SecureErrorLogMessage:     true,
		}
	}
	return &pool{kept: hostClient(), single: hostClient()}
}

func (n *node) pool(client *certificate) *pool {
	if client == nil {
		return n.anonymous
	}
	p, ok := client.pools.Load(n)
	if !ok {
		p, _ = client.pools.LoadOrStore(n, n.newPool(client))
	}
	return p.(*pool)
}

// attempt makes one call, and judges what came back.
func (n *node) attempt(ctx context.Context, r Request, limit time.Duration, repeatable bool) (Response, error) {
	deadline := time.Now().Add(limit)
	response, err := n.exchange(ctx, r, deadline, repeatable)
	if err != nil {
		return Response{}, err
	}
	err = response.judge(r)
	if errors.Is(err, errForeign404) && r.Optional && n.healthy(ctx, r.Header, deadline) {
		response.reshape()
		return response, nil
	}
	if err != nil && (!errors.Is(err, errNoRoute) || !n.healthy(ctx, r.Header, deadline)) {
		return Response{}, n.outage(response, err)
	}
	return response, nil
}

func (n *node) outage(response Response, why error) *Outage {
	return &Outage{Cause: n.address + ": " + why.Error(), RetryAfter: response.retryAfter(), status: response.Status}
}

// healthy reports whether a registry, and no gateway, answers at this node.
func (n *node) healthy(ctx context.Context, header http.Header, deadline time.Time) bool {
	_, err := n.health(ctx, header, deadline)
	return err == nil
}

// health asks for a sign of life. A refusal is as good a one as an answer.
func (n *node) health(ctx context.Context, header http.Header, deadline time.Time) (response Response, err error) {
	for _, uri := range [...]string{healthURI, otherHealthURI} {
		r := Request{URI: uri, Header: header, Check: func([]byte) error { return nil }}
		if response, err = n.exchange(ctx, r, deadline, true); errors.Is(err, ErrTooLarge) {
			return response, nil
		} else if err != nil {
			return response, err
		}
		if err = response.judge(r); err != nil {
			err = n.outage(response, err)
		}
		switch response.Status {
		case http.StatusNotFound, http.StatusInternalServerError, http.StatusNotImplemented:
		default:
			if err == nil || response.Status >= http.StatusBadRequest {
				return response, err
			}
		}
	}
	return response, err
}

func (n *node) exchange(ctx context.Context, r Request, deadline time.Time, kept bool) (answer Response, err error) {
	err = n.credentials.signIn(ctx, r, deadline, func(s signature) (int, error) {
		var response fasthttp.Response
		if err := n.send(ctx, r, s, &response, deadline, kept); err != nil {
			return 0, err
		}
		answer = Response{Status: response.StatusCode(), Header: headerOf(&response), Body: bytes.Clone(response.Body())}
		s.conceal(&answer, r.Header)
		return answer.Status, nil
	})
	// The registry is well, and trying again would not help: this is a refusal.
	if outage, ok := errors.AsType[*Outage](err); ok && outage.rejected && n.credentials.certificate != nil && !n.credentials.lends(r) {
		answer = Response{Status: http.StatusForbidden, Header: http.Header{}}
		answer.rewrite("The registry requires a client certificate, and schemacar never lends its own to a DELETE or to another logical registry. Call the registry directly.")
		return answer, nil
	}
	return answer, err
}

func (n *node) send(ctx context.Context, r Request, s signature, response *fasthttp.Response, deadline time.Time, kept bool) error {
	var request fasthttp.Request
	request.Header.SetMethod(r.method())
	request.SetRequestURI(n.url.String() + n.prefix + r.URI)
	request.SetBodyRaw(r.Body)
	request.Header.SetNoDefaultContentType(true)
	for name, values := range n.credentials.header(r, s) {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	if len(r.Body) > 0 && len(request.Header.ContentType()) == 0 {
		request.Header.SetContentType("application/vnd.schemaregistry.v1+json")
	}
	if n.proxy != nil && n.url.Scheme == "http" {
		// A proxy wants the whole URL where the path goes.
		request.URI().SetPath(n.url.String() + string(request.URI().PathOriginal()))
		if n.proxy.User != nil {
			request.Header.Set("Proxy-Authorization", basicOf(n.proxy.User))
		}
	}
	client := n.pool(s.certificate).kept
	if !kept {
		client = n.pool(s.certificate).single
		// Told to close, a server may end a long answer by closing, and a cut would then pass for the end.
		if !response.StreamBody {
			request.SetConnectionClose()
		}
	}
	if ctx.Err() != nil || !time.Now().Before(deadline) {
		return &Outage{Cause: n.address + ": " + errNoAnswer.Error(), unsent: true}
	}
	err := client.DoDeadline(&request, response, deadline)
	if err == nil {
		return nil
	}
	if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return fmt.Errorf("%w (%d bytes)", ErrTooLarge, client.MaxResponseBodySize)
	}
	// Whatever broke this connection has probably broken the idle ones too.
	client.CloseIdleConnections()
	if addr, ok := response.LocalAddr().(*alertAddr); ok && addr.alert.Load() != nil {
		err = &dialError{*addr.alert.Load()}
	}
	failure, unsent := errors.AsType[*dialError](err)
	switch {
	case unsent && rejectsCertificate(failure.error):
		return &Outage{Cause: n.address + ": " + failure.Error() + "; check --client-cert-file", unsent: true, rejected: true}
	case unsent && (errors.Is(failure.error, context.DeadlineExceeded) || errors.Is(failure.error, os.ErrDeadlineExceeded)):
		return &Outage{Cause: n.address + ": " + errNoAnswer.Error() + ": " + failure.Error(), unsent: true}
	case unsent:
		return &Outage{Cause: n.address + ": " + failure.Error(), unsent: true}
	case errors.Is(err, fasthttp.ErrTimeout) || errors.Is(err, fasthttp.ErrNoFreeConns) || !time.Now().Before(deadline):
		return &Outage{Cause: n.address + ": " + errNoAnswer.Error()}
	}
	return &Outage{Cause: n.address + ": the connection broke before a whole answer came"}
}

func headerOf(response *fasthttp.Response) http.Header {
	response.Header.SetNoDefaultContentType(true)
	header := http.Header{}
	for name, value := range response.Header.All() {
		header.Add(string(name), string(value))
	}
	return header
}
