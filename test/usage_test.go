package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

// adminWith serves the sidecar's own collectors, with uses that a real sidecar takes long to come by.
func adminWith(t *testing.T, uses ...metrics.Use) string {
	for i := range uses {
		uses[i].Lookups, uses[i].LastUsed = 1, time.Now()
	}
	m := metrics.New(metrics.Config{State: func() metrics.State { return metrics.State{InUse: uses} }})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = m.Write(w) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestUsageOfSidecars(t *testing.T) {
	t.Parallel()
	orders := append(story.Orders(), story.Version{Text: story.Record(story.ID, story.Note)}, story.Version{Text: story.Record(story.Note)})
	bundle := story.Build(t, map[string]story.Subject{
		"orders-value": {Owner: "shop", Active: 4, Versions: orders, Consumers: map[string]int{"billing": 1}},
		"part":         {Versions: []story.Version{{Text: `{"type":"fixed","name":"Part","size":1}`}}},
		"whole":        {Versions: []story.Version{{Text: `{"type":"array","items":"Part"}`, References: []story.Reference{{Name: "Part", Subject: "part", Version: 1}}}}, Producers: map[string]int{"packer": 1}},
		story.Hostile:  {Versions: []story.Version{{Text: `"string"`}}},
	})
	checkout, billing := harness.Serve(t, bundle...), harness.Serve(t, bundle...)
	id := story.Produce(t, checkout, "orders-value", orders[2].Text)
	story.Produce(t, checkout, url.PathEscape(story.Hostile), `"string"`)
	story.Consume(t, billing, id)
	flags := story.Args(bundle, "--sidecar", "checkout="+checkout.Admin, "--sidecar", "billing="+billing.Admin+"/metrics")

	output := story.Expect(t, 0, story.Args(flags, "usage"),
		"orders-value (owner: shop)", "declared billing reads (declared) 1 - -",
		fmt.Sprintf("3 %d in use checkout writes (inferred from lookup) - 1 running now", id),
		fmt.Sprintf("3 %d in use billing reads (inferred from id) 1 1 running now", id),
		"Version 1 is needed: whole version 1 refers to it.", "Only the pods named", "Messages still stored in topics are not seen")
	if strings.Contains(output, "\x1b") {
		t.Errorf("a subject reaches the terminal as an escape sequence: %q", output)
	}
	story.Expect(t, 0, []string{"usage", "--sidecar", strings.TrimPrefix(billing.Admin, "http://")}, "reads (inferred from id) unknown 1 running")

	for _, c := range []struct {
		retire string
		code   int
		says   string
	}{
		{"orders-value:1", 1, "it is used by billing"},
		{"orders-value:2", 0, "can be retired"},
		{":.:orders-value:v2", 0, "orders-value version 2 can be retired"},
		{"orders-value:3", 1, "it is used by billing, checkout"},
		{"orders-value:4", 1, "it is the active version"},
		{"part:1", 1, "whole version 1 refers to it"},
		{"orders-value:9", 2, "has no version 9"},
		{"orders-*:2", 0, "orders-value version 2 can be retired"},
		{"orders-value", 2, "is not SUBJECT:VERSION"},
		{"orders-value:0", 2, "is not SUBJECT:VERSION"},
	} {
		story.Expect(t, c.code, story.Args(flags, "usage", "--retire", c.retire), c.says)
	}

	var report struct {
		Caveat string
		Retire []struct {
			Version int
			Allowed bool
			Users   []struct {
				Workload, Role, OwnVersion string
				Inferred                   bool
			}
		}
	}
	result := harness.Run(t, story.Args(flags, "usage", "--json", "--retire", "orders-value:3", "--retire", "orders-value:5")...)
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatal(err, result)
	}
	if got, want := fmt.Sprint(report.Retire), "[{3 false [{checkout writer  true} {billing reader 1 true}]} {5 true []}]"; got != want || result.Code != 1 || report.Caveat == "" {
		t.Errorf("exit status %d and %s, want 1 and %s", result.Code, got, want)
	}
}

