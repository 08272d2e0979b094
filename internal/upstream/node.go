package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

// smallAnswer is how much of an answer is read without asking Request.Large.
const smallAnswer = 64 << 10

// A node is one URL of the registry.
type node struct {
	config      *Config
	credentials *credentials.Credentials
	pools       *credentials.Pools
	url         *url.URL
	address     string // host and port
	prefix      string // the URL's path, without a final slash

	down    atomic.Bool   // its last call failed
	stalled atomic.Bool   // and was slow to fail
	suspect chan struct{} // wakes Breaker.Watch
}

// parseURL shows neither the URL nor the parser's error, since it may hold a password.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("want http[s]://[user:password@]host[:port][/path], with special characters in the password percent-encoded")
	}
	return u, nil
}

func newNode(u *url.URL, config *Config, own *credentials.Credentials) (*node, error) {
	pools, err := own.Pools(u)
	return &node{
		config: config, credentials: own, pools: pools,
		url: u, address: addressOf(u), prefix: strings.TrimRight(u.EscapedPath(), "/"), suspect: make(chan struct{}, 1),
	}, err
}

func addressOf(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (n *node) wake() {
	select {
	case n.suspect <- struct{}{}:
	default:
	}
}

// attempt makes one call, and judges what came back.
func (n *node) attempt(ctx context.Context, r Request) (Response, error) {
	response, err := n.exchange(ctx, r)
	if err != nil {
		return Response{}, err
	}
	err = response.judge(r)
	if errors.Is(err, errNoRoute) || errors.Is(err, errForeign404) && r.Optional {
		// The 404 is believed if a registry, and no gateway, answers at this node.
		switch _, unwell := n.health(ctx, r.Header); {
		case throttled(unwell):
			return Response{}, unwell
		case unwell == nil && errors.Is(err, errForeign404):
			response.reshape()
			err = nil
		case unwell == nil:
			err = nil
		}
	}
	if err != nil {
		return Response{}, n.outage(response, err)
	}
	return response, nil
}

func (n *node) outage(response Response, why error) *Outage {
	return &Outage{Cause: n.address + ": " + why.Error(), RetryAfter: credentials.RetryAfter(response.Header), status: response.Status}
}

// health asks for a sign of life. A refusal is as good a one as an answer.
func (n *node) health(ctx context.Context, header http.Header) (response Response, err error) {
	for _, uri := range dialects[n.config.API].health {
		r := Request{URI: uri, Header: header, Check: func([]byte) error { return nil }, Large: func(context.Context) error { return ErrTooLarge }}
		if response, err = n.exchange(ctx, r); errors.Is(err, ErrTooLarge) {
			return response, nil
		} else if err != nil {
			return response, err
		}
		if err = response.judge(r); err != nil {
			err = n.outage(response, err)
		} else if response.Status == http.StatusNotImplemented {
			err = n.outage(response, errors.New("it answered 501 Not Implemented")) // to both, so it is no registry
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

func (n *node) exchange(ctx context.Context, r Request) (answer Response, err error) {
	err = n.send(ctx, r, func(response *http.Response, s credentials.Signature) error {
		defer response.Body.Close()
		body, err := n.read(ctx, response, r.Large)
		answer = Response{Status: response.StatusCode, Header: response.Header, Body: s.Conceal(response, body, r.Header), api: n.config.API}
		return err
	})
	// The registry is well, and trying again would not help: this is a refusal.
	if outage, ok := errors.AsType[*Outage](err); ok && outage.rejected && n.credentials.HasCertificate() && !n.config.lends(r) {
		answer = Response{Status: http.StatusForbidden, Header: http.Header{}, api: n.config.API}
		answer.rewrite("The registry requires a client certificate. schemacar lends its own to a write only with --lend-credentials, " +
			"and never lends it to another logical registry. Call the registry directly.")
		return answer, nil
	}
	return answer, err
}

// read returns an answer's whole body. It asks large, if that is set, before it reads a long one.
func (n *node) read(ctx context.Context, response *http.Response, large func(context.Context) error) ([]byte, error) {
	if response.Body == http.NoBody { // the answer to a HEAD has a length all the same
		return nil, nil
	}
	limit := int64(cmp.Or(n.config.MaxAnswer, math.MaxInt32))
	var body []byte
	var err error
	if response.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(response.Body, smallAnswer))
	}
	if err == nil && len(body) == smallAnswer && response.ContentLength != smallAnswer {
		if large != nil {
			if err := large(ctx); err != nil {
				return nil, err
			}
		}
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), response.Body), limit+1))
	}
	if err != nil {
		return nil, n.failed(ctx, err, true)
	}
	if max(response.ContentLength, int64(len(body))) > limit {
		return nil, fmt.Errorf("%w (%d bytes)", ErrTooLarge, limit)
	}
	return body, nil
}
