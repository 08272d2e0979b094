package credentials

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

// OAuth says how to get tokens by the client credentials grant.
type OAuth struct {
	TokenURL     string
	ClientID     string
	ClientSecret Secret
	Scopes       []string
	Params       []string // each "name=value", such as an audience
	Entra        bool     // the AZURE_ variables give what is missing above

	federated bool // ClientSecret is a token of another issuer
}

func (o OAuth) given() bool {
	return o.Entra || o.TokenURL != "" || o.ClientID != "" || o.ClientSecret.given() || len(o.Scopes)+len(o.Params) > 0
}

// assumedLifetime paces the refresh of a token that came with no expiry.
const assumedLifetime = 10 * time.Minute

// tokens keeps one access token. It asks for none until a call needs one.
type tokens struct {
	lifetime context.Context
	config   OAuth
	endpoint *url.URL
	pools    *Pools
	params   url.Values
	secret   *source[string]
	owner    *Credentials
	// refusals keeps a registry that refuses every token from flooding the identity provider.
	refusals *rate.Limiter
	now      func() time.Time

	// Only the one fetch in flight touches these.
	acceptedSecret *string
	acceptedStyle  oauth2.AuthStyle

	mu        sync.Mutex
	header    *string
	expires   time.Time // zero if unknown
	refreshAt time.Time
	flight    *flight
	pause     *pause // nil unless the last fetch failed
}

// A flight is a fetch that all waiting calls share, and that outlives them.
type flight struct {
	done   chan struct{}
	header *string
	failed *pause
}

func newTokens(lifetime context.Context, given OAuth, owner *Credentials) (_ *tokens, err error) {
	if given.Entra {
		if given, err = given.withEntra(); err != nil {
			return nil, err
		}
	}
	if given.TokenURL == "" || given.ClientID == "" || !given.ClientSecret.given() {
		return nil, errors.New("OAuth needs --oauth-token-url, --oauth-client-id, and --oauth-client-secret-file or SCHEMACAR_OAUTH_CLIENT_SECRET")
	}
	endpoint, err := url.Parse(strings.TrimSpace(given.TokenURL))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil {
		return nil, errors.New("--oauth-token-url: want http[s]://host[:port]/path, with no password")
	}
	t := &tokens{
		lifetime: lifetime, config: given, endpoint: endpoint, params: url.Values{},
		owner: owner, refusals: rate.NewLimiter(rate.Every(5*time.Second), 5), now: time.Now,
	}
	for i, param := range given.Params {
		name, value, ok := strings.Cut(param, "=")
		if !ok || slices.Contains([]string{"", "grant_type", "scope", "client_id", "client_secret"}, name) {
			return nil, fmt.Errorf("--oauth-param %d: want NAME=VALUE, for a parameter that the other flags do not set", i+1)
		}
		t.params.Add(name, value)
	}
	if t.pools, err = owner.newPools(endpoint, true); err != nil {
		return nil, err
	}
	t.secret, err = given.ClientSecret.open("oauth-client-secret", owner.log, func(text string) (string, error) { return text, nil })
	return t, err
}

// get returns an Authorization header, or a *NoToken. It waits only when there
// is no valid token, or when the registry has refused the present one.
func (t *tokens) get(ctx context.Context, refused *string) (*string, error) {
	t.mu.Lock()
	now, header, paused := t.now(), t.header, t.pause
	usable := header != nil && (t.expires.IsZero() || now.Before(t.expires))
	if usable && header == refused && (t.flight != nil || paused != nil || t.refusals.Allow()) {
		usable = false
	}
	due := !usable || !now.Before(t.refreshAt)
	if t.flight == nil && due && (paused == nil || !now.Before(paused.until) || t.secret.load() != paused.secret) {
		t.flight = &flight{done: make(chan struct{})}
		go t.refresh(t.flight, usable)
	}
	f := t.flight
	t.mu.Unlock()
	if usable {
		return header, nil
	}
	if f != nil {
		select {
		case <-ctx.Done():
			return nil, &NoToken{host: t.endpoint.Host, cause: errLate}
		case <-f.done:
		}
		if paused = f.failed; paused == nil {
			return f.header, nil
		}
	}
	failure := &NoToken{host: t.endpoint.Host, cause: paused.cause}
	if paused.asked {
		failure.RetryAfter = max(0, paused.until.Sub(t.now()))
	}
	return nil, failure
}

// refresh logs the failure of an early refresh, which no call waits for and so none reports.
func (t *tokens) refresh(f *flight, early bool) {
	defer close(f.done)
	began, secret := t.now(), t.secret.load()
	header, life, err := t.fetch(secret)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flight = nil
	if err != nil {
		t.pause = t.pause.next(err, secret, t.now())
		if f.failed = t.pause; early && t.pause.count == 1 && t.lifetime.Err() == nil {
			t.owner.log.Warn("the OAuth token was not refreshed; the present one stays in use while it is valid", "error", t.pause.cause)
		}
		return
	}
	f.header = &header
	t.header, t.expires, t.pause = f.header, began.Add(life), nil
	if life <= 0 {
		t.expires, life = time.Time{}, assumedLifetime
	}
	// Early enough to ride out an outage, and spread so that pods do not ask together.
	t.refreshAt = began.Add(life/2 + rand.N(life/4+1))
}