func TestUsageInDoubtIsNotUnused(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	for _, v := range story.Orders() {
		registry.Register("orders-value", schema.Definition{Text: v.Text})
	}
	newest := metrics.Use{Subject: "orders-value", Version: 3, ID: "3", Via: "lookup"}
	overflowing := []metrics.Use{newest, {Subject: "__overflow__"}}
	for _, c := range []struct {
		name        string
		uses        []metrics.Use
		hasRegistry bool
		code        int
		says        string
	}{
		{"nothing in doubt", []metrics.Use{newest}, true, 0, "can be retired"},
		{"no bundle", []metrics.Use{newest}, false, 0, "nothing shows whether it exists"},
		{"no data", nil, true, 1, "no sidecar reports any use of this subject"},
		{"overflow", overflowing, true, 1, "app has more uses than it can list (overflow)"},
		{"an id that may be any version", []metrics.Use{newest, {ID: "1", Via: "id"}}, false, 1, "app uses id 1, whose version"},
		{"an id that the registry places", []metrics.Use{newest, {ID: "1", Via: "id"}}, true, 1, "it is used by app"},
		{"a GUID that may be any version", []metrics.Use{newest, {Via: "id"}}, true, 1, "app uses a GUID, whose version"},
		{"an id that is another's", []metrics.Use{newest, {ID: "50", Via: "id"}}, true, 0, "app uses id 50, whose"},
		{"an id of another context", []metrics.Use{newest, {Subject: ":.eu:", ID: "1", Via: "id"}}, true, 0, "app uses id 1 in :.eu:, whose"},
	} {
		t.Run(c.name, func(t *testing.T) {
			args := []string{"usage", "--sidecar", "app=" + adminWith(t, c.uses...), "--retire", "orders-value:1"}
			if c.hasRegistry {
				args = append(args, "--upstream", registry.URL)
			}
			story.Expect(t, c.code, args, c.says)
		})
	}
	story.Expect(t, 0, []string{"usage", "--sidecar", adminWith(t, newest), "--upstream", registry.URL}, "1 1 unused - 2 2 unused - 3 3 in use")
}

func TestAReaderThatCannotBeCountedLeavesNothingUnused(t *testing.T) {
	t.Parallel()
	bundle := story.Build(t, map[string]story.Subject{"orders-value": {Versions: story.Orders()}})
	writer := "--sidecar=app=" + adminWith(t, metrics.Use{Subject: "orders-value", Version: 2, Via: "register"})
	for reason, says := range map[string]string{
		"other_registry": "audit read schemas with a target-sr-cluster that is not the sidecar's (give the sidecar that id as --target-sr-cluster)",
		"schema_list":    "audit read schemas through GET /schemas",
		"lost_record":    "audit read schemas that its sidecar has no record of",
		"of_tomorrow":    "audit read schemas in a way that its sidecar cannot count (of_tomorrow)",
	} {
		for value, code := range []int{0, 1} {
			reader := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, "schemacar_drift 0\nschemacar_uncounted_reads{reason=%q} %d\n", reason, value)
			}))
			t.Cleanup(reader.Close)
			flags, phrases := story.Args(bundle, writer, "--sidecar=audit="+reader.URL), []string{says, `"status": "unknown"`}[:2*value]
			story.Expect(t, code, story.Args(flags, "usage", "--retire", "orders-value:1", "--json"), phrases...)
			story.Expect(t, 0, story.Args(flags, "report", "--json"), phrases...)
			story.Expect(t, code, story.Args(flags, "compat", story.Candidate(t), "--subject", "orders-value", "--in-use", "--json"), phrases...)
		}
	}
}

func TestRetireFindsReferrersInARegistry(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("part", harness.Record("Part"))
	registry.Register("part", harness.Record("Spare"))
	for _, link := range [][2]string{{"box", "part"}, {"crate", "box"}} {
		registry.Import(schema.Version{Subject: link[0], Definition: schema.Definition{
			Text: harness.Record(link[0]).Text, References: []schema.Reference{{Name: link[1], Subject: link[1], Version: 1}},
		}})
	}
	retire := func(uses ...metrics.Use) []string {
		uses = append(uses, metrics.Use{Subject: "part", Version: 2, Via: "id"})
		return []string{"usage", "--sidecar", adminWith(t, uses...), "--upstream", registry.URL, "--retire", "part:1"}
	}
	for _, refusal := range []int{0, 404, 40301} {
		registry.Intercept(registrytest.RefuseIf(refusal, func(req *http.Request) bool {
			return refusal != 0 && strings.HasSuffix(req.URL.Path, "/referencedby")
		}))
		story.Expect(t, 1, retire(metrics.Use{Subject: "crate", Version: 1, Via: "lookup"}), "Do not retire part version 1: box version 1 refers to it.")
		story.Expect(t, 1, retire(), "box version 1 refers to it, and may be in use")
	}
}

