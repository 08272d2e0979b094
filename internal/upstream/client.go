// Package upstream is the one client of the schema registry. It owns retries,
// failover and the breaker, and it tells the registry's answers apart from
// outages: an error from Do never means "not found".
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-retry"
)

// ClusterHeader names a logical registry behind a shared address.
const ClusterHeader = "Target-Sr-Cluster"

// Config says which registry to call, and how patiently.
type Config struct {
	URLs        []string      // nodes of one registry, tried in turn
	Cluster     string        // the logical registry, sent as ClusterHeader
	Timeout     time.Duration // bounds a call with all its attempts
	Attempts    int           // raised to the number of URLs, so that each gets a turn
	MaxAnswer   int           // bytes that Do reads; Stream has no limit
	Credentials Credentials
	// Log, if set, hears of credentials that rotate, or fail to.
	Log *slog.Logger
	// OnAttempt, if set, hears of each attempt and of its outcome, one of Outcomes.
	OnAttempt func(outcome string, isRetry bool)
}

// A Client calls one registry. It is safe for concurrent use.
type Client struct {
	config      Config
	credentials *credentials
	nodes       []*node
	preferred   atomic.Int32 // the node to try first: it moves on when that node fails
	throttled   atomic.Pointer[time.Time]
	close       context.CancelFunc
}

// A Request is one call to the registry.
type Request struct {
	Method string      // GET when empty
	URI    string      // path and query, escaped, below the URL's own path
	Header http.Header // the caller's headers, credentials included
	Body   []byte
	// Repeatable marks a call other than a GET that is safe to send twice.
	// Any other is sent again only when no byte of it has left.
	Repeatable bool
	// Optional marks a route that this registry may lack, so a 404 in any shape
	// is believed if the registry is otherwise well.
	Optional bool
	// Check, if set, requires a successful answer to be JSON, and to pass.
	Check func(body []byte) error
}

// New checks the configuration and returns a client. It calls nobody.
func New(config Config) (_ *Client, err error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no registry URL is given")
	}
	urls := make([]*url.URL, len(config.URLs))
	for i, raw := range config.URLs {
		if urls[i], err = parseURL(raw); err != nil {
			return nil, fmt.Errorf("upstream URL %d: %w", i+1, err)
		}
		if urls[i].User.String() != urls[0].User.String() {
			return nil, fmt.Errorf("upstream URL %d: the nodes of one registry must all have the same user and password, or none", i+1)
		}
	}
	config.Attempts = max(config.Attempts, len(urls))
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	lifetime, cancel := context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	c := &Client{config: config, close: cancel, nodes: make([]*node, len(urls))}
	if c.credentials, err = openCredentials(lifetime, config, urls[0].User); err != nil {
		return nil, err
	}
	for i, u := range urls {
		if c.nodes[i], err = newNode(lifetime, u, config, c.credentials); err != nil {
			return nil, fmt.Errorf("upstream URL %d: %w", i+1, err)
		}
	}
	return c, nil
}

// Close ends every connection, and with them the calls in flight.
func (c *Client) Close() { c.close() }

// Name returns the registry's default name: the first URL's host, port and
// path, and the logical cluster. It holds no credentials.
func (c *Client) Name() string {
	name := c.nodes[0].address + c.nodes[0].prefix
	if c.config.Cluster != "" {
		name += "#" + c.config.Cluster
	}
	return name
}

// Get returns the body of a successful JSON answer. A refusal by the registry
// is a *schema.Error, and anything else an *Outage or ErrTooLarge.
func (c *Client) Get(ctx context.Context, uri string) ([]byte, error) {
	response, err := c.Do(ctx, Request{URI: uri, Check: func([]byte) error { return nil }})
	if err != nil {
		return nil, err
	}
	return response.Body, response.Err()
}

// Do returns the registry's answer, which may be a refusal. When no attempt got
// one, the error is an *Outage, or ErrTooLarge for an answer past MaxAnswer.
func (c *Client) Do(ctx context.Context, r Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()

	// A node that hangs may use only its share, which leaves time for the rest.
	repeatable := r.Repeatable || r.method() == http.MethodGet || r.method() == http.MethodHead
	share := c.config.Timeout / time.Duration(max(2, len(c.nodes)))

	last := &Outage{Cause: "the call was cancelled"}
	first, attempts := int(c.preferred.Load()), 0
	pause := retry.WithJitterPercent(50, retry.WithCappedDuration(2*time.Second, retry.NewExponential(50*time.Millisecond)))
	backoff := func(n uint64) (time.Duration, bool) {
		if attempts < len(c.nodes) && last.status != http.StatusTooManyRequests {
			return 0, false
		}
		wait, _ := pause(n)
		wait += last.RetryAfter
		return wait, attempts >= c.config.Attempts || last.NotImplemented() || wait >= time.Until(deadline)
	}
	response, err := retry.DoValue(ctx, backoff, func(ctx context.Context) (Response, error) {
		index := (first + attempts) % len(c.nodes)
		attempts++
		limit := time.Until(deadline)
		if repeatable {
			limit = min(limit, share)
		}
		response, err := c.nodes[index].attempt(ctx, r, limit, repeatable)
		c.report(response, err, attempts > 1)
		if !errors.As(err, &last) {
			return response, err
		}
		c.preferred.CompareAndSwap(int32(index), int32((index+1)%len(c.nodes)))
		if repeatable || last.unsent {
			return Response{}, retry.RetryableError(err)
		}
		last.Cause += "; the write was not repeated, and may or may not have happened"
		return Response{}, err
	})
	if err == nil || errors.Is(err, ErrTooLarge) {
		return response, err
	}
	return Response{}, last
}

// Throttled returns when the registry last answered 429, or the zero time.
func (c *Client) Throttled() time.Time { return *cmp.Or(c.throttled.Load(), &time.Time{}) }

// Outcomes returns every outcome that OnAttempt can hear of.
func Outcomes() []string { return slices.Clone(outcomes[:]) }

// Failed is the outcome of an attempt that got neither an answer nor a 429.
const Failed = "failed"

var outcomes = [...]string{"ok", "not_found", "refused", "throttled", Failed}

func (c *Client) report(response Response, err error, isRetry bool) {
	outcome := "ok"
	switch outage, failed := errors.AsType[*Outage](err); {
	case failed && outage.status == http.StatusTooManyRequests:
		outcome = "throttled"
		c.throttled.Store(new(time.Now()))
	case failed:
		outcome = Failed
	case response.Status == http.StatusNotFound:
		outcome = "not_found"
	case response.Status >= http.StatusBadRequest:
		outcome = "refused"
	}
	if c.config.OnAttempt != nil {
		c.config.OnAttempt(outcome, isRetry)
	}
}

func (r Request) method() string {
	if r.Method == "" {
		return http.MethodGet
	}
	return r.Method
}
