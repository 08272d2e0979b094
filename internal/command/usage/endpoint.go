package usage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// An endpoint is a server's address, with the credentials taken out of it so
// that no error can quote them.
type endpoint struct {
	url    url.URL // without user or query
	query  string
	header http.Header
}

func parseEndpoint(address string) (*endpoint, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	// An "@" after the host is what is left of a password with an unescaped "/", "?" or "#".
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("it is no URL of the form http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]; percent-encode any punctuation in a password")
	}
	signed := http.Request{Header: http.Header{}}
	if u.User != nil {
		password, _ := u.User.Password()
		signed.SetBasicAuth(u.User.Username(), password)
	}
	return &endpoint{
		url:   url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")},
		query: u.RawQuery, header: signed.Header,
	}, nil
}

func (e *endpoint) String() string { return e.url.String() }

// fetch gets a path, or posts a form to it, and reads an answer of at most limit bytes.
// It follows no redirect, which would take the credentials along.
func (e *endpoint) fetch(ctx context.Context, path string, form url.Values, limit int) (status int, body []byte, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, e.String()+path, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	if form != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	r.URL.RawQuery = e.query
	maps.Copy(r.Header, e.header)
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(body) > limit {
		err = fmt.Errorf("its answer is longer than the limit of %d MiB", limit>>20)
	}
	return response.StatusCode, body, err
}

// failure names the server.
func (e *endpoint) failure(what string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s at %s did not answer in time; raise --metrics-timeout", what, e)
	}
	return fmt.Errorf("%s at %s: %w", what, e, err)
}
