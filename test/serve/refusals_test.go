package serve_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A night is an incident in which an operator has only a refusal to go by.
type night struct {
	*incident
	sidecar *harness.Sidecar
	row     string // what the runbook quotes
	message string
}

func (n *night) start(flags ...string) { n.sidecar = n.serve(flags...) }

// refused expects a 503 that has the row's words and more, in the answer, the log and /status.
func (n *night) refused(answer harness.Response, more ...string) {
	n.t.Helper()
	n.message = gjson.Get(answer.Refused(n.t, unavailable).Body, "message").Str
	harness.Contains(n.t, n.message, append(more, n.row)...)
	listed := n.sidecar.Status().Refusals[0]
	harness.Contains(n.t, listed.Cause, n.row)
	if listed.Next == "" || !strings.HasSuffix(n.message, " "+listed.Next) {
		n.t.Errorf("the listed step is %q, and the message is %s", listed.Next, n.message)
	}
	n.sidecar.AwaitLog(string(harness.Must(json.Marshal(listed.Cause))))
}

// follow runs the first command that the refusal quotes, on the bundle.
func (n *night) follow(more ...string) harness.Result {
	n.t.Helper()
	command := strings.Fields(regexp.MustCompile("`schemacar (.*?)`").FindStringSubmatch(n.message)[1])
	return harness.Run(n.t, slices.Concat(command, []string{n.bundle, "--trust", n.keys.Public}, more)...)
}

// reissue follows a step that is such a command, and releases what it makes.
func (n *night) reissue() {
	n.t.Helper()
	next := filepath.Join(n.t.TempDir(), "next.tar.gz")
	n.follow("--key", n.keys.Private, "--out", next).Exits(n.t, 0)
	n.deliver(next)
}

// outdate pulls a bundle that the sidecar is not given yet.
func (n *night) outdate() (newer string) {
	return harness.Pull(n.t, n.URL, n.keys, "--rate", "10000", "--sequence", fmt.Sprint(n.sequence+1))
}

func (n *night) deliver(bundle string) {
	harness.Expect(n.t, "the error of delivering", os.Rename(bundle, n.bundle), nil)
}

// ends waits until a request is answered with a symbol's schema.
func (n *night) ends(method, uri, body, symbol string) {
	n.t.Helper()
	var answer harness.Response
	harness.Eventually(n.t, "the refusal ends", func() bool {
		answer = n.sidecar.Do(method, uri, body)
		return answer.Status == http.StatusOK
	})
	if symbol != "" {
		n.expect(answer, symbol)
	}
}

const get, post, latestOfS = http.MethodGet, http.MethodPost, "/subjects/s/versions/latest"

