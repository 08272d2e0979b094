package bundle

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/schemacar/schemacar/internal/loopback"
)

var (
	errNoServer = errors.New("the server is unreachable")
	errNoFile   = errors.New("the server does not give it")
)

const (
	etagStamp = "etag "
	// headSize is the part of a file that stands in for a missing ETag. It has the signed digest of the rest.
	headSize = 64 << 10
)

// A webFile is a bundle on a web server or in a bucket. Its address may hold a
// secret, so no error quotes it. It makes one call at a time.
type webFile struct {
	address     string
	authorities CAFile
	patience    patience
	network     *http.Transport
}

func isWeb(name string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(name), "://")
	return isURL(name) && (scheme == "https" || scheme == "http")
}

// isPrivate reports whether nobody on the way can read a request, and so a secret in its address.
func isPrivate(u *url.URL) bool { return u.Scheme == "https" || loopback.IsHost(u.Host) }

// parseWeb refuses an @ after the host too: that is what a password with a slash looks like.
func parseWeb(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Path == "" && strings.Contains(u.RawQuery, "@") || u.Fragment != "",
		u.User == nil && u.Port() != "" && strings.Contains(u.EscapedPath(), "@"):
		return nil, fmt.Errorf("%w: a URL is https://[USER:PASSWORD@]HOST/PATH[?QUERY], with any other @ or # and any comma percent-encoded", ErrSource)
	case !isPrivate(u):
		return nil, fmt.Errorf("%w: use https://, since http:// is only for loopback", ErrSource)
	}
	return u, nil
}

func newWebFile(address string, authorities CAFile, patience patience) (*webFile, error) {
	if _, err := parseWeb(address); err != nil {
		return nil, err
	}
	network, err := authorities.transport()
	return &webFile{address, authorities, patience, network}, err
}

// list stamps the source with its ETag, so a poll that finds no change has no body. It is a GET,
// since a presigned address is good for one method. The file that it returns must be opened.
func (w *webFile) list(ctx context.Context, last string) (string, []file, error) {
	response, err := w.getTrusted(ctx, last) //nolint:bodyclose // whoever opens the file closes it
	if err != nil {
		return "", nil, err
	}
	body := bufio.NewReaderSize(webBody{response.Body}, headSize)
	stamp, err := stampOfResponse(response, body, last)
	if err != nil || stamp == last {
		response.Body.Close()
		return stamp, nil, err
	}
	return stamp, []file{{name: "download", digest: func() string { return "" }, open: func() (io.ReadCloser, error) {
		return struct {
			io.Reader
			io.Closer
		}{body, response.Body}, nil
	}}}, nil
}

func stampOfResponse(response *http.Response, body *bufio.Reader, last string) (string, error) {
	switch code, etag := response.StatusCode, response.Header.Get("ETag"); {
	case code == http.StatusNotModified && strings.HasPrefix(last, etagStamp):
		return last, nil
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests:
		return "", fmt.Errorf("%w: it answered %d %s", errNoServer, code, http.StatusText(code))
	case code != http.StatusOK:
		return "", fmt.Errorf("%w: it answered %d %s", errNoFile, code, http.StatusText(code))
	case etag != "":
		return etagStamp + etag, nil
	}
	head, err := body.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return fmt.Sprint(revisionOf(head), response.ContentLength, response.Header.Get("Last-Modified")), nil
}

// getTrusted reads the CA file again if the server is not trusted, since the CA may have been replaced.
func (w *webFile) getTrusted(ctx context.Context, last string) (*http.Response, error) {
	response, err := w.get(ctx, last)
	if !isUntrusted(err) {
		return response, err
	}
	network, unusable := w.authorities.transport()
	if unusable != nil {
		return nil, fmt.Errorf("%w; %w", err, unusable)
	}
	w.network = network
	if response, err = w.get(ctx, last); isUntrusted(err) {
		err = fmt.Errorf("%w; give its CA with --bundle-ca-file", err)
	}
	return response, err
}

func (w *webFile) get(ctx context.Context, last string) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	impatient := time.AfterFunc(w.patience.manifest, func() { cancel(fmt.Errorf("no answer in %s", w.patience.manifest)) })
	defer impatient.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.address, nil)
	if err != nil {
		cancel(nil)
		return nil, ErrSource
	}
	// Some servers call a .tar.gz a .tar with the encoding gzip, which Go would otherwise unpack.
	request.Header = http.Header{"User-Agent": {"schemacar"}, "Accept-Encoding": {"identity"}}
	if etag, ok := strings.CutPrefix(last, etagStamp); ok {
		request.Header.Set("If-None-Match", etag)
	}
	client := http.Client{Transport: &retry.Transport{Base: w.network, Policy: w.patience.policy}, Timeout: transferTimeout, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if call, failed := errors.AsType[*url.Error](err); failed {
		cancel(nil)
		if strings.Contains(call.Err.Error(), "Location header") { // Go quotes it
			return nil, fmt.Errorf("%w: it redirects to something that is no URL", errNoFile)
		}
		return nil, fmt.Errorf("%w: %w", errNoServer, call.Err)
	}
	response.Body = cancelling{response.Body, cancel}
	return response, nil
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	next.Header.Del("Referer") // it has the query
	switch {
	case len(before) >= 10:
		return errors.New("it redirects without end")
	case !isPrivate(next.URL) || next.URL.Scheme != "https" && before[0].URL.Scheme == "https":
		return errors.New("it redirects to plain HTTP")
	}
	return nil
}

// A cancelling body ends its request's context when it is closed.
type cancelling struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (c cancelling) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

// A webBody tells a broken connection from a bundle that was uploaded cut off.
type webBody struct{ io.Reader }

func (b webBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fmt.Errorf("%w: %s", errNoServer, err.Error()) // unwrapped, since it may be an unexpected EOF
	}
	return n, err
}
