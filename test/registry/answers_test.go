package registry_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/test/harness"
)

// An exchange is one caller's question, and the registry's own answer.
type exchange struct {
	question
	current bool // the caller sends acceptUnknown
	theirs  harness.Response
	// byNumber is, for a lookup, what the registry gives this caller for the version that it found.
	byNumber string
}

// interview puts every question to the registry, as each of the two callers.
func (s *seeds) interview(t testing.TB) (all []exchange) {
	t.Helper()
	for _, q := range s.questions() {
		for _, current := range []bool{true, false} {
			asked := q.request
			if s.ignoresContextHint && strings.HasPrefix(q.uri, "/schemas/ids/") && strings.Contains(q.uri, "."+s.prefix) {
				asked.uri = "/contexts/" + s.context + q.uri
			}
			e := exchange{question: q, current: current, theirs: s.doAs(t, current, asked)}
			if found := e.theirs.Version(); q.isLookup() && succeeded(e.theirs) {
				subject, _, _ := strings.Cut(q.uri, "?")
				e.byNumber = s.doAs(t, current, request{http.MethodGet, fmt.Sprint(subject, "/versions/", found.Version, "?deleted=true"), ""}).Body
			}
			all = append(all, e)
		}
	}
	return all
}

func where(all []exchange, keep func(exchange) bool) []exchange {
	return slices.DeleteFunc(slices.Clone(all), func(e exchange) bool { return !keep(e) })
}

// A comparison puts the questions to sidecars in each state.
type comparison struct {
	*seeds
	t        *testing.T
	findings *findings
}

// compareAnswers seeds the registry, and fails for each kind of answer in which a sidecar differs from it.
func compareAnswers(t *testing.T, r *scratch, known ...gap) {
	harness.Binary(t)
	c := comparison{sow(t, r), t, newFindings(t, "sidecar", known)}
	all := c.interview(t)
	t.Logf("%d versions, and %d questions from each of two callers.", len(c.versions), len(all)/2)
	c.cached(all)
	c.bundled(all)

	// What one caller got by one route must not reach another caller, or another route, in the wrong shape.
	schemas := where(all, func(e exchange) bool { return e.seed != nil })
	for _, start := range []string{
		"GET /schemas/ids/", "GET /schemas/guids/", "GET /subjects/{S}/versions/{N}", "GET /subjects/{S}/versions/latest",
		"POST /subjects/{S}?", "POST /subjects/{S}/versions",
	} {
		first := where(schemas, func(e exchange) bool { return strings.HasPrefix(e.route, start) })
		current, older := where(first, func(e exchange) bool { return e.current }), where(first, func(e exchange) bool { return !e.current })
		c.afterOneRoute("after "+start+" with the header", current, schemas)
		if !slices.EqualFunc(current, older, func(a, b exchange) bool { return a.theirs.Body == b.theirs.Body }) {
			c.afterOneRoute("after "+start+" without the header", older, schemas)
		}
	}
}

// cached has no bundle.
func (c comparison) cached(all []exchange) {
	cache, link := c.t.TempDir(), c.forward(c.t)
	sidecar := c.serve(link, "--cache-dir", cache)
	c.compare("up, a miss", state{}, sidecar, all)
	c.compare("up, a hit", state{}, sidecar, all)
	c.expectCalm("cached", sidecar, all)
	link.cut()
	c.compare("down, from memory", state{down: true, holds: inCache}, sidecar, all)
	sidecar.Stop()
	sidecar = c.serve(link, "--cache-dir", cache)
	c.compare("down, from disk", state{down: true, holds: inCache}, sidecar, all)
	sidecar.Kill()

	// Now each answer may have come from a route that was asked later above.
	reversed := slices.Clone(all)
	slices.Reverse(reversed)
	sidecar = c.serve(c.forward(c.t))
	c.compare("up, in reverse", state{}, sidecar, reversed)
	c.expectCalm("in reverse", sidecar, all)
	sidecar.Kill()
}