// nights begin with versions A and B of subject s in the registry and the bundle. Each follows its refusal's step.
var nights = map[string]func(*night){
	"is neither bundled nor cached": func(n *night) {
		n.add("s", "C")
		newer := n.outdate()
		n.Stop()
		n.start()
		n.refused(n.sidecar.Get("/subjects/s/versions/3"), `Version 3 of subject "s"`, "connection refused")
		n.refused(n.sidecar.Get("/schemas/ids/3"), "Id 3", "release a bundle that has")
		n.deliver(newer)
		n.ends(get, "/schemas/ids/3", "", "C")
	},
	"The schema differs from version": func(n *night) {
		n.Stop()
		n.start()
		documented := harness.Body(schema.Definition{Text: strings.Replace(enumOf("A"), "{", `{"doc":"new",`, 1)})
		n.refused(n.sidecar.Post("/subjects/s/versions", documented), `version 1 of subject "s"`, "it adds doc.", "use exactly version 1's schema")
		n.ends(post, "/subjects/s/versions", harness.Body(n.sidecar.Get("/subjects/s/versions/1").Version().Definition), "")
	},
	"No usable version of subject": func(n *night) {
		n.add("new", "C")
		newer := n.outdate()
		n.Stop()
		n.start()
		n.refused(n.sidecar.Post("/subjects/new", lookupOf("C")), `"new"`, "release a bundle that has this schema")
		n.deliver(newer)
		n.ends(post, "/subjects/new", lookupOf("C"), "C")
	},
	"is not named in any bundle": func(n *night) {
		n.Stop()
		n.start()
		n.refused(n.sidecar.Get(association), `Topic "orders"`, "set the topic name strategy")
		n.ends(post, "/subjects/s", lookupOf("B"), "B") // all that such a client asks
	},
	"past --max-stale": func(n *night) {
		n.Stop()
		n.start("--max-stale", "1ms")
		n.refused(n.sidecar.Get(latestOfS), `The latest version of subject "s" was last seen`, "(1ms)", "--active s:2`, or raise --max-stale")
		n.expect(n.serve("--max-stale", "1h").Get(latestOfS), "B")
		n.reissue()
		n.ends(get, latestOfS, "", "B")
	},
	"has changed since it was last read": func(n *night) {
		n.add("s", "C")
		n.start()
		n.expect(n.sidecar.Get("/subjects/s/versions/3"), "C")
		n.Stop()
		n.refused(n.sidecar.Get(latestOfS), `subject "s"`)
		n.reissue()
		n.ends(get, latestOfS, "", "B")
	},
	"was deleted": func(n *night) {
		n.start()
		n.sidecar.Do(http.MethodDelete, "/subjects/s/versions/1", "").From(n.t, "upstream")
		n.Stop()
		n.refused(n.sidecar.Post("/subjects/s", lookupOf("A")), `version 1 of subject "s"`, "use another version")
		n.refused(n.sidecar.Get("/subjects/s/versions/1"), `Version 1 of subject "s"`, "by its id")
		n.ends(post, "/subjects/s", lookupOf("B"), "B")
		n.ends(get, "/schemas/ids/1", "", "A")
	},
	"is held, but not for subject": func(n *night) {
		n.add(":.eu:t", "Other")
		n.release(nil, "--subject", "s")
		newer := n.outdate()
		n.Stop()
		n.start()
		n.refused(n.sidecar.Get("/schemas/ids/1?subject=t"), "Id 1", `"t"`, "release a bundle that has this subject")
		n.deliver(newer)
		n.ends(get, "/schemas/ids/1?subject=t", "", "Other")
	},
	"may have more than any bundle holds": func(n *night) {
		n.release(nil, "--subject", "s")
		whole := n.outdate()
		n.Stop()
		n.start()
		n.refused(n.sidecar.Get("/schemas"), "release a pull or a mirror of all")
		n.deliver(whole)
		n.ends(get, "/schemas", "", "")
	},
	"A bundle is not loaded": func(n *night) {
		var mended atomic.Bool
		web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if mended.Load() {
				http.ServeFile(w, r, n.bundle)
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
		}))
		defer web.Close()
		authority := filepath.Join(n.t.TempDir(), "ca.pem")
		harness.WriteFile(n.t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
		n.Stop()
		n.sidecar = harness.Serve(n.t, "--upstream", n.URL, "--bundle", web.URL+"/b.tar.gz", "--bundle-ca-file", authority, "--trust", n.keys.Public)
		n.refused(n.sidecar.Get(latestOfS), `subject "s"`, "`schemacar status` says which")
		harness.Run(n.t, "status", n.sidecar.Admin).Exits(n.t, 0, "b.tar.gz", "403")
		mended.Store(true)
		n.ends(get, latestOfS, "", "B")
	},
	"answered 429": func(n *night) {
		n.add("s", "C")
		n.start()
		n.Intercept(only("/schemas/ids/3", registrytest.Refuse(http.StatusTooManyRequests)))
		n.refused(n.sidecar.Get("/schemas/ids/3"), "Id 3", "Wait, or raise the registry's quota")
		n.Intercept(nil)
		n.ends(get, "/schemas/ids/3", "", "C")
	},
	"A write is never queued": func(n *night) {
		n.Stop()
		n.start()
		n.refused(n.sidecar.Do(http.MethodPut, "/config/s", `{"compatibility":"NONE"}`), "Mend the registry")
		n.Resume()
		n.ends(http.MethodPut, "/config/s", `{"compatibility":"NONE"}`, "")
	},
	"The registry has lost data": func(n *night) {
		n.Reset()
		n.start()
		n.refused(n.sidecar.Post("/subjects/new/versions", lookupOf("New")), `"new"`)
		n.follow("--upstream", n.URL).Exits(n.t, 0, "Restored")
		n.ends(post, "/subjects/new/versions", lookupOf("New"), "")
	},
	"is in doubt": func(n *night) {
		n.Reset()
		n.add("s", "A", "Intruder")
		n.start()
		n.expect(n.sidecar.Get("/schemas/ids/2"), "503")
		n.Stop()
		n.refused(n.sidecar.Post("/subjects/s", lookupOf("A")), `subject "s"`, "Bring the registry back")
		n.Resume()
		n.ends(post, "/subjects/s", lookupOf("A"), "A")
	},
	"is ambiguous": func(n *night) {
		n.Reset()
		n.add("s", "A")
		n.add("intruder", "Intruder")
		n.start()
		n.refused(n.sidecar.Get("/schemas/ids/2"), "Id 2", "hard-delete")
		n.follow("--upstream", n.URL).Exits(n.t, 1, "conflict", "id 2")
		taker := gjson.Get(harness.NewClient(n.t, n.URL).Get("/schemas/ids/2/versions").Body, "0")
		n.Delete(taker.Get("subject").Str, int(taker.Get("version").Int()), true)
		harness.MustRun(n.t, "bundle", "restore", n.bundle, "--trust", n.keys.Public, "--upstream", n.URL)
		n.ends(get, "/schemas/ids/2", "", "B")
	},
}

