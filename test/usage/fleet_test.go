//go:build external

package usage_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

// In production, legacy writes version 1, checkout writes version 3, and billing
// reads both. In staging, with another registry, canary uses version 2.
func TestFleet(t *testing.T) {
	t.Parallel()
	orders := story.Orders()
	bundle := story.Build(t, map[string]story.Subject{
		"orders-value": {Owner: "shop", Versions: orders, Consumers: map[string]int{"billing": 3}},
		story.Hostile:  {Versions: []story.Version{{Text: `"string"`}, {Text: `"bytes"`}}},
		"quiet-value":  {Versions: []story.Version{{Text: `"long"`}}},
	})
	withCache := story.Args(bundle, "--cache-dir", t.TempDir())
	legacy, checkout, billing := harness.Serve(t, withCache...), harness.Serve(t, bundle...), harness.Serve(t, bundle...)
	story.Consume(t, billing, story.Produce(t, legacy, "orders-value", orders[0].Text))
	story.Consume(t, billing, story.Produce(t, checkout, "orders-value", orders[2].Text))
	story.Produce(t, checkout, url.PathEscape(story.Hostile), `"string"`)
	// The scraping starts after this restart, so it sees only what the new process remembers.
	legacy.Stop()
	legacy = harness.Serve(t, withCache...)
	canary := stagingSidecar(t)

	targets := []target{pod(legacy, "prod", "legacy"), pod(checkout, "prod", "checkout"), pod(billing, "prod", "billing"), pod(canary, "staging", "canary")}
	publisher := startPublisher(t)
	targets = append(targets, target{[]string{strings.TrimPrefix(publisher.Admin, "http://")}, map[string]string{"job": "publisher", "namespace": "prod"}})
	p := startPrometheus(t, t.TempDir(), targets...)
	servers := map[string]string{"Prometheus": p.url, "VictoriaMetrics": startVictoria(t, targets...).url}
	for name, address := range servers {
		t.Run(name, func(t *testing.T) {
			prometheus{t, address}.await(`count(schemacar_drift) == 4 and count(count by (pod) (schemacar_schema_last_used_timestamp_seconds)) == 4`)
			checkFleet(t, bundle, address)
		})
	}
	t.Run("a query frontend hides no pod that has just started", func(t *testing.T) {
		tenant := harness.With{Env: []string{"SCHEMACAR_PROMETHEUS_HEADER=X-Scope-OrgID: blue\nX-Other: a, b"}}
		tenant.Run(t, "usage", "--prometheus", startFrontend(t, p.url, "blue"), "--label", "namespace=prod", "--retire", "orders-value:2", "--since", "5m").
			Exits(t, 0, "can be retired", "From 3 sidecars")
	})
	t.Run("the metrics are clean", func(t *testing.T) {
		for _, sidecar := range []*harness.Sidecar{checkout, canary, publisher} {
			if output := promtool(t, sidecar.Metrics(), "check", "metrics"); output != "" {
				t.Error(output)
			}
		}
	})
	t.Run("each query of the dashboard and each recording rule has data", func(t *testing.T) {
		p := prometheus{t, p.url}
		story.Consume(t, canary, 1) // a rate that is above zero
		for _, query := range dashboardQueries(t) {
			p.await(query)
		}
		for _, found := range regexp.MustCompile(`record: (\S+)`).FindAllStringSubmatch(harness.ReadFile(t, deployed("prometheus/recording.yaml")), -1) {
			p.await(found[1])
		}
	})
	t.Run("the alerts read series that exist", func(t *testing.T) {
		p := prometheus{t, p.url}
		selectors := regexp.MustCompile(`(schemacar|process)_\w+(\{reason=[^}]*\}|\{source=[^}]*\})?`)
		withTLS := harness.Serve(t, story.Args(bundle, "--cache-dir", t.TempDir(), "--listen-self-signed", t.TempDir()+"/cert.pem")...)
		for _, selector := range selectors.FindAllString(harness.ReadFile(t, deployed("prometheus/alerts.yaml")), -1) {
			if strings.HasPrefix(selector, "schemacar_listener_") { // the fleet speaks plain HTTP
				harness.Contains(t, withTLS.Metrics(), "\n"+selector+" ")
			} else {
				p.await(selector)
			}
		}
		p.await(`ALERTS{alertname="SchemacarUnknownSchemaRequested", workload="canary", reason="unknown_version"}`)
	})
	legacy.Stop()
	for name, address := range servers {
		t.Run("a pod that has ended still counts in "+name, func(t *testing.T) {
			prometheus{t, address}.await("count(schemacar_drift) == 3 and count(up == 0) == 1")
			prod := story.Args(bundle, "--prometheus", address, "--label", "namespace=prod")
			story.Expect(t, 1, story.Args(prod, "usage", "--retire", "orders-value:1"),
				"legacy writes it (inferred from lookup; pods: 1 ended; last seen 20", "cannot scrape 1 target in the sidecars' jobs, such as legacy-0")
			story.Expect(t, 1, story.Args(prod, "usage", "--retire", "orders-value:2", "--since", "5m"), "its use is not known: Prometheus cannot scrape")
		})
	}
}