// The registry names a referrer by its ID alone, and the referred subject's context has that ID too.
func TestRetireFindsAReferrerInAnotherContext(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("part", harness.Record("Part"))
	registry.Register("part", harness.Record("Spare"))
	registry.Import(schema.Version{Subject: ":.eu:box", ID: 1, Definition: schema.Definition{
		Text: harness.Record("box").Text, References: []schema.Reference{{Name: "part", Subject: ":.:part", Version: 1}},
	}})
	admin := adminWith(t, metrics.Use{Subject: "part", Version: 2, Via: "id"}, metrics.Use{Subject: ":.eu:box", Version: 1, Via: "lookup"})
	story.Expect(t, 1, []string{"usage", "--sidecar", admin, "--upstream", registry.URL, "--retire", "part:1"},
		"Do not retire part version 1: :.eu:box version 1 refers to it.")
}

func TestCompatInUse(t *testing.T) {
	t.Parallel()
	bundle := story.Build(t, map[string]story.Subject{
		"orders-value":   {Versions: story.Orders()},
		"declared-value": {Versions: story.Orders(), Producers: map[string]int{"batch": 1}},
		"read-value": {Consumers: map[string]int{"billing": 1, "audit": 2}, Versions: []story.Version{
			{Text: story.Record(story.ID, `{"name":"total","type":"long"}`)}, {Text: story.Record(story.ID)},
		}},
	})
	candidate := story.Candidate(t)
	check := func(subject string, flags ...string) []string {
		return slices.Concat([]string{"compat", candidate, "--in-use", "--subject", subject}, bundle, flags)
	}
	writing := func(version int) string {
		return "--sidecar=app=" + adminWith(t, metrics.Use{Subject: "orders-value", Version: version, Via: "register"})
	}
	story.Expect(t, 0, check("orders-value", writing(2)), "In use: passes", "Nobody is known to need version 1 and 3.", "still stored in topics")
	story.Expect(t, 1, check("orders-value", writing(1)), "Registry: accepts", "In use: fails, and would break app", "witness:")
	story.Expect(t, 1, check("orders-value", writing(1), "--github"), "title=In use::fails, and would break app")
	story.Expect(t, 1, check("orders-value", writing(1), "--json"), `"passed": false`, `"breaks": [ "app" ]`)
	story.Expect(t, 1, check("orders-value", writing(8)), "Version 8, of app, cannot be checked")
	story.Expect(t, 1, check("orders-value", "--sidecar", adminWith(t)), "version 1 (unknown: no sidecar reports any use of this subject)")
	story.Expect(t, 1, check("declared-value"), "would break batch", "No metrics were read")

	// Only billing's version needs the field that the candidate lacks.
	story.Expect(t, 1, check("read-value", "--mode", "forward"), "Registry: accepts", "In use: fails, and would break billing version 2")
	candidate = story.File(t, t.TempDir(), "order.avsc", story.Record(story.ID, story.Note))
	story.Expect(t, 0, check("read-value"), "the mode allows it, but consumers must move first (billing)")
	story.Expect(t, 1, check("read-value", "--mode", "NONE"), "would break billing")

	story.Expect(t, 2, []string{"compat", candidate, candidate, "--in-use"}, "--in-use needs --subject")
	story.Expect(t, 2, []string{"compat", candidate, candidate, writing(1)}, "only with --in-use")
}