func TestEachRefusalOfTheRunbookSaysWhatEndsIt(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile(`(?m)^\| "(.*?)" \|`).FindAllStringSubmatch(harness.ReadFile(t, filepath.Join(harness.Root(), "docs/outage.md")), -1)
	harness.Expect(t, "the rows of the runbook", len(rows), len(nights))
	for _, row := range rows {
		t.Run(strings.ReplaceAll(row[1], ",", ""), func(t *testing.T) {
			n := &night{incident: newIncident(t), row: row[1]}
			n.add("s", "A", "B")
			n.release(nil)
			nights[n.row](n)
		})
	}
}

func TestRefusalOfAVersionInAStateSaysHowToAllowIt(t *testing.T) {
	n := &night{incident: newIncident(t)}
	n.add("s", "A")
	n.release(nil)
	retired := filepath.Join(t.TempDir(), "retired.tar.gz")
	harness.MustRun(t, "bundle", "reissue", n.bundle, "--trust", n.keys.Public, "--retire", "s:1", "--key", n.keys.Private, "--out", retired)
	n.deliver(retired)
	n.start("--read-only")
	nearMiss := n.sidecar.Post("/subjects/s/versions", lookupOf("B")).Refused(t, schema.CodeNotPermitted, "(the nearest held, retired): it changes symbols", "--read-only")
	if strings.Contains(nearMiss.Body, "use exactly") {
		t.Errorf("a retired version is offered: %s", nearMiss.Body)
	}
	n.message = n.sidecar.Post("/subjects/s", lookupOf("A")).Refused(t, schema.CodeNotPermitted, "Version 1", "retired").Body
	n.reissue()
	n.ends(post, "/subjects/s", lookupOf("A"), "A")
}

func TestNearMissNamesNoVersionThatIsNotServed(t *testing.T) {
	s := newIncident(t)
	s.Register("s", schema.Definition{Text: `{"type":"record","name":"R","fields":[{"name":"purged","type":"int"}]}`})
	s.add("s", "Kept")
	s.release(nil)
	sidecar := s.serve()
	near := harness.Body(schema.Definition{Text: `{"type":"record","name":"R","fields":[]}`})

	theirs := harness.NewClient(t, s.URL).Post("/subjects/s", near)
	harness.Expect(t, "the registry's own 404", sidecar.Post("/subjects/s", near).Body, theirs.Body)
	harness.Contains(t, sidecar.Status().Refusals[0].Cause, "The registry does not have this schema", "version 1", "lacks fields[0]")

	for _, uri := range []string{"/subjects/s/versions/1", "/subjects/s/versions/1?permanent=true"} {
		sidecar.Do(http.MethodDelete, uri, "").From(t, "upstream")
	}
	s.Stop()
	sidecar.Post("/subjects/s", near).Refused(t, unavailable, "differs from version 2")
	if foreign := sidecar.Post("/subjects/s", near, "target-sr-cluster", "other").Refused(t, unavailable, "logical registry"); strings.Contains(foreign.Body, "version") {
		t.Errorf("a caller of another registry is told of ours: %s", foreign.Body)
	}
}

