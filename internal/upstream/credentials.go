package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

// poolHeader tells Confluent Cloud which identity pool judges a bearer token.
const poolHeader = "Confluent-Identity-Pool-Id"

// Credentials say how to sign in. With none, the caller's are forwarded.
type Credentials struct {
	Basic        Secret // user:password
	Bearer       Secret
	OAuth        OAuth
	IdentityPool string
	Headers      []string // each "Name: value"
	HeaderFile   string   // more of them, one a line
	CAFile       string
	CertFile     string
	KeyFile      string // CertFile when empty
}

// credentials are Credentials, checked and opened. Any source may be nil.
type credentials struct {
	cluster, identityPool string
	lendToWrites          bool
	authorization         *source[string]
	tokens                *tokens
	headers               *source[http.Header]
	certificate           *source[certificate]
	authorities           *source[authorities]
	log                   *slog.Logger

	accepted atomic.Pointer[signature] // the last that the registry let in
	warned   atomic.Pointer[signature] // the last whose refusal was logged
}

// openCredentials takes user from the registry's URL. It calls nobody.
func openCredentials(lifetime context.Context, config Config, user *url.Userinfo) (*credentials, error) {
	given := config.Credentials
	c := &credentials{cluster: config.Cluster, identityPool: given.IdentityPool, lendToWrites: config.LendToWrites, log: config.Log}
	if !httpguts.ValidHeaderFieldValue(c.cluster + c.identityPool) {
		return nil, errors.New("--target-sr-cluster and --identity-pool-id must each be one line of text")
	}
	var ways []string
	for way, isGiven := range map[string]bool{
		"a password in the URL": user != nil, "Basic": given.Basic.given(), "a bearer token": given.Bearer.given(), "OAuth": given.OAuth.given(),
	} {
		if isGiven {
			ways = append(ways, way)
		}
	}
	if slices.Sort(ways); len(ways) > 1 {
		return nil, fmt.Errorf("the flags and SCHEMACAR_ variables give several ways to sign in (%s); choose one", strings.Join(ways, ", "))
	}
	var err error
	switch {
	case user != nil:
		c.authorization, err = newSource("--upstream", c.log, func([]string) (*string, error) { return new(basicOf(user)), nil })
	case given.Basic.given():
		c.authorization, err = given.Basic.open("basic-auth", c.log, basic)
	case given.Bearer.given():
		c.authorization, err = given.Bearer.open("bearer-token", c.log, bearer)
	case given.OAuth.given():
		c.tokens, err = newTokens(lifetime, config, c)
	}
	if err != nil {
		return nil, err
	}
	if err := c.openHeaders(given, ways); err != nil {
		return nil, err
	}
	return c, c.openTLS(given)
}

func basicOf(user *url.Userinfo) string {
	password, _ := user.Password()
	header, _ := basic(user.Username() + ":" + password)
	return header
}

func (c *credentials) openHeaders(given Credentials, ways []string) error {
	fixed, err := parseHeaders(strings.Join(given.Headers, "\n"))
	if err != nil {
		return fmt.Errorf("--header: %w", err)
	}
	name, paths := "--header", []string(nil)
	if given.HeaderFile != "" {
		name, paths = "--header-file", []string{given.HeaderFile}
	}
	c.headers, err = newSource(name, c.log, func(texts []string) (*http.Header, error) {
		header, err := parseHeaders(strings.Join(texts, ""))
		if err != nil {
			return nil, err
		}
		if len(texts) > 0 && len(header) == 0 {
			return nil, errors.New("it holds no header")
		}
		for name, values := range fixed {
			if header[name] != nil {
				return nil, fmt.Errorf("%s is also given by --header; choose one", name)
			}
			header[name] = values
		}
		if header["Authorization"] != nil && len(ways) > 0 {
			return nil, fmt.Errorf("an Authorization header contradicts %s; choose one", ways[0])
		}
		return &header, nil
	}, paths...)
	return err
}

func (c *credentials) openTLS(given Credentials) (err error) {
	switch {
	case given.CertFile != "" && given.KeyFile != "":
		c.certificate, err = newSource("--client-cert-file with --client-key-file", c.log, parseCertificate, given.CertFile, given.KeyFile)
	case given.CertFile != "":
		c.certificate, err = newSource("--client-cert-file", c.log, parseCertificate, given.CertFile)
	case given.KeyFile != "":
		err = errors.New("--client-key-file needs --client-cert-file")
	}
	if err == nil && given.CAFile != "" {
		c.authorities, err = newSource("--ca-file", c.log, parseAuthorities, given.CAFile)
	}
	return err
}

// lends reports whether a request goes out with our credentials. That covers the
// certificate and custom headers: either may be what a gateway judges by.
func (c *credentials) lends(r Request) bool {
	return (r.repeatable() || c.lendToWrites) && !c.isForeign(r)
}

func (c *credentials) isForeign(r Request) bool {
	named := r.Header.Get(ClusterHeader)
	return named != "" && named != c.cluster
}

// header returns the headers to send: the caller's, with ours in place of any of the same kind.
func (c *credentials) header(r Request, s signature) http.Header {
	header := r.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	header.Del("Proxy-Authorization")
	if c.isForeign(r) {
		return header
	}
	header.Del(ClusterHeader)
	if c.cluster != "" {
		header.Set(ClusterHeader, c.cluster)
	}
	if !c.lends(r) {
		return header
	}
	own := s.header()
	if own["Authorization"] != nil {
		header.Del("Cookie")
		header.Del(poolHeader)
	}
	maps.Copy(header, own)
	if c.identityPool != "" {
		header.Set(poolHeader, c.identityPool)
	}
	return header
}

// Identity returns a key that is equal for two callers when the registry would
// take their reads for the same principal's. It holds the callers' secrets but
// none of ours, so a rotation does not change it. It reads no file.
func (c *Client) Identity(caller http.Header) string {
	own, cluster := c.credentials, ""
	if own.isForeign(Request{Header: caller}) {
		cluster = caller.Get(ClusterHeader)
	} else if own.authorization != nil || own.tokens != nil || own.headers.peek().Get("Authorization") != "" {
		return ""
	}
	return strings.Join(slices.Concat(caller["Authorization"], []string{""}, caller["Cookie"], []string{cluster, caller.Get(poolHeader)}), "\n")
}
