package upstream

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"
)

// A signature is one version of all our credentials. Two are equal, by ==, when
// nothing rotated between them. The zero signature signs in as nobody.
type signature struct {
	authorization *string
	headers       *http.Header
	certificate   *certificate
}

func (s signature) header() http.Header {
	header := http.Header{}
	if s.headers != nil {
		maps.Copy(header, *s.headers)
	}
	if s.authorization != nil {
		header.Set("Authorization", *s.authorization)
	}
	return header
}

// conceal removes from an answer what would hand our credentials to the caller:
// a session opened with them, and a refusal that quotes them.
func (s signature) conceal(r *Response) {
	own := s.header()
	if len(own) > 0 || s.certificate != nil {
		r.Header.Del("Set-Cookie")
	}
	if r.Status < http.StatusBadRequest {
		return
	}
	const shortest = 12 // a shorter value, such as a tenant's name, may well be part of a subject
	for name, values := range own {
		for _, value := range values {
			secret := value[strings.LastIndexByte(value, ' ')+1:]
			if len(secret) < shortest {
				continue
			}
			r.Body = bytes.ReplaceAll(r.Body, []byte(secret), []byte("***"))
			r.Header.Del(name)
			for _, challenge := range r.Header.Values("Www-Authenticate") {
				if strings.Contains(challenge, secret) {
					r.Header.Del("Www-Authenticate")
				}
			}
		}
	}
}

// current returns the credentials as they are now. It replaces the OAuth token if that is the refused one.
func (c *credentials) current(ctx context.Context, deadline time.Time, refused *string) (s signature, err error) {
	s = signature{c.authorization.load(), c.headers.load(), c.certificate.load()}
	if c.tokens != nil {
		s.authorization, err = c.tokens.get(ctx, deadline, refused)
	}
	return s, err
}

// signIn calls send, which returns the answer's status, with the right
// credentials for a request. If they are turned away it calls again with others,
// so that a rotation fails no request whichever side moves first. That is safe
// for any write, since the registry did nothing with it.
func (c *credentials) signIn(ctx context.Context, r Request, deadline time.Time, send func(signature) (int, error)) error {
	if !c.lends(r) {
		_, err := send(signature{})
		return err
	}
	accepted := c.accepted.Load()
	first, err := c.current(ctx, deadline, nil)
	if err != nil {
		return err
	}
	var status int
	turnedAway := func() bool {
		outage, failed := errors.AsType[*Outage](err)
		return status == http.StatusUnauthorized || failed && outage.rejected
	}
	try := func(s signature) {
		status, err = send(s)
		known := status/100 == 2 || status == http.StatusForbidden || status == http.StatusNotFound
		if known && (accepted == nil || *accepted != s) {
			c.accepted.CompareAndSwap(accepted, &s)
		}
	}
	if try(first); !turnedAway() && status != http.StatusForbidden {
		return err
	}

	// The registry moved first: read the files again, or get a new token. A 403
	// is mostly about rights, so it earns no token and no return to older ones.
	var refused *string
	if status == http.StatusUnauthorized {
		refused = first.authorization
	}
	next, unavailable := c.current(ctx, deadline, refused)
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
	if try(older); turnedAway() {
		// The registry may have caught up between the last two calls.
		try(next)
	} else if warned := c.warned.Swap(&next); err == nil && (warned == nil || *warned != next) {
		c.log.Warn("the registry refuses the new credentials, so the previous ones stay in use while it accepts them")
	}
	return err
}
