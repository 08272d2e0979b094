package signintest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// TokenPrefix begins every token that a Provider issues.
const TokenPrefix = "issued-access-token-"

// A Provider is a token endpoint for the client "sidecar". Its tokens last an hour.
type Provider struct {
	mu       sync.Mutex
	secret   string
	override http.HandlerFunc
	issued   int
	valid    map[string]bool
	form     url.Values
}

// NewProvider returns a provider that accepts one secret.
func NewProvider(secret string) *Provider { return &Provider{secret: secret, valid: map[string]bool{}} }

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	if override := p.override; override != nil {
		p.mu.Unlock()
		override(w, r)
		return
	}
	defer p.mu.Unlock()
	id, secret, _ := r.BasicAuth()
	secret, _ = url.QueryUnescape(secret)
	id, secret = cmp.Or(id, r.PostFormValue("client_id")), cmp.Or(secret, r.PostFormValue("client_secret"))
	w.Header().Set("Content-Type", "application/json")
	if id != "sidecar" || secret != p.secret || r.PostFormValue("grant_type") != "client_credentials" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, "no such secret: "+secret)
		return
	}
	p.issued++
	token := fmt.Sprint(TokenPrefix, p.issued)
	p.valid[token], p.form = true, r.PostForm
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
}

func (p *Provider) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// SetSecret changes the one secret that it accepts.
func (p *Provider) SetSecret(secret string) { p.locked(func() { p.secret = secret }) }

// Override has another handler answer, or with nil the provider again.
func (p *Provider) Override(handler http.HandlerFunc) { p.locked(func() { p.override = handler }) }

// Revoke makes every token so far invalid.
func (p *Provider) Revoke() { p.locked(func() { clear(p.valid) }) }

// Admits reports whether a request carries a valid token.
func (p *Provider) Admits(r *http.Request) (ok bool) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	p.locked(func() { ok = isBearer && p.valid[token] })
	return ok
}

// Issued returns the number of tokens so far, and the form that got the last.
func (p *Provider) Issued() (count int, form url.Values) {
	p.locked(func() { count, form = p.issued, p.form })
	return count, form
}
