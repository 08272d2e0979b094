package registry_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/test/harness"
)

// A session signs in to a registry as the commands do. Unlike their client, it judges no answer.
type session struct {
	base        *url.URL
	cluster     string
	credentials *credentials.Credentials
	pools       *credentials.Pools
}

// signIn calls nobody. Its errors do not quote the URL, which may hold a password.
func signIn(to target) (*session, error) {
	base, err := url.Parse(strings.TrimRight(to.url, "/"))
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "":
		return nil, errors.New("URL must be http[s]://host[:port][/path]")
	case strings.Contains(to.url, "@"):
		return nil, errors.New("any user can list a process's arguments, so put user:password in SCHEMACAR_BASIC_AUTH and not in URL")
	}
	variable := func(name string) string { return to.getenv("SCHEMACAR_" + name) }
	secret := func(name string) credentials.Secret {
		return credentials.Secret{Value: variable(name), File: variable(name + "_FILE")}
	}
	list := func(name string) []string {
		return strings.FieldsFunc(variable(name), func(r rune) bool { return r == ',' })
	}
	s := &session{base: base, cluster: variable("TARGET_SR_CLUSTER")}
	s.credentials, err = credentials.Open(context.Background(), credentials.Config{
		Basic: secret("BASIC_AUTH"), Bearer: secret("BEARER_TOKEN"),
		OAuth: credentials.OAuth{
			TokenURL: variable("OAUTH_TOKEN_URL"), ClientID: variable("OAUTH_CLIENT_ID"), ClientSecret: secret("OAUTH_CLIENT_SECRET"),
			Scopes: list("OAUTH_SCOPE"), Params: list("OAUTH_PARAM"),
		},
		IdentityPool: variable("IDENTITY_POOL_ID"), Headers: []string{variable("HEADER")}, HeaderFile: variable("HEADER_FILE"),
		CAFile: variable("CA_FILE"), CertFile: variable("CLIENT_CERT_FILE"), KeyFile: variable("CLIENT_KEY_FILE"),
	}, nil, harness.Patience, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	s.pools, err = s.credentials.Pools(base)
	return s, err
}

// A request is one call. Its URI is below the registry's base path, and is sent as it is spelled.
type request struct{ method, uri, body string }

func (r request) String() string { return strings.TrimSpace(r.method + " " + r.uri + " " + r.body) }

// send returns the registry's answer, with no secret in it. It waits out a 429, which says nothing about the request.
func (s *session) send(r request, header http.Header) (answer harness.Response, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	for {
		err = s.credentials.SignIn(ctx, func(signature credentials.Signature) (int, error) {
			answer, err = s.exchange(ctx, r, header, signature)
			return answer.Status, credentials.WithHint(err)
		})
		if err != nil || answer.Status != http.StatusTooManyRequests {
			return answer, err
		}
		time.Sleep(time.Second)
	}
}

func (s *session) exchange(ctx context.Context, r request, header http.Header, signature credentials.Signature) (harness.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, s.base.String()+r.uri, strings.NewReader(r.body))
	if err != nil {
		return harness.Response{}, err
	}
	out.Header = header.Clone()
	out.Header.Set("Accept-Encoding", "identity")
	if s.cluster != "" {
		out.Header.Set(credentials.ClusterHeader, s.cluster)
	}
	signature.Sign(out.Header)
	response, err := s.pools.Get(signature, false).RoundTrip(out)
	if err != nil {
		return harness.Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(signature.Conceal(response, body, nil))}, err
}
