package credentials

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// fetch falls back on the last secret that worked, as SignIn does, if the present one is refused.
func (t *tokens) fetch(secret *string) (header string, life time.Duration, err error) {
	ctx, cancel := context.WithTimeout(t.lifetime, t.owner.timeout)
	defer cancel()
	token, err := t.present(ctx, *secret)
	if refusesClient(err) && t.acceptedSecret != nil && t.acceptedSecret != secret {
		secret = t.acceptedSecret
		if token, err = t.present(ctx, *secret); err == nil {
			t.owner.log.Warn("the identity provider refuses the new client secret, so the previous one stays in use while it accepts that")
		}
	}
	if err != nil {
		return "", 0, err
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

// present sends the secret where the provider last took it, at first in the header. It tries the other place
// only if the provider then does not know the client. x/oauth2 would do so after any failure, and hide the first.
// Entra gets it in the body, as from Azure's SDKs.
func (t *tokens) present(ctx context.Context, secret string) (*oauth2.Token, error) {
	if t.config.Entra {
		return t.ask(ctx, secret, oauth2.AuthStyleInParams)
	}
	usual, other := oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams
	if t.acceptedStyle == other {
		usual, other = other, usual
	}
	token, first := t.ask(ctx, secret, usual)
	if !refusesClient(first) {
		return token, first
	}
	token, second := t.ask(ctx, secret, other)
	if refusesClient(second) {
		return nil, first
	}
	return token, second
}

func (t *tokens) ask(ctx context.Context, secret string, style oauth2.AuthStyle) (*oauth2.Token, error) {
	defer t.pools.CloseIdle()
	client := &http.Client{
		Transport:     t.pools.Get(Signature{certificate: t.owner.certificate.load()}, true),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{
		TokenURL: t.endpoint.String(), ClientID: t.config.ClientID, ClientSecret: secret, AuthStyle: style,
		Scopes: t.config.Scopes, EndpointParams: t.params,
	}
	if t.config.federated {
		grant.ClientSecret, grant.EndpointParams = "", url.Values{"client_assertion_type": {jwtAssertion}, "client_assertion": {secret}}
		maps.Copy(grant.EndpointParams, t.params)
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		t.acceptedStyle = style
	}
	return token, err
}

// A refusal is what a standard error code means to us.
type refusal struct {
	hint     string
	ofClient bool // it may mean that the provider did not find or accept the secret
}

const checkClient, tryLater = "check the client ID and the secret", "the fault is the provider's"

var refusals = map[string]refusal{
	"invalid_client":          {checkClient, true},
	"unauthorized_client":     {checkClient + ", and that the client may use this grant", true},
	"access_denied":           {checkClient + ", and the client's rights", true},
	"invalid_request":         {checkClient + ", and --oauth-param", true},
	"invalid_grant":           {checkClient, true},
	"unsupported_grant_type":  {"allow the client credentials grant", false},
	"invalid_scope":           {"check --oauth-scope", false},
	"invalid_target":          {"check --oauth-param", false},
	"server_error":            {tryLater, false},
	"temporarily_unavailable": {tryLater, false},
}

// refusesClient reports whether another secret, or the same in another place, might be accepted.
func refusesClient(err error) bool {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return false
	}
	known, standard := refusals[answer.ErrorCode]
	statuses := []int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}
	return slices.Contains(statuses, answer.Response.StatusCode) && (known.ofClient || !standard)
}

var errEmpty, errLate = errors.New("its answer holds no token"), errors.New("no answer in time")

// explain says why a fetch failed without quoting the provider, whose answer may repeat the secret.
func explain(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := answer.Response.StatusCode
		switch known, standard := refusals[answer.ErrorCode]; {
		case standard && status != http.StatusTooManyRequests:
			if code := entraCode.FindString(answer.ErrorDescription); code != "" {
				known.hint = "look up " + code + " in Entra's error codes"
			}
			return fmt.Errorf("it answered %d %s; %s", status, answer.ErrorCode, known.hint)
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