func TestRefusalsKeepSecretsAndSchemasFromTheLogAndTheAdminPort(t *testing.T) {
	s := newIncident(t)
	s.Register("j", schema.Definition{Type: schema.JSON, Text: `{"properties":{"hushHeld":{"description":"hush"}}}`})
	s.release(nil)
	s.Stop()
	asJSON := func(text string) string { return harness.Body(schema.Definition{Type: schema.JSON, Text: text}) }
	offline := harness.Serve(t, "--bundle", s.bundle, "--trust", s.keys.Public, "--log-level", "debug")
	for _, sidecar := range []*harness.Sidecar{s.serve("--log-level", "debug"), offline} {
		for _, c := range []struct{ method, uri, body, shown string }{
			{post, "/subjects/j", asJSON(`{"properties":{"hushAsked":{}}}`), "adds properties.hushAsked and lacks properties.hushHeld"},
			{post, "/subjects/j/versions", asJSON(`{"hush":1,"hush":2}`), "hush"},
			{post, "/subjects/j", `{"hush":1,"HUSH":2}`, "HUSH"},
			{post, "/compatibility/subjects/j/versions", `{"schema":"\"hush\""}`, `subject \"j\"`},
			{get, "/schemas/ids/9?token=hush", "", "9"},
			{get, "/schemas/ids/1?fetchMaxId=true&token=hush", "", "d 1"},
			{get, "/subjects/j/metadata?key=hush&value=hush", "", "this metadata"},
			{get, "/unknown;session=hush", "", "registry"},
			{get, "/subjects?hush=%zz", "", "URL"},
			{get, "/subjects/%1b%5B31m%0a" + strings.Repeat("x", 20_000) + "/versions/1", "", `\\x1b[31m\\nxxx`},
		} {
			answer := sidecar.Do(c.method, c.uri, c.body, "Authorization", "Bearer hush")
			if answer.Status == http.StatusOK || !strings.Contains(answer.Body, c.shown) || len(answer.Body) > 1000 {
				t.Errorf("%.60s got %d, %.1000s; want a short refusal with %s", c.uri, answer.Status, answer.Body, c.shown)
			}
		}
		sidecar.Get("/schemas/ids/404")
		sidecar.AwaitLog(`"request":"GET /schemas/ids/404"`)
		listed := sidecar.Status().Refusals
		if seen := sidecar.Log() + sidecar.AdminGet("/status").Body + sidecar.Metrics(); strings.Contains(strings.ToLower(seen), "hush") {
			t.Errorf("a secret is shown: %s", regexp.MustCompile(`(?i).*hush.*`).FindAllString(seen, -1))
		}
		harness.Expect(t, "the refusals that are listed", len(listed), 11)
		harness.Contains(t, fmt.Sprint(listed), "adds properties.* and lacks properties.*")
		if slices.ContainsFunc(listed, func(r status.Refusal) bool {
			return len(r.Request) > 400 || strings.ContainsAny(r.Request+r.Cause, "\x1b\n")
		}) {
			t.Errorf("users' text is not cut and escaped: %q", fmt.Sprint(listed))
		}
	}
}

func TestRefusalOfAReplacedReferenceSaysWhatEndsIt(t *testing.T) {
	n := &night{incident: newIncident(t), row: "has given that number to another schema"}
	n.add("part", "A")
	n.Register("s", schema.Definition{Text: `{"type":"array","items":"E"}`, References: schema.References{{Name: "E", Subject: "part", Version: 1}}})
	n.add("newest", "C")
	n.release(nil)
	n.Delete("s", 0, true)
	n.Delete("part", 0, true)
	n.Import(schema.Version{Subject: "part", Version: 1, Definition: schema.Definition{Text: enumOf("Other")}})
	n.start()
	n.refused(n.sidecar.Get("/schemas/ids/2"), "id 2", `version 1 of subject "part"`, "hard-delete the version that took the number")
	n.Delete("part", 1, true)
	n.follow("--upstream", n.URL).Exits(t, 0, "Restored")
	n.ends(get, "/schemas/ids/2", "", "")
}

func TestAStaleLatestIsNotSteppedDownToAnotherSchema(t *testing.T) {
	n := &night{incident: newIncident(t)}
	n.add("s", "A", "B")
	n.release(nil)
	n.message = "`schemacar bundle reissue --candidate s:2`"
	n.reissue()
	n.Delete("s", 1, true)
	n.Import(schema.Version{Subject: "s", Version: 1, Definition: schema.Definition{Text: enumOf("Other")}})
	n.Intercept(only(latestOfS, registrytest.Refuse(50001)))
	n.serve().Get(latestOfS).Refused(t, unavailable, "may have changed while a version of it was being chosen", "Try again")
}

func TestAContextsConfigIsRefusedInAnOutageOnceItWasWritten(t *testing.T) {
	s := newIncident(t)
	const config = "/config/:.eu:"
	s.SetConfig(":.eu:", `{"compatibilityLevel":"FULL"}`)
	sidecar := s.serve()
	sidecar.Get(config).From(t, "upstream")
	sidecar.Do(http.MethodPut, config, `{"compatibility":"NONE"}`).From(t, "upstream")
	s.Stop()
	sidecar.Get(config).Refused(t, unavailable, "has changed since")
}
