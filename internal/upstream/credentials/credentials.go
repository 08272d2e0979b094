// Package credentials reads the secrets, tokens and certificates that schemacar shows to a registry or
// to its own callers, and follows their rotation. Which calls may carry them is not decided here.
package credentials

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// PoolHeader tells Confluent Cloud which identity pool judges a bearer token.
const PoolHeader = "Confluent-Identity-Pool-Id"

// ClusterHeader names a logical registry behind a shared address.
const ClusterHeader = "Target-Sr-Cluster"

// Config says how to sign in. With nothing in it, the caller's credentials are forwarded.
type Config struct {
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

// Credentials are a Config, checked and opened. They are safe for concurrent use.
type Credentials struct {
	identityPool string
	timeout      time.Duration

	// Any of these but headers may be nil.
	authorization *source[string]
	tokens        *tokens
	headers       *source[http.Header]
	certificate   *source[tls.Certificate]
	authorities   *source[authorities]

	log      *slog.Logger
	accepted atomic.Pointer[Signature] // the last that the registry let in
	warned   atomic.Pointer[Signature] // the last whose refusal was logged
}

// Open takes user from the registry's URL, and timeout for a connection or a token. It calls nobody.
func Open(lifetime context.Context, given Config, user *url.Userinfo, timeout time.Duration, log *slog.Logger) (*Credentials, error) {
	c := &Credentials{identityPool: given.IdentityPool, timeout: timeout, log: log}
	if !httpguts.ValidHeaderFieldValue(c.identityPool) {
		return nil, errors.New("--identity-pool-id must be one line of text")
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
		password, _ := user.Password()
		header, _ := basic(user.Username() + ":" + password)
		c.authorization, err = newSource("--upstream", c.log, func([]string) (*string, error) { return &header, nil })
	case given.Basic.given():
		c.authorization, err = given.Basic.open("basic-auth", c.log, basic)
	case given.Bearer.given():
		c.authorization, err = given.Bearer.open("bearer-token", c.log, bearer)
	case given.OAuth.given():
		c.tokens, err = newTokens(lifetime, given.OAuth, c)
	}
	if err != nil {
		return nil, err
	}
	if err := c.openHeaders(given, ways); err != nil {
		return nil, err
	}
	return c, c.openTLS(given)
}

func (c *Credentials) openHeaders(given Config, ways []string) error {
	fixed, err := ParseHeaders(strings.Join(given.Headers, "\n"))
	if err != nil {
		return fmt.Errorf("--header: %w", err)
	}
	name, paths := "--header", []string(nil)
	if given.HeaderFile != "" {
		name, paths = "--header-file", []string{given.HeaderFile}
	}
	c.headers, err = newSource(name, c.log, func(texts []string) (*http.Header, error) {
		header, err := ParseHeaders(strings.Join(texts, ""))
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

func (c *Credentials) openTLS(given Config) (err error) {
	parse := parseCertificate("--client-key-file")
	switch {
	case given.CertFile != "" && given.KeyFile != "":
		c.certificate, err = newSource("--client-cert-file with --client-key-file", c.log, parse, given.CertFile, given.KeyFile)
	case given.CertFile != "":
		c.certificate, err = newSource("--client-cert-file", c.log, parse, given.CertFile)
	case given.KeyFile != "":
		err = errors.New("--client-key-file needs --client-cert-file")
	}
	if err == nil && given.CAFile != "" {
		c.authorities, err = newSource("--ca-file", c.log, parseAuthorities, given.CAFile)
	}
	return err
}

// Authorizes reports whether they hold an Authorization header, which displaces a caller's. It reads no file.
func (c *Credentials) Authorizes() bool {
	return c.authorization != nil || c.tokens != nil || c.headers.peek().Get("Authorization") != ""
}

// HasCertificate reports whether they hold a client certificate.
func (c *Credentials) HasCertificate() bool { return c.certificate != nil }
