package serve_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// statusOf asks for ID 1 over a connection to one address, with a Host of its own.
func statusOf(t *testing.T, network, address, host string) int {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial(network, address)
	}}}
	response, err := client.Get("http://" + host + "/schemas/ids/1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestLoopbackKeepsWebPagesOut(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry)
	address := strings.TrimPrefix(sidecar.URL, "http://")
	for host, want := range map[string]int{
		"localhost:8081": 200, "LOCALHOST": 200, "127.0.0.1": 200, "[::1]:8081": 200,
		"example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com:8081": 403,
	} {
		harness.Expect(t, "the status for "+host, statusOf(t, "tcp", address, host), want)
	}
	sidecar.Get("/schemas/ids/1", "Sec-Fetch-Site", "cross-site").Refused(t, 40301)
	for _, origin := range []string{"https://example.com", "null"} {
		sidecar.Do(http.MethodDelete, orders, "", "Origin", origin).Refused(t, 40301, "another site")
	}
	harness.Expect(t, "deletes upstream", registry.Count("DELETE"), 0)

	if probe, err := net.Listen("tcp", "[::1]:0"); err == nil { // not every machine has IPv6
		probe.Close()
		harness.Expect(t, "the status over IPv6", statusOf(t, "tcp", strings.Replace(address, "127.0.0.1", "[::1]", 1), "localhost"), 200)
	}
	open := front(t, registry, with("--allow-remote"))
	harness.Expect(t, "the status with --allow-remote", statusOf(t, "tcp", strings.TrimPrefix(open.URL, "http://"), "example.com"), 200)
}

func TestUnixSocket(t *testing.T) {
	registry := startOrders(t)
	dir, err := os.MkdirTemp("", "s") // a socket's path is limited to about 100 bytes
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "registry.sock")
	for range 2 { // the second finds the first one's file
		sidecar := front(t, registry, with("--listen", "unix:"+socket))
		harness.Run(t, "serve", "--upstream", registry.URL, "--listen", "unix:"+socket).Exits(t, 1, "in use")
		harness.Expect(t, "the status", statusOf(t, "unix", socket, "registry"), 200)
		sidecar.Kill()
	}
}

func TestAdminListenerShowsNoSchemaAndChangesNothing(t *testing.T) {
	t.Parallel()
	sidecar := serveExample(t)
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	admin := harness.NewClient(t, sidecar.Admin)
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 200, "/status": 200, "/schemas/ids/1": 404, "/debug/pprof/": 404} {
		got := admin.Get(path)
		if got.Status != want || strings.Contains(got.Body, "total_cents") {
			t.Errorf("%s gave %d: %s", path, got.Status, got.Body)
		}
		harness.Expect(t, "a POST's status", admin.Post(path, "{}").Status, http.StatusMethodNotAllowed)
	}
}

func TestWrongConfigurationIsExit2(t *testing.T) {
	t.Parallel()
	const upstream = "--upstream http://127.0.0.1:1 "
	for flags, want := range map[string]string{
		"":                                  "nothing to serve",
		"--bundle b.tar.gz":                 "--trust",
		"--bundle b.tar.gz --trust none":    "none",
		"--upstream localhost:8081":         "http[s]://",
		"--upstream http://localhost:8081":  "own address",
		upstream + "--listen 0.0.0.0:0":     "--allow-remote",
		upstream + "--listen :0":            "--allow-remote",
		upstream + "--listen 8081":          "HOST:PORT",
		upstream + "--timeout 0":            "above zero",
		upstream + "--ttl=-1s":              "negative",
		upstream + "--cache-memory lots":    "no size",
		upstream + "--min-sequence default": "min-sequence",
	} {
		harness.Run(t, strings.Fields("serve "+flags)...).Exits(t, 2, want)
	}
}

func TestFlagsComeFromVariables(t *testing.T) {
	registry := startOrders(t)
	bundle := bundled(t, registry, "--registry", "production")
	sidecar := harness.With{Env: []string{
		"SCHEMACAR_UPSTREAM=" + registry.URL, "SCHEMACAR_REGISTRY=production", "SCHEMACAR_BUNDLE=" + bundle[1], "SCHEMACAR_TRUST=" + bundle[3], "SCHEMACAR_READ_ONLY=true",
	}}.Serve(t)
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	sidecar.Get("/subjects").From(t, "upstream")
	sidecar.Do(http.MethodDelete, orders, "").Refused(t, 42205)
	harness.Contains(t, sidecar.Log(), "nothing persists")
}
