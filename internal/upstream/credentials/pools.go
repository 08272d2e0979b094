package credentials

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	// MaxConnections is how many calls to one server may be under way. More wait for their turn.
	MaxConnections     = 64
	maxIdleConnections = 3
	// poolLifetime bounds the use of a connection, so that a change in DNS is followed.
	poolLifetime = 5 * time.Minute
)

// Pools keeps the connections to one server apart by what they showed and trusted.
// So a rotation takes effect at the next call, and no certificate is lent by reuse.
type Pools struct {
	Proxy *url.URL // what HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, or nil

	owner  *Credentials
	public bool // the system's authorities are trusted beside --ca-file

	mu    sync.Mutex
	pools map[poolKey]*http.Transport
	since time.Time // when pools was last emptied
}

type poolKey struct {
	certificate *tls.Certificate
	authorities *authorities
	single      bool
}

// Pools returns empty pools for one node of the registry.
func (c *Credentials) Pools(node *url.URL) (*Pools, error) {
	if node.Scheme != "https" && c.certificate != nil {
		return nil, errors.New("--client-cert-file needs an https URL")
	}
	if node.Scheme != "https" && c.authorities != nil && c.tokens == nil {
		return nil, errors.New("--ca-file needs an https URL")
	}
	return c.newPools(node, false)
}

func (c *Credentials) newPools(u *url.URL, public bool) (*Pools, error) {
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(u)
	if err != nil || proxy != nil && (proxy.Scheme != "http" && proxy.Scheme != "https" || strings.Trim(proxy.Path, "/") != "" || proxy.RawQuery+proxy.Fragment != "") {
		return nil, fmt.Errorf("%s_PROXY: want http[s]://[user:password@]host[:port]", strings.ToUpper(u.Scheme))
	}
	return &Pools{Proxy: proxy, owner: c, public: public}, nil
}

// Get returns the pool that shows a signature's certificate. With single, it opens a connection for each call.
func (p *Pools) Get(s Signature, single bool) *http.Transport {
	key := poolKey{s.certificate, p.owner.authorities.load(), single}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.since) > poolLifetime {
		for _, pool := range p.pools {
			pool.CloseIdleConnections()
		}
		p.pools, p.since = map[poolKey]*http.Transport{}, time.Now()
	}
	if p.pools[key] != nil {
		return p.pools[key]
	}
	dialer := &net.Dialer{Timeout: p.owner.timeout}
	pool := &http.Transport{
		Proxy:                  http.ProxyURL(p.Proxy),
		DialContext:            dialer.DialContext,
		TLSClientConfig:        tlsConfig(key.authorities, s.certificate, p.public),
		TLSHandshakeTimeout:    p.owner.timeout,
		DisableKeepAlives:      single,
		MaxConnsPerHost:        MaxConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 16 << 10,
	}
	if p.Proxy != nil && p.Proxy.Scheme == "https" {
		// This is for the hop to the proxy alone, which must not see our certificate.
		pool.DialTLSContext = (&tls.Dialer{NetDialer: dialer, Config: tlsConfig(key.authorities, nil, true)}).DialContext
	}
	p.pools[key] = pool
	return pool
}

// CloseIdle also ends the dials that no call waits for any more.
func (p *Pools) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pool := range p.pools {
		pool.CloseIdleConnections()
	}
}
