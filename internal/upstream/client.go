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
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/schema"
)

// ClusterHeader names a logical registry behind a shared address.
const ClusterHeader = credentials.ClusterHeader

// Config says which registry to call, and how patiently.
type Config struct {
	API         schema.API
	URLs        []string      // nodes of one registry, tried in turn
	Cluster     string        // the logical registry, sent as ClusterHeader
	Timeout     time.Duration // bounds a call with all its attempts
	Attempts    int           // raised to the number of URLs, so that each gets a turn
	MaxAnswer   int           // bytes that Do reads; Stream has no limit
	Credentials credentials.Config
	// LendToWrites sends our credentials with every write. Otherwise they go only
	// with a GET, a HEAD or a Repeatable call. They never go to another logical registry.
	LendToWrites bool
	// Log, if set, hears of credentials that rotate, or fail to.
	Log *slog.Logger
	// OnAttempt, if set, hears of each attempt and of its outcome, one of Outcomes.
	OnAttempt func(outcome string, isRetry bool)
}

// lends reports whether a request goes out with our credentials. That covers the
// certificate and custom headers: either may be what a gateway judges by.
func (c *Config) lends(r Request) bool {
	return (r.repeatable() || c.LendToWrites) && !c.isForeign(r.Header)
}

func (c *Config) isForeign(header http.Header) bool {
	return cmp.Or(header.Get(ClusterHeader), c.Cluster) != c.Cluster
}

// A Client calls one registry. It is safe for concurrent use.
type Client struct {
	config      Config
	credentials *credentials.Credentials
	nodes       []*node
	preferred   atomic.Int32 // the node to try first: see heard
	throttled   atomic.Pointer[time.Time]
	lifetime    context.Context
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
	// Judge, if set, takes the place of Check where a successful answer need not be JSON.
	Judge func(Response) error
	// Yields makes a 429 end the call at once, with no effect on a Breaker. It is for
	// a caller that holds an answer already, and leaves the quota to others.
	Yields bool
	// Lags, if set, reports whether a successful answer is older than one already known. Such an
	// answer to a read or a lookup, like a 404, counts only once the other nodes that answer agree.
	Lags func(Response) bool
	// Large, if set, is called at most once, before more than 64 KiB of an answer
	// is read. Its error ends the call, and is no outage.
	Large func(context.Context) error
}

// New checks the configuration and returns a client. It calls nobody.
func New(config Config) (_ *Client, err error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no registry URL is given")
	}
	if !httpguts.ValidHeaderFieldValue(config.Cluster) {
		return nil, errors.New("--target-sr-cluster must be one line of text")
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
	c := &Client{config: config, lifetime: lifetime, close: cancel, nodes: make([]*node, len(urls))}
	if c.credentials, err = credentials.Open(lifetime, config.Credentials, urls[0].User, config.Timeout, config.Log); err != nil {
		return nil, err
	}
	for i, u := range urls {
		if c.nodes[i], err = newNode(u, &c.config, c.credentials); err != nil {
			return nil, fmt.Errorf("upstream URL %d: %w", i+1, err)
		}
	}
	return c, nil
}

// Close ends every connection, and with them the calls in flight.
func (c *Client) Close() {
	c.close()
	for _, n := range c.nodes {
		n.pools.CloseIdle()
	}
}

// within returns a context that also ends after a timeout, or at Close.
func (c *Client) within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	release := context.AfterFunc(c.lifetime, cancel)
	return ctx, func() { release(); cancel() }
}

// Name returns the registry's default name: the first URL's host, port and
// path, and the logical cluster. It holds no credentials.
func (c *Client) Name() string {
	name := c.nodes[0].address + c.nodes[0].prefix
	if c.config.Cluster != "" {
		name += "#" + c.config.Cluster
	}
	return name
}

// Cluster returns the logical registry that the configuration names, or "".
func (c *Client) Cluster() string { return c.config.Cluster }

// Identity returns a key that is equal for two callers when the registry would
// take their reads for the same principal's. It holds the callers' secrets but
// none of ours, so a rotation does not change it. It reads no file.
func (c *Client) Identity(caller http.Header) string {
	cluster := ""
	if c.config.isForeign(caller) {
		cluster = caller.Get(ClusterHeader)
	} else if c.credentials.Authorizes() {
		return ""
	}
	return strings.Join(slices.Concat(caller["Authorization"], []string{""}, caller["Cookie"], []string{cluster, caller.Get(credentials.PoolHeader)}), "\n")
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
	case failed && outage.Throttled():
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

func (r Request) method() string { return cmp.Or(r.Method, http.MethodGet) }

func (r Request) isRead() bool { return r.method() == http.MethodGet || r.method() == http.MethodHead }

func (r Request) repeatable() bool { return r.Repeatable || r.isRead() }

// lookupURI matches the Repeatable calls that change nothing: all but a registration.
var lookupURI = regexp.MustCompile(`^(/contexts/[^/?]+)?/(subjects/[^/?]+/?(\?|$)|compatibility/)`)

// mayLag reports whether another node may know better than the one that gave this answer.
func (r Request) mayLag(response Response) bool {
	if !r.isRead() && (!r.Repeatable || !lookupURI.MatchString(r.URI)) {
		return false
	}
	return response.Status == http.StatusNotFound || response.Status < http.StatusBadRequest && r.Lags != nil && r.Lags(response)
}
