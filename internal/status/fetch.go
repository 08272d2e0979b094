package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxSize = 64 << 20

// ErrAddress reports what is no address of an admin listener. It does not quote that, which may hold a password.
var ErrAddress = errors.New("give the admin listener as a URL, HOST:PORT or unix:PATH, such as http://127.0.0.1:9081")

// Fetch reads the status of a sidecar. It takes a URL, or whatever --admin-listen takes.
func Fetch(ctx context.Context, admin string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var s Status
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if path, isSocket := strings.CutPrefix(admin, "unix:"); isSocket {
		admin, transport.DialContext = "localhost", func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(path, "//"))
		}
	}
	address, err := pageOf(admin)
	if err != nil {
		return s, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return s, ErrAddress
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return s, fmt.Errorf("no sidecar answers: %w; is that its --admin-listen?", failure.Err)
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, maxSize)).Decode(&s) != nil || s.Registry == "" {
		return s, fmt.Errorf("%s answered %s, with no sidecar's status; is it the admin listener?", address.Host, response.Status)
	}
	return s, nil
}

// pageOf takes a listener on every address, such as ":9081", to be on this machine.
func pageOf(admin string) (*url.URL, error) {
	if !strings.Contains(admin, "://") {
		admin = "http://" + admin
	}
	address, err := url.Parse(admin)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, ErrAddress
	}
	if host := address.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		address.Host = net.JoinHostPort("127.0.0.1", address.Port())
	}
	address.Path, address.RawPath = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/status")+"/status", ""
	return address, nil
}
