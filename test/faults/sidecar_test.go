//go:build external && linux

package faults

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/test/harness"
)

// A sidecar is one process.
type sidecar struct {
	*harness.Sidecar
	*link
	api    *fasthttp.HostClient
	memory atomic.Pointer[memory]
	killed atomic.Bool
	// It is cut off while its bundle cannot be fetched, and unloaded until it is seen to have it.
	cutOff, unloaded atomic.Bool
	// forgetful means that a fault took its record of deletes and drift, so that it restarts like a new pod.
	forgetful bool
}

// quiet keeps the log of every process that was ever started out of a failure's output.
type quiet struct{ *testing.T }

func (quiet) Failed() bool { return false }

func (s *simulation) start(l *link, known *memory, source, cacheDir string, args ...string) *sidecar {
	args = append(args, "--registry", registryName, "--bundle", source, "--trust", s.keys.Public, "--cache-dir", cacheDir, "--poll", poll.String(),
		"--timeout", timeout.String(), "--ttl", ttl.String(), "--negative-ttl", ttl.String(), "--revalidate", revalidate.String())
	for _, n := range l.nodes {
		args = append(args, "--upstream", n.URL)
	}
	// A release that lacks an option ignores its variable, so that it can be judged too.
	with := harness.With{Env: []string{"SCHEMACAR_CONFIRM_WAIT=" + confirmWait.String(), "DOCKER_CONFIG=" + s.t.TempDir()}}
	with.Env = append(with.Env, "GOGC=400") // the default trades CPU time for memory, and a run is short of the first
	if !l.forwards {
		with.Env = append(with.Env, "SCHEMACAR_BEARER_TOKEN="+ownToken)
	}
	c := &sidecar{link: l, Sidecar: with.Serve(quiet{s.t}, args...)}
	s.t.Cleanup(func() { s.record("the log of %s, process %d: %s", c.name, c.PID(), c.Log()) })
	c.memory.Store(known)
	go s.diary.watch(c, c.Admin)
	if s.saboteur != nil {
		c.Client, c.Admin = harness.NewClient(s.t, s.saboteur.before(s, c.URL)), s.saboteur.before(s, c.Admin)
	}
	c.api = &fasthttp.HostClient{Addr: strings.TrimPrefix(c.URL, "http://"), DisablePathNormalizing: true, MaxIdemponentCallAttempts: 1}
	s.t.Cleanup(c.api.CloseIdleConnections)
	return c
}

// try is Try at a third of the cost, which a million requests make worth it. It keeps only the headers that are judged.
func (c *sidecar) try(caller, method, uri, body string) (harness.Response, error) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.Header.SetMethod(method)
	request.Header.Set("Authorization", "Bearer "+caller)
	request.SetRequestURI(c.URL + uri)
	request.SetBodyString(body)
	err := c.api.DoTimeout(request, response, harness.Patience)
	header := func(name string) string { return string(response.Header.Peek(name)) }
	return harness.Response{
		Status: response.StatusCode(), Body: string(response.Body()), Source: header("Schemacar-Source"),
		Header: http.Header{"Retry-After": {header("Retry-After")}, changeHeader: {header(changeHeader)}},
	}, err
}
