package credentials

import (
	"bytes"
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A Signature is one version of all our credentials. Two are equal, by ==, when
// nothing rotated between them. The zero value signs in as nobody.
type Signature struct {
	authorization *string
	headers       *http.Header
	certificate   *tls.Certificate
	identityPool  string
}

func (s Signature) header() http.Header {
	header := http.Header{}
	if s.headers != nil {
		maps.Copy(header, *s.headers)
	}
	if s.authorization != nil {
		header.Set("Authorization", *s.authorization)
	}
	return header
}

// Sign puts our headers in place of a caller's of the same kind.
func (s Signature) Sign(header http.Header) {
	own := s.header()
	if own["Authorization"] != nil {
		header.Del("Cookie")
		header.Del(PoolHeader)
	}
	maps.Copy(header, own)
	if s.identityPool != "" {
		header.Set(PoolHeader, s.identityPool)
	}
}

// Conceal removes from an answer what would hand credentials to a caller or the
// cache: a session opened with ours, and a refusal that quotes ours or the caller's.
func (s Signature) Conceal(r *http.Response, body []byte, callers http.Header) []byte {
	sent := s.header()
	if len(sent) > 0 || s.certificate != nil {
		r.Header.Del("Set-Cookie")
	}
	if r.StatusCode < http.StatusBadRequest {
		return body
	}
	sent["Authorization"] = append(sent["Authorization"], callers["Authorization"]...)
	for name, values := range sent {
		for _, secret := range secretsIn(values) {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("***"))
			r.Header.Del(name)
			for _, challenge := range r.Header.Values("Www-Authenticate") {
				if strings.Contains(challenge, secret) {
					r.Header.Del("Www-Authenticate")
				}
			}
		}
	}
	return body
}

// Hide returns a server's complaint without the secrets of the headers that it was sent.
func Hide(complaint string, sent http.Header) string {
	for _, values := range sent {
		for _, secret := range secretsIn(values) {
			complaint = strings.ReplaceAll(complaint, secret, "***")
		}
	}
	return complaint
}

// secretsIn returns the tokens in a header's values, and the password in a Basic one.
func secretsIn(values []string) (secrets []string) {
	for _, value := range values {
		_, password, _ := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth()
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:], password)
	}
	const shortest = 12 // a shorter value, such as a tenant's name, may well be part of a subject
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
}

// current returns the credentials as they are now. It replaces the OAuth token if that is the refused one.
func (c *Credentials) current(ctx context.Context, refused *string) (s Signature, err error) {
	s = Signature{c.authorization.load(), c.headers.load(), c.certificate.load(), c.identityPool}
	if c.tokens != nil {
		s.authorization, err = c.tokens.get(ctx, refused)
	}
	return s, err
}

// Rejected stands for the status of a call whose TLS handshake failed over the client certificate.
const Rejected = -1

// SignIn calls send, which returns the answer's status, with the present credentials. If they
// are turned away it calls again with others, so that a rotation fails no request whichever side
// moves first. That is safe for any write, since the registry did nothing with it. Its error is
// that of send, or a *NoToken.
func (c *Credentials) SignIn(ctx context.Context, send func(Signature) (status int, err error)) error {
	accepted := c.accepted.Load()
	first, err := c.current(ctx, nil)
	if err != nil {
		return err
	}
	var status int
	turnedAway := func() bool { return status == http.StatusUnauthorized || status == Rejected }
	try := func(s Signature) {
		status, err = send(s)
		known := status/100 == 2 || status == http.StatusForbidden || status == http.StatusNotFound
		if known && (accepted == nil || *accepted != s) {
			c.accepted.CompareAndSwap(accepted, &s)
		}
	}
	try(first)
	if !turnedAway() && status != http.StatusForbidden {
		return err
	}

	// The registry moved first: read the files again, or get a new token. A 403
	// is mostly about rights, so it earns no token and no return to older ones.
	var refused *string
	if status == http.StatusUnauthorized {
		refused = first.authorization
	}
	next, unavailable := c.current(ctx, refused)
	if unavailable != nil {
		return unavailable
	}
	if next != first {
		try(next)
	}
	if accepted == nil || !turnedAway() {
		return err
	}

	// The file moved first, or is half written in a way that only the registry can tell.
	older := *accepted
	if c.tokens != nil {
		older.authorization = next.authorization
	}
	if older == first || older == next {
		return err
	}
	try(older)
	if turnedAway() {
		// The registry may have caught up between the last two calls.
		try(next)
	} else if warned := c.warned.Swap(&next); err == nil && (warned == nil || *warned != next) {
		c.log.Warn("the registry refuses the new credentials, so the previous ones stay in use while it accepts them")
	}
	return err
}
