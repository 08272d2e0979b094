package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// healthURI is a route that every registry has, and that costs it nothing.
const healthURI = "/schemas/types"

// A node is one URL of the registry.
type node struct {
	origin  string // scheme and host, without credentials
	address string // host and port
	prefix  string // the URL's path, without a final slash
	user    *url.Userinfo
	cluster string
	pooled  *fasthttp.HostClient
	// single opens a connection for each call. A write that must not be repeated
	// uses it, since a pooled connection may have been closed by the other side.
	single *fasthttp.HostClient
}

func newNode(lifetime context.Context, raw string, config Config) (*node, error) {
	// The URL may hold a password, so neither it nor the parser's error is shown.
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("want http[s]://[user:password@]host[:port][/path], with special characters in the password percent-encoded")
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	n := &node{
		origin:  u.Scheme + "://" + u.Host,
		address: net.JoinHostPort(strings.ToLower(u.Hostname()), port),
		prefix:  strings.TrimRight(u.EscapedPath(), "/"),
		user:    u.User,
		cluster: config.Cluster,
	}
	hostClient := func() *fasthttp.HostClient {
		return &fasthttp.HostClient{
			Addr:                      n.address,
			Name:                      "schemacar",
			IsTLS:                     u.Scheme == "https",
			DialTimeout:               dialer(lifetime, u),
			MaxConns:                  64,
			MaxConnWaitTimeout:        config.Timeout,
			MaxConnDuration:           5 * time.Minute,
			MaxIdemponentCallAttempts: 1, // Client.Do is the one layer that retries
			MaxResponseBodySize:       config.MaxAnswer,
			ReadBufferSize:            16 << 10,
			DisablePathNormalizing:    true, // a subject may hold %2F
			SecureErrorLogMessage:     true,
		}
	}
	n.pooled, n.single = hostClient(), hostClient()
	return n, nil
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
	if err != nil {
		return Response{}, &Outage{Cause: n.address + ": " + err.Error(), RetryAfter: response.retryAfter(), status: response.Status}
	}
	return response, nil
}

// healthy reports whether a registry, and no gateway, answers at this node.
func (n *node) healthy(ctx context.Context, header http.Header, deadline time.Time) bool {
	r := Request{URI: healthURI, Header: header, Check: func([]byte) error { return nil }}
	response, err := n.exchange(ctx, r, deadline, true)
	return err == nil && response.judge(r) == nil
}

func (n *node) exchange(ctx context.Context, r Request, deadline time.Time, pooled bool) (Response, error) {
	var response fasthttp.Response
	if err := n.send(ctx, r, &response, deadline, pooled); err != nil {
		return Response{}, err
	}
	return Response{Status: response.StatusCode(), Header: headerOf(&response), Body: bytes.Clone(response.Body())}, nil
}

func (n *node) send(ctx context.Context, r Request, response *fasthttp.Response, deadline time.Time, pooled bool) error {
	var request fasthttp.Request
	request.Header.SetMethod(r.method())
	request.SetRequestURI(n.origin + n.prefix + r.URI)
	request.SetBodyRaw(r.Body)
	request.Header.SetNoDefaultContentType(true)
	for name, values := range n.signIn(r) {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	if len(r.Body) > 0 && len(request.Header.ContentType()) == 0 {
		request.Header.SetContentType("application/vnd.schemaregistry.v1+json")
	}
	client := n.pooled
	if !pooled {
		client = n.single
		request.SetConnectionClose()
	}
	if err := ctx.Err(); err != nil {
		return &Outage{Cause: n.address + ": no answer in time", unsent: true}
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
	if failure, ok := errors.AsType[*dialError](err); ok {
		return &Outage{Cause: n.address + ": " + failure.Error(), unsent: true}
	}
	if errors.Is(err, fasthttp.ErrTimeout) || errors.Is(err, fasthttp.ErrNoFreeConns) || !time.Now().Before(deadline) {
		return &Outage{Cause: n.address + ": no answer in time"}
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