func checkFleet(t *testing.T, bundle []string, address string) {
	everywhere := story.Args(bundle, "--prometheus", address)
	prod := story.Args(everywhere, "--label", "namespace=prod")

	t.Run("usage names the workloads", func(t *testing.T) {
		output := story.Expect(t, 0, story.Args(prod, "usage", "--subject", "orders-*"),
			"in use legacy writes (inferred from lookup) - 1 running now",
			"in use billing reads (inferred from id) 3 1 running now",
			"in use checkout writes (inferred from lookup) - 1 running now",
			"in use billing reads (declared, seen by id) 3 1 running now",
			"From 3 sidecars in the last 7d", "at most the last 1h of 7d", "Messages still stored in topics are not seen")
		if !regexp.MustCompile(`(?s)\n +1 .*legacy.*\n +2 +\d+ +unused +-\n +3 .*checkout`).MatchString(output) || strings.Contains(output, "script") {
			t.Errorf("the workloads are not under their versions, or another subject is listed:\n%s", output)
		}
		story.Expect(t, 0, story.Args(prod, "usage", "--workload-label", "missing,team"), "team-billing reads (inferred from id) unknown")
		story.Expect(t, 0, story.Args(prod, "usage", "--workload-label", "missing"), "billing-0 reads", "see --workload-label")
	})
	t.Run("retire", func(t *testing.T) {
		story.Expect(t, 1, story.Args(prod, "usage", "--retire", "orders-value:1"), "Do not retire orders-value version 1: it is used by billing, legacy.")
		story.Expect(t, 0, story.Args(prod, "usage", "--retire", "orders-value:2", "--since", "5m"), "orders-value version 2 can be retired", "still stored in topics")
		story.Expect(t, 0, []string{"usage", "--prometheus", address, "--label", "namespace=prod", "--retire", "orders-value:2", "--since", "5m"}, "can be retired")
		story.Expect(t, 1, story.Args(everywhere, "usage", "--retire", "orders-value:2"), "used by canary", "several registries")
	})
	t.Run("no data is not unused", func(t *testing.T) {
		story.Expect(t, 1, story.Args(prod, "usage", "--retire", "orders-value:2", "--since", "30d"), "its use is not known", "of 30d")
		story.Expect(t, 1, story.Args(prod, "usage", "--retire", "orders-value:2"), "its use is not known", "of 7d")
		story.Expect(t, 1, story.Args(prod, "usage", "--retire", "quiet-value:1", "--since", "5m"), "no sidecar reports any use of this subject")
		story.Expect(t, 1, story.Args(everywhere, "usage", "--label", "namespace=typo", "--retire", "orders-value:2"), "has scraped no sidecar")
	})
	t.Run("compat fails what breaks a live older version", func(t *testing.T) {
		args := story.Args(prod, "compat", story.Candidate(t), "--subject", "orders-value")
		story.Expect(t, 0, args, "PASS")
		story.Expect(t, 1, append(args, "--in-use"), "Registry: accepts", "In use: fails, and would break billing, legacy", "witness:", "Nobody is known to need version 2.")
	})
	t.Run("names stay text in PromQL", func(t *testing.T) {
		story.Expect(t, 1, story.Args(prod, "usage", "--retire", story.Hostile+":1"), "used by checkout")
		story.Expect(t, 0, story.Args(prod, "usage", "--retire", story.Hostile+":2", "--since", "5m"), "can be retired")
		for _, text := range []string{story.Hostile + "x", `orders.value`, `x|orders-value`, "\uFFFD\n\xff", `\Q`, `\`} {
			story.Expect(t, 0, []string{"usage", "--prometheus", address, "--subject", text}, "No use of such a subject was seen")
			story.Expect(t, 0, []string{"usage", "--prometheus", address, "--label", "team=" + text}, "From 0 sidecars")
		}
	})
	t.Run("the report has the users", func(t *testing.T) {
		story.Expect(t, 0, story.Args(prod, "report", "--markdown"), "legacy writes it (inferred from lookup; pods: 1 running; last seen now)")
	})
}

// stagingSidecar has what the others lack: an upstream, a bundle that expires, a version that is not bundled, and a pin that lags.
func stagingSidecar(t *testing.T) *harness.Sidecar {
	registry, keys, orders := registrytest.Start(t, registrytest.Options{}), harness.Keys(t), story.Orders()
	registry.Register("orders-value", schema.Definition{Text: orders[0].Text})
	registry.Register("pinned-value", harness.Record("A"))
	bundle := harness.Pull(t, registry.URL, keys, "--expires", "24h", "--pin")
	registry.Import(schema.Version{Subject: "pinned-value", ID: 76, Definition: harness.Record("B")})
	registry.Import(schema.Version{Subject: "orders-value", ID: 77, Definition: schema.Definition{Text: orders[1].Text}})
	sidecar := harness.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public, "--revalidate", "2s")
	sidecar.Get("/subjects/pinned-value/versions/latest")
	story.Produce(t, sidecar, "orders-value", orders[1].Text)
	sidecar.Get("/subjects/orders-value/versions/9")
	return sidecar
}

func startPublisher(t *testing.T) *harness.Sidecar {
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("orders-value", harness.Record("Order"))
	return harness.With{}.Publish(t, "--upstream", registry.URL, "--key", harness.Keys(t).Private, "--to", t.TempDir()+"/mirror.tar.gz", "--every", "1m")
}

// dashboardQueries returns what Grafana would send with each variable at its default.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(harness.ReadFile(t, deployed("grafana/schemacar.json"))), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	values := map[string]string{"$__rate_interval": "5m"}
	for _, variable := range dashboard.Templating.List {
		values["$"+variable.Name] = variable.AllValue
		if variable.Type == "textbox" {
			values["$"+variable.Name] = variable.Query
		}
		if found := regexp.MustCompile(`^label_values\((.+), (\S+)\)$`).FindStringSubmatch(variable.Query); found != nil {
			queries = append(queries, fmt.Sprintf(`%s unless {__name__="schemacar_drift", %s=""}`, found[1], found[2]))
		}
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for i, query := range queries {
		queries[i] = regexp.MustCompile(`\$\w+`).ReplaceAllStringFunc(query, func(name string) string {
			if values[name] == "" {
				t.Errorf("%s: the dashboard has no variable %s", query, name)
			}
			return values[name]
		})
	}
	return queries
}
