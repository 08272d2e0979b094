package registry_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// An exchange is one caller's question, and the registry's own answer.
type exchange struct {
	question
	current bool // the caller sends acceptUnknown
	theirs  harness.Response
}

// compareAnswers seeds the registry, and puts the same questions to it and to sidecars in each state.
func compareAnswers(t *testing.T, r *scratch) {
	harness.Binary(t)
	seeded := sow(t, r)
	var all []exchange
	for _, q := range seeded.questions() {
		for _, current := range []bool{true, false} {
			r.goOn(t)
			theirs, err := r.send(q.request, headers(current))
			if err != nil {
				t.Fatalf("%s: %v", q.request, err)
			}
			all = append(all, exchange{q, current, theirs})
		}
	}
	t.Logf("%d versions, and %d questions from each of two callers.", len(seeded.versions), len(all)/2)

	for name, order := range map[string][]exchange{"cached": all, "cached in reverse": reversed(all)} {
		run(t, r, name, func(c *comparison) { c.cached(order) })
	}
	run(t, r, "bundled", func(c *comparison) { c.bundled(all, seeded) })
	run(t, r, "pinned", func(c *comparison) { c.bundled(all, seeded, "--pin") })

	schemas := slices.DeleteFunc(slices.Clone(all), func(e exchange) bool { return e.seed == nil })
	for name, start := range map[string]string{
		"id": "GET /schemas/ids/", "GUID": "GET /schemas/guids/", "number": "GET /subjects/{S}/versions/{N}", "latest": "GET /subjects/{S}/versions/latest",
		"lookup": "POST /subjects/{S}?", "registration": "POST /subjects/{S}/versions",
	} {
		for caller, current := range map[string]bool{"a current": true, "an older": false} {
			first := slices.DeleteFunc(slices.Clone(schemas), func(e exchange) bool { return e.current != current || !strings.HasPrefix(e.route, start) })
			if len(first) > 0 {
				run(t, r, fmt.Sprintf("after %s caller's %s", caller, name), func(c *comparison) { c.afterOneRoute(first, schemas) })
			}
		}
	}
}

func reversed(all []exchange) []exchange {
	all = slices.Clone(all)
	slices.Reverse(all)
	return all
}

// cached has no bundle.
func (c *comparison) cached(all []exchange) {
	cache, link := c.t.TempDir(), c.forward(c.t)
	sidecar := c.serve(link, "--cache-dir", cache)
	c.compare("up, a miss", state{}, sidecar, all)
	c.compare("up, a hit", state{}, sidecar, all)
	c.expectCalm(sidecar)
	link.cut()
	c.compare("down, from memory", state{down: true, holds: inCache}, sidecar, all)
	sidecar.Stop()
	c.compare("down, after a restart", state{down: true, holds: inCache}, c.serve(link, "--cache-dir", cache), all)
}

// bundled has a bundle of the prefix.
func (c *comparison) bundled(all []exchange, seeded *seeds, flags ...string) {
	link, keys := c.forward(c.t), harness.Keys(c.t)
	for _, alias := range []string{"*" + c.prefix + "*", seeded.alias} {
		if alias != "" {
			flags = append(flags, "--subject", alias)
		}
	}
	if seeded.topic != "" {
		flags = append(flags, "--topic", seeded.topic)
	}
	bundle := []string{"--trust", keys.Public, "--bundle", harness.Pull(c.t, link.URL, keys, append(flags, "--registry", c.prefix)...)}
	sidecar := c.serve(link, bundle...)
	c.compare("up, unconfirmed", state{}, sidecar, all)
	c.compare("up, confirmed", state{}, sidecar, all)
	c.expectCalm(sidecar)
	link.cut()
	c.compare("down, in a running pod", state{down: true, holds: inBoth}, sidecar, all)
	c.compare("down, in a new pod", state{down: true, holds: inBundle}, c.serve(link, bundle...), all)
	// With no upstream, what the bundle lacks does not exist.
	c.compare("no upstream", state{}, harness.Serve(c.t, bundle...), slices.DeleteFunc(slices.Clone(all), func(e exchange) bool {
		return e.held&inBundle == 0 || e.seed == nil || !succeeded(e.theirs)
	}))
}

// afterOneRoute shows whether what one caller got by one route is given, in its shape, to another caller or on another route.
func (c *comparison) afterOneRoute(first, all []exchange) {
	link := c.forward(c.t)
	sidecar := c.serve(link)
	c.compare("up, that route", state{}, sidecar, first)
	link.cut()
	c.compare("down, every route", state{down: true}, sidecar, all)
}

// A comparison gathers differences, so that each kind is reported once.
type comparison struct {
	*scratch
	t     *testing.T
	found map[string]*finding // by route and difference
}

type finding struct {
	example string
	count   int
	states  []string
}

func run(t *testing.T, r *scratch, name string, test func(*comparison)) {
	r.goOn(t)
	t.Run(name, func(t *testing.T) {
		c := &comparison{r, t, map[string]*finding{}}
		defer c.report()
		test(c)
	})
}

// serve starts a sidecar that waits for a distant registry, and whose confirmations outlast the test.
func (c *comparison) serve(link *forwarder, flags ...string) *harness.Sidecar {
	c.goOn(c.t)
	patience := harness.Patience.String()
	return harness.Serve(c.t, append(flags, "--upstream", link.URL, "--registry", c.prefix, "--timeout", patience, "--confirm-wait", patience, "--ttl", "1h")...)
}

func (c *comparison) compare(name string, in state, sidecar *harness.Sidecar, all []exchange) {
	for _, e := range all {
		header, caller := []string{"Content-Type", contentType}, "without"
		if e.current {
			header, caller = append(header, acceptUnknown, "true"), "with"
		}
		ours, err := sidecar.Try(e.method, e.uri, e.body, header...)
		c.goOn(c.t)
		if err != nil {
			c.t.Fatalf("%s, %s: %v", name, e.request, err)
		}
		differs := judge(e.question, in, e.theirs, ours)
		if differs == "" {
			continue
		}
		kind := e.route + ": " + differs
		if c.found[kind] == nil {
			c.found[kind] = &finding{example: fmt.Sprintf("case:     %s, %s %s\nrequest:  %s\nregistry: %s\nsidecar:  %s (from %s)",
				e.about, caller, acceptUnknown, e.request, brief(e.theirs), brief(ours), ours.Source)}
		}
		f := c.found[kind]
		f.count++
		f.states = slices.Compact(append(f.states, name))
	}
}

// expectCalm is for a sidecar whose registry has been up and unchanged.
func (c *comparison) expectCalm(sidecar *harness.Sidecar) {
	for _, metric := range []string{"schemacar_drift", "schemacar_upstream_data_lost", "schemacar_upstream_refusing", "schemacar_unconfirmed_total"} {
		if value := sidecar.Metric(metric); value != 0 {
			c.t.Errorf("a false alarm: %s is %v", metric, value)
		}
	}
	for line := range strings.Lines(sidecar.Log()) {
		if strings.Contains(line, `"level":"ERROR"`) || strings.Contains(line, `"level":"WARN"`) {
			c.t.Errorf("a false alarm: %s", line)
			return
		}
	}
}

func (c *comparison) report() {
	for _, kind := range slices.Sorted(maps.Keys(c.found)) {
		f := c.found[kind]
		c.t.Errorf("%s (%d times: %s)\n%s", kind, f.count, strings.Join(f.states, "; "), f.example)
	}
}