// bundled has a bundle of the prefix.
func (c comparison) bundled(all []exchange) {
	link, keys := c.forward(c.t), harness.Keys(c.t)
	pull := func(flags ...string) []string {
		flags = append(flags, "--registry", c.prefix, "--rate", "1000", "--subject", "*"+c.prefix+"*")
		if c.alias != "" {
			flags = append(flags, "--subject", c.alias)
		}
		if c.topic != "" {
			flags = append(flags, "--topic", c.topic)
		}
		return []string{"--trust", keys.Public, "--bundle", harness.Pull(c.t, link.URL, keys, flags...)}
	}
	bundle, pinned := pull(), pull("--pin")
	latest := where(all, func(e exchange) bool {
		return strings.Contains(e.route, "/latest") || strings.Contains(e.route, "/metadata?")
	})

	running, pinning := c.serve(link, bundle...), c.serve(link, pinned...)
	c.compare("up, bundled", state{}, running, all)
	c.compare("up, confirmed", state{}, running, all)
	c.compare("up, pinned", state{}, pinning, latest)
	c.expectCalm("bundled", running, all)
	link.cut()
	c.compare("down, bundled and cached", state{down: true, holds: inBoth}, running, all)
	fresh, freshPinning := c.serve(link, bundle...), c.serve(link, pinned...)
	c.compare("down, bundled", state{down: true, holds: inBundle}, fresh, all)
	c.compare("down, pinned", state{down: true, holds: inBundle}, freshPinning, latest)
	// With no upstream, what the bundle lacks does not exist.
	alone := c.start(bundle...)
	c.compare("no upstream", state{}, alone, where(all, func(e exchange) bool { return e.held&inBundle != 0 && e.seed != nil && succeeded(e.theirs) }))
	for _, sidecar := range []*harness.Sidecar{running, pinning, fresh, freshPinning, alone} {
		sidecar.Kill()
	}
}

func (c comparison) afterOneRoute(name string, first, all []exchange) {
	if len(first) == 0 {
		return
	}
	link := c.forward(c.t)
	sidecar := c.serve(link)
	c.compare("up, a miss", state{}, sidecar, first)
	link.cut()
	c.compare("down, "+name, state{down: true}, sidecar, all)
	sidecar.Kill()
}

// serve starts a sidecar that waits for a distant registry, and whose confirmations outlast the test.
func (c comparison) serve(link *forwarder, flags ...string) *harness.Sidecar {
	c.goOn(c.t)
	patience := harness.Patience.String()
	return c.start(slices.Concat(flags, []string{"--upstream", link.URL, "--registry", c.prefix, "--timeout", patience, "--confirm-wait", patience, "--ttl", "1h"})...)
}

// A hushed test gets the log of a sidecar only if that did not start. Hundreds of lines would bury the findings.
type hushed struct {
	*testing.T
	started bool
}

func (t *hushed) Failed() bool { return !t.started && t.T.Failed() }

func (c comparison) start(flags ...string) *harness.Sidecar {
	t := &hushed{T: c.t}
	sidecar := harness.Serve(t, flags...)
	t.started = true
	return sidecar
}

func (c comparison) compare(name string, in state, sidecar *harness.Sidecar, all []exchange) {
	for _, e := range all {
		header := []string{"Content-Type", contentType}
		if e.current {
			header = append(header, acceptUnknown, "true")
		}
		ours, err := sidecar.Try(e.method, e.uri, e.body, header...)
		c.goOn(c.t)
		if err != nil {
			c.t.Fatalf("%s, %s: %v", name, e.request, err)
		}
		if differs := judge(e, in, ours); differs == "" {
			continue
		} else if meant := c.departure(e, ours); meant != "" {
			c.findings.depart(meant, e)
		} else {
			c.findings.add(differs, name, e, ours)
		}
	}
}

// expectCalm is for a sidecar whose registry has been up and unchanged. It may warn of the 404s that we ask for, and of having no cache folder.
func (c comparison) expectCalm(name string, sidecar *harness.Sidecar, all []exchange) {
	metrics := []string{"schemacar_drift", "schemacar_upstream_data_lost", "schemacar_upstream_refusing"}
	if !slices.ContainsFunc(all, func(e exchange) bool { return e.seed != nil && e.theirs.Status >= http.StatusInternalServerError }) {
		metrics = append(metrics, "schemacar_unconfirmed_total")
	}
	for _, metric := range metrics {
		if value := sidecar.Metric(metric); value != 0 {
			c.findings.note("a false alarm in "+metric, name, fmt.Sprint("it is ", value))
		}
	}
	for line := range strings.Lines(sidecar.Log()) {
		expected := strings.Contains(line, `"msg":"answered"`) || strings.Contains(line, "no --cache-dir")
		if strings.Contains(line, `"level":"ERROR"`) || strings.Contains(line, `"level":"WARN"`) && !expected {
			c.findings.note("a false alarm in the log: "+gjson.Get(line, "msg").Str, name, strings.TrimSpace(line))
		}
	}
}
