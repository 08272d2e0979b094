package credentials

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/time/rate"
)

// OAuth says how to get tokens by the client credentials grant.
type OAuth struct {
	TokenURL     string
	ClientID     string
	ClientSecret Secret
	Scopes       []string
	Params       []string // each "name=value", such as an audience
}

func (o OAuth) given() bool {
	return o.TokenURL != "" || o.ClientID != "" || o.ClientSecret.given() || len(o.Scopes)+len(o.Params) > 0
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

	acceptedSecret *string // only the one fetch in flight touches it

	mu        sync.Mutex
	header    *string
	expires   time.Time // zero if unknown
	refreshAt time.Time
	flight    *flight
	failing   bool
}

// A flight is a fetch that all waiting calls share, and that outlives them.
type flight struct {
	done   chan struct{}
	header *string
	err    error
}

func newTokens(lifetime context.Context, given OAuth, owner *Credentials) (*tokens, error) {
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

// get returns an Authorization header, or ErrNoToken. It waits only when there
// is no valid token, or when the registry has refused the present one.
func (t *tokens) get(ctx context.Context, refused *string) (*string, error) {
	t.mu.Lock()
	now, header := t.now(), t.header
	usable := header != nil && (t.expires.IsZero() || now.Before(t.expires))
	if usable && header == refused && (t.flight != nil || t.failing || t.refusals.Allow()) {
		usable = false
	}
	if t.flight == nil && (!usable || !now.Before(t.refreshAt)) {
		t.flight = &flight{done: make(chan struct{})}
		go t.refresh(t.flight, usable)
	}
	f := t.flight
	t.mu.Unlock()
	if usable {
		return header, nil
	}
	err := errLate
	select {
	case <-f.done:
		if err = f.err; err == nil {
			return f.header, nil
		}
	case <-ctx.Done():
	}
	return nil, fmt.Errorf("%w %s: %w", ErrNoToken, t.endpoint.Host, err)
}

// refresh logs the failure of an early refresh, which no call waits for and so none reports.
func (t *tokens) refresh(f *flight, early bool) {
	defer close(f.done)
	began := t.now()
	header, life, err := t.fetch()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flight, f.header, f.err = nil, &header, err
	if err != nil {
		t.refreshAt = t.now().Add(time.Second + rand.N(4*time.Second))
		if early && !t.failing && t.lifetime.Err() == nil {
			t.owner.log.Warn("the OAuth token was not refreshed; the present one stays in use while it is valid", "error", err)
		}
		t.failing = true
		return
	}
	t.header, t.expires, t.failing = f.header, began.Add(life), false
	if life <= 0 {
		t.expires, life = time.Time{}, assumedLifetime
	}
	// Early enough to ride out an outage, and spread so that pods do not ask together.
	t.refreshAt = began.Add(life/2 + rand.N(life/4+1))
}

// fetch falls back on the last secret that worked, as SignIn does, if the present one is refused.
func (t *tokens) fetch() (header string, life time.Duration, err error) {
	ctx, cancel := context.WithTimeout(t.lifetime, t.owner.timeout)
	defer cancel()
	secret := t.secret.load()
	token, err := t.ask(ctx, *secret)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError &&
		t.acceptedSecret != nil && t.acceptedSecret != secret {
		secret = t.acceptedSecret
		if token, err = t.ask(ctx, *secret); err == nil {
			t.owner.log.Warn("the identity provider refuses the new client secret, so the previous one stays in use while it accepts that")
		}
	}
	if err != nil {
		return "", 0, explain(err)
	}
	if header, err = bearer(token.AccessToken); err != nil {
		return "", 0, errEmpty
	}
	t.acceptedSecret = secret
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	return header, life, nil
}

func (t *tokens) ask(ctx context.Context, secret string) (*oauth2.Token, error) {
	defer t.pools.CloseIdle()
	client := &http.Client{
		Transport:     t.pools.Get(Signature{certificate: t.owner.certificate.load()}, true),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{
		TokenURL: t.endpoint.String(), ClientID: t.config.ClientID, ClientSecret: secret, Scopes: t.config.Scopes, EndpointParams: t.params,
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
}

// ErrNoToken reports that nothing was sent to the registry, for want of an OAuth token.
var ErrNoToken = errors.New("no token from the identity provider")

var errEmpty, errLate = errors.New("its answer holds no token"), errors.New("no answer in time")

// explain says why a fetch failed without quoting the provider, whose answer may repeat the secret.
func explain(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		standard := []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope", "access_denied"}
		switch {
		case slices.Contains(standard, refusal.ErrorCode):
			return fmt.Errorf("it answered %d %s; check the client ID, the secret and the scope", status, refusal.ErrorCode)
		case status/100 == 3:
			return fmt.Errorf("it answered %d, and redirects are never followed; use the final address", status)
		}
		return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return errLate
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return WithHint(failure.Err)
	}
	return errEmpty
}