func TestUsageKeepsCredentialsAndNamesTheFault(t *testing.T) {
	t.Parallel()
	const secret = "s3cret"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch prefix, _, _ := strings.Cut(r.URL.Path[1:], "/"); {
		case prefix == "elsewhere":
			t.Error("a redirect was followed")
		case password != secret && r.Header.Get("Authorization") != "Bearer "+secret:
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		case prefix == "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case prefix == "busy":
			http.Error(w, `{"status":"error","error":"too many samples"}`, http.StatusUnprocessableEntity)
		case prefix == "echo":
			fmt.Fprintf(w, `{"status":"error","error":"unknown key %s"}`, r.Header.Get("X-Key"))
		case prefix == "html":
			fmt.Fprint(w, "<html>"+secret)
		case prefix == "silent":
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not see the client leave
			<-r.Context().Done()
		case r.FormValue("query") == "time()":
			fmt.Fprint(w, `{"status":"success","data":{"resultType":"scalar","result":[1700000000,"1700000000"]}}`)
		case strings.HasSuffix(r.URL.Path, "_range"):
			fmt.Fprint(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"pod":"a"},"values":[[1700000000,"1"]]}]}}`)
		case prefix == "partial":
			fmt.Fprint(w, `{"status":"success","isPartial":true,"data":{"resultType":"vector","result":[]}}`)
		default:
			fmt.Fprint(w, `{"status":"success","warnings":["a store is down"],"data":{"resultType":"vector","result":[]}}`)
		}
	}))
	t.Cleanup(server.Close)
	as := func(user string) string { return strings.Replace(server.URL, "//", "//"+user+"@", 1) }
	signedIn, folder := as("me:"+secret), t.TempDir()
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"--prometheus", signedIn + "/?key=" + secret, "--json"}, 0, `"source": "` + server.URL + `"`},
		{[]string{"--prometheus", server.URL, "--prometheus-token-file", story.File(t, folder, "token", "\uFEFF"+secret+"\r\n\r\n")}, 0, "From 1 sidecar"},
		{[]string{"--prometheus", signedIn, "--retire", "a:1"}, 1, "may be partial (a store is down)"},
		{[]string{"--prometheus", signedIn + "/partial", "--retire", "a:1", "--since", "5m"}, 1, "may be partial (isPartial)"},
		{[]string{"--prometheus", server.URL, "--prometheus-header", "Authorization: Bearer " + secret}, 0, "From 1 sidecar"},
		{[]string{"--prometheus", signedIn + "/echo", "--prometheus-header", "X-Key: a-longer-" + secret}, 1, "unknown key ***"},
		{[]string{"--prometheus", signedIn, "--prometheus-header", "Authorization: Bearer " + secret}, 2, "choose one"},
		{[]string{"--prometheus", signedIn, "--prometheus-header", secret}, 2, "--prometheus-header"},
		{[]string{"--prometheus", as("me:wrong" + secret)}, 1, "401; sign in"},
		{[]string{"--prometheus", signedIn + "/moved"}, 1, "must not redirect"},
		{[]string{"--prometheus", signedIn + "/busy"}, 1, "too many samples"},
		{[]string{"--prometheus", signedIn + "/html"}, 1, "not the query API's"},
		{[]string{"--prometheus", signedIn + "/silent", "--metrics-timeout", "50ms"}, 1, "did not answer in time"},
		{[]string{"--prometheus", as("me:/" + secret)}, 2, "percent-encode"},
		{[]string{"--prometheus", as("me:%" + secret)}, 2, "percent-encode"},
		{[]string{"--prometheus", server.URL, "--prometheus-token-file", story.File(t, folder, "two", "Bearer "+secret)}, 2, "the token and nothing else"},
		{[]string{"--prometheus", server.URL, "--since", "7"}, 2, "is no duration"},
		{[]string{"--prometheus", server.URL, "--label", "via=id"}, 2, "no label of a scraped target"},
		{[]string{"--sidecar", signedIn + "/html"}, 1, "does not hold schemacar's metrics"},
		{[]string{"--sidecar", server.URL}, 1, "status 401"},
		{[]string{"--sidecar", server.URL, "--since", "1d"}, 2, "need --prometheus"},
		{nil, 2, "say where the metrics are"},
	} {
		if output := story.Expect(t, c.code, story.Args(c.args, "usage"), c.says); strings.Contains(output, secret) {
			t.Errorf("%q prints the secret:\n%s", c.args, output)
		}
	}
}
