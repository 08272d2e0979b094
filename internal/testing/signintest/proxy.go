package signintest

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
)

// ProxyUser is the user and password that a Proxy requires.
const ProxyUser = "proxy-user:proxy-password"

// Proxy returns a forward proxy that knows one name, ProxiedHost, which it finds
// on loopback. As Squid does, it tunnels only if tunnels are expected.
func Proxy(tunnels bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local := net.JoinHostPort("127.0.0.1", r.URL.Port())
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(ProxyUser)):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.URL.Hostname() != ProxiedHost || tunnels != (r.Method == http.MethodConnect):
			w.WriteHeader(http.StatusBadGateway)
		case tunnels:
			tunnel(w, local)
		default:
			forward := httputil.ReverseProxy{
				Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Host = local },
				Transport: &http.Transport{DisableKeepAlives: true},
			}
			forward.ServeHTTP(w, r)
		}
	})
}

func tunnel(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
