package release_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A drill loses a registry and restores it. The registry keeps its address, and what is behind that is replaced.
type drill struct {
	harness.Client
	t       *testing.T
	keys    harness.KeyPair
	mirror  string
	backend atomic.Pointer[httputil.ReverseProxy]

	subjects []string
	highest  map[string]int // ID, by the prefix of its context
	messages [][]string     // the arguments of decode
}

func newDrill(t *testing.T, first string) *drill {
	d := &drill{t: t, keys: harness.Keys(t), mirror: filepath.Join(t.TempDir(), "mirror.tar.gz"), highest: map[string]int{}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.backend.Load().ServeHTTP(w, r) }))
	t.Cleanup(front.Close)
	d.Client = harness.NewClient(t, front.URL)
	d.replaceWith(first)
	return d
}

func (d *drill) replaceWith(empty string) {
	target := harness.Must(url.Parse(empty))
	d.backend.Store(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	if listed := d.must(http.MethodGet, "/subjects?deleted=true", ""); gjson.Get(listed.Body, "#").Int() > 0 {
		d.t.Fatalf("the drill writes all over a registry, so it needs an empty one; %s has subjects", target.Redacted())
	}
}

func (d *drill) must(method, uri, body string) harness.Response {
	d.t.Helper()
	response := d.Do(method, uri, body)
	if response.Status/100 != 2 {
		d.t.Fatalf("%s %s: %d %s", method, uri, response.Status, response.Body)
	}
	return response
}

func (d *drill) register(subject string, definition schema.Definition) int {
	d.t.Helper()
	id := d.must(http.MethodPost, "/subjects/"+url.PathEscape(subject)+"/versions", harness.Body(definition)).Version().ID
	d.subjects, d.highest[schema.Beside(subject, "")] = append(d.subjects, subject), max(id, d.highest[schema.Beside(subject, "")])
	return id
}

func referring(name, to, subject string) schema.Definition {
	return schema.Definition{
		Text:       `{"type":"record","name":"` + name + `","fields":[{"name":"inner","type":"` + to + `"}]}`,
		References: schema.References{{Name: to, Subject: subject, Version: 1}},
	}
}

func (d *drill) publishFlags(more ...string) []string {
	return append(more, "--upstream", d.URL, "--key", d.keys.Private, "--to", d.mirror, "--rate", "100000")
}

func (d *drill) publish() {
	harness.MustRun(d.t, d.publishFlags("bundle", "publish", "--sweep", "1ns")...)
}

// fill gives the registry some of all that it can hold, and publishes that. Then it hard-deletes, and publishes again.
func (d *drill) fill() {
	wrote := func(id int, subject, payload string) {
		d.messages = append(d.messages, []string{fmt.Sprintf("00%08x%s", id, payload), "--subject", subject})
	}
	d.must(http.MethodPut, "/config", `{"compatibility":"NONE"}`)
	d.must(http.MethodPut, "/config/:.eu:", `{"compatibility":"FORWARD"}`)
	d.register("reused", harness.Record("First"))
	d.register("orders-value", harness.Order(d.t, 1))
	wrote(d.register("orders-value", harness.Order(d.t, 2)), "orders-value", "00 0a03412d31 20d209 2a03455552")
	d.register("orders-key", schema.Definition{Text: `"string"`})
	d.register("audit-key", schema.Definition{Text: `"string"`})
	d.register("money", harness.Record("Money"))
	wrote(d.register("invoices-value", referring("Invoice", "Money", "money")), "invoices-value", "54")
	d.register("old-part", harness.Record("Part"))
	wrote(d.register("old-whole", referring("Whole", "Part", "old-part")), "old-whole", "02")
	d.register("rules for all", schema.Definition{Type: schema.JSON, Text: `{"type":"object"}`})
	for _, name := range []string{"A", "B", "C", "D"} {
		if id := d.register("gaps", harness.Record(name)); name == "A" {
			wrote(id, "gaps", "04")
		}
	}
	d.register(":.eu:money", harness.Record("Euro"))
	wrote(d.register(":.eu:invoices-value", referring("Bill", "Euro", "money")), ":.eu:invoices-value", "06")
	d.register(":.eu:gone", harness.Record("Gone"))
	// A server that numbers the metadata keeps none in an import.
	if !strings.Contains(d.Get("/subjects/money/versions/1").Body, "confluent:version") {
		owned := harness.Record("Owned")
		owned.Metadata = json.RawMessage(`{"properties":{"owner":"billing"}}`)
		d.register("owned", owned)
	}
	d.register("newest", harness.Record("Newest"))
	d.register("gone", harness.Record("Gone"))
	d.must(http.MethodPut, "/config/orders-value", `{"compatibility":"FULL","normalize":true}`)
	d.must(http.MethodPut, "/config/old-orders", `{"compatibility":"NONE","alias":"orders-value"}`)
	if strings.Contains(d.Get("/schemas?aliases=true").Body, "old-orders") { // a mirror has only the aliases that are listed
		d.subjects = append(d.subjects, "old-orders")
	}
	if d.Get("/associations/resources/-/orders").Status == http.StatusOK {
		d.must(http.MethodPost, "/associations", `{"resourceName":"orders","resourceNamespace":"k1","resourceId":"i1","resourceType":"topic",`+
			`"associations":[{"subject":"orders-value","associationType":"value","lifecycle":"WEAK"}]}`)
	}
	for _, doomed := range []string{"old-whole", "old-part", "gaps/versions/1", "gaps/versions/4"} {
		d.must(http.MethodDelete, "/subjects/"+doomed, "")
	}
	d.publish()

	for _, doomed := range []string{"gaps/versions/2", "reused", "gone", ":.eu:gone"} {
		d.must(http.MethodDelete, "/subjects/"+doomed, "")
		d.must(http.MethodDelete, "/subjects/"+doomed+"?permanent=true", "")
	}
	d.register("reused", harness.Record("Money"))
	d.publish()
}

// volatile matches what no import can set: times, an association's own GUID, and the placeholder in a list.
var volatile = regexp.MustCompile(`,"(ts|createTs|updateTs)":\d+|"guid":"[^"]+",("resourceName")|,?"(:\.eu:)?schemacar-id-floor"`)

// answers asks every read route, and decodes the messages.
func (d *drill) answers() map[string]string {
	answers := map[string]string{}
	ask := func(method, uri, body string) harness.Response {
		response := d.Do(method, uri, body)
		answer := volatile.ReplaceAllString(response.Body, "$2")
		if list := gjson.Parse(answer); list.IsArray() && gjson.Valid(answer) { // some servers list in any order
			var items []string
			for _, item := range list.Array() {
				items = append(items, item.Raw)
			}
			answer = fmt.Sprint(slices.Sorted(slices.Values(items)))
		}
		answers[method+" "+uri+" "+body] = fmt.Sprint(response.Status, " ", answer)
		return response
	}
	get := func(uris ...string) (last harness.Response) {
		for _, uri := range uris {
			last = ask(http.MethodGet, uri, "")
		}
		return last
	}
	get("/subjects", "/subjects?deleted=true", "/contexts", "/contexts/.eu/subjects", "/schemas", "/schemas/types", "/config", "/config/:.eu:",
		"/associations/resources/-/orders?resourceType=topic", "/subjects/owned/metadata?key=owner&value=billing")
	for _, subject := range slices.Compact(slices.Sorted(slices.Values(d.subjects))) {
		name := url.PathEscape(subject)
		get("/config/"+name, "/config/"+name+"?defaultToGlobal=true", "/mode/"+name, "/subjects/"+name+"/versions", "/subjects/"+name+"/versions?deleted=true")
		for _, number := range []string{"1", "2", "3", "4", "latest"} {
			uri := "/subjects/" + name + "/versions/" + number
			if v := get(uri, uri+"/schema", uri+"/referencedby", uri+"?deleted=true").Version(); v.Text != "" {
				ask(http.MethodPost, "/subjects/"+name, harness.Body(v.Definition))
				if v.GUID != "" {
					get("/schemas/guids/"+v.GUID, "/schemas/guids/"+v.GUID+"/ids")
				}
			}
		}
	}
	for prefix, path := range map[string]string{"": "", ":.eu:": "/contexts/.eu"} {
		for id := 1; id <= d.highest[prefix]; id++ {
			uri := fmt.Sprint(path, "/schemas/ids/", id)
			get(uri, uri+"/versions", uri+"/versions?deleted=true", uri+"/subjects")
		}
	}
	for _, message := range d.messages {
		decoded := harness.With{Stdin: message[0]}.MustRun(d.t, append([]string{"decode", "--hex", "--json", "--upstream", d.URL}, message[1:]...)...)
		answers["decode "+message[0]] = decoded.Stdout
	}
	return answers
}

func (d *drill) expectAnswers(before map[string]string) {
	d.t.Helper()
	after := d.answers()
	for _, question := range slices.Sorted(maps.Keys(before)) {
		if after[question] != before[question] {
			d.t.Errorf("%s\nbefore: %s\n after: %s", question, before[question], after[question])
		}
	}
	d.t.Logf("compared %d answers, of which %d are decoded messages", len(before), len(d.messages))
}

// settings are what a restore changes while it runs.
func (d *drill) settings() (all string) {
	for _, scope := range []string{"", "/:.eu:", "/money", "/gaps"} {
		all += d.Get("/mode" + scope).Body
	}
	return all + fmt.Sprint("normalize: ", gjson.Get(d.Get("/config/:.eu:money").Body, "normalize").Bool())
}

// restore runs the command. At each of its calls, signalAt may give a signal,
// which is sent before the registry gets the call, or before the answer is passed on.
func (d *drill) restore(signalAt func(*http.Request) (signal os.Signal, before bool)) (result harness.Result) {
	var process atomic.Pointer[os.Process]
	started := make(chan struct{})
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-started
		signal, before := signalAt(r)
		if signal == os.Kill && before {
			_ = process.Load().Kill()
			return
		}
		answer := httptest.NewRecorder()
		d.backend.Load().ServeHTTP(answer, r)
		if signal != nil {
			_ = process.Load().Signal(signal) // it may have ended
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	defer door.Close()
	var stdout, stderr strings.Builder
	command := exec.Command(harness.Binary(d.t), "bundle", "restore", d.mirror, "--trust", d.keys.Public, "--upstream", door.URL, "--rate", "100000")
	command.Env, command.Stdout, command.Stderr = []string{"GORACE=atexit_sleep_ms=0"}, &stdout, &stderr
	harness.Must(0, command.Start())
	process.Store(command.Process)
	close(started)
	_ = command.Wait() // the status tells
	return harness.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

// atCall gives a signal at the nth call, which may count the writes alone.
func atCall(n int, onlyWrites bool, signal os.Signal, before bool) func(*http.Request) (os.Signal, bool) {
	var calls atomic.Int64
	return func(r *http.Request) (os.Signal, bool) {
		if (!onlyWrites || r.Method != http.MethodGet) && calls.Add(1) == int64(n) {
			return signal, before
		}
		return nil, false
	}
}

// atImport gives a signal at the nth version that is written.
func atImport(n int, signal os.Signal) func(*http.Request) (os.Signal, bool) {
	count := atCall(n, true, signal, false)
	return func(r *http.Request) (os.Signal, bool) {
		if r.Method != http.MethodPost {
			return nil, false
		}
		return count(r)
	}
}

// runDrill takes two empty registries from start. With seed 0 nothing interrupts the restore.
func runDrill(t *testing.T, start func() string, seed uint64) {
	d := newDrill(t, start())
	d.fill()
	before := d.answers()
	pod := harness.Serve(t, "--bundle", d.mirror, "--trust", d.keys.Public, "--upstream", d.URL)
	register := func(subject string) harness.Response {
		return pod.Post("/subjects/"+subject+"/versions", harness.Body(harness.Record("Fresh")))
	}

	d.replaceWith(start())
	register("fresh").Refused(t, schema.CodeUnavailable, "lost data")
	harness.Expect(t, "the alarm", pod.Metric("schemacar_upstream_data_lost"), 1)
	publisher := harness.With{}.Publish(t, d.publishFlags("--every", "50ms")...) // it must not take what is still lacking for deleted
	d.must(http.MethodPut, "/config/:.eu:money", `{"compatibility":"FORWARD","normalize":true}`)
	d.must(http.MethodPut, "/mode/money", `{"mode":"READONLY"}`)
	d.must(http.MethodPut, "/mode", `{"mode":"READONLY"}`)
	settings := d.settings()

	never := atCall(0, false, nil, false)
	if random := rand.New(rand.NewPCG(seed, 0)); seed != 0 {
		d.restore(atImport(1+random.IntN(3), os.Interrupt)).Exits(t, 1, "interrupted", "Run it again")
		harness.Expect(t, "the settings after Ctrl-C", d.settings(), settings)
		awaitRounds(t, publisher)
		register("fresh").Refused(t, schema.CodeUnavailable, "lost data")
		kills := 0
		for ; ; kills++ {
			// A later run may go further, so that one gets through in the end.
			at := atCall(1+random.IntN(6+kills/2), true, os.Kill, random.IntN(2) == 0)
			if random.IntN(4) == 0 {
				at = atCall(1+random.IntN(200), false, os.Kill, random.IntN(2) == 0)
			}
			if result := d.restore(at); result.Code != -1 {
				result.Exits(t, 0, "Restored.")
				break
			}
		}
		if t.Logf("the restore was killed %d times", kills); kills == 0 {
			t.Fatal("it was never killed")
		}
	} else {
		t.Log(d.restore(never).Exits(t, 0, "Restored.").Stdout)
	}
	harness.Expect(t, "the settings", d.settings(), settings)
	d.restore(func(r *http.Request) (os.Signal, bool) {
		if r.Method != http.MethodGet {
			t.Errorf("a run with nothing to do sent %s %s", r.Method, r.URL)
		}
		return nil, false
	}).Exits(t, 0, "Restored. Wrote nothing")

	d.must(http.MethodPut, "/mode", `{"mode":"READWRITE"}`)
	d.must(http.MethodDelete, "/mode/money", "")
	d.must(http.MethodDelete, "/config/:.eu:money", "")
	d.expectAnswers(before)
	harness.Eventually(t, "the alarm ends", func() bool { return pod.Metric("schemacar_upstream_data_lost") == 0 })
	for prefix, highest := range d.highest {
		if got := register(prefix + "fresh"); got.Version().ID <= highest {
			t.Errorf("ids up to %d were given out in context %q, and a registration got %s", highest, prefix, got.Body)
		}
	}
	harness.Eventually(t, "the mirror is current again", func() bool {
		_, set := openBundle(t, d.mirror, d.keys)
		return set.Version("fresh", 1) != nil
	})
	harness.Expect(t, "drift", pod.Metric("schemacar_drift"), 0)
}

func TestRestoreDrill(t *testing.T) {
	for seed, server := range []registrytest.Make{registrytest.Confluent8, registrytest.Confluent8, registrytest.Confluent7, registrytest.AxonOps} {
		t.Run(fmt.Sprint(server, " seed ", seed), func(t *testing.T) {
			t.Parallel()
			runDrill(t, func() string { return registrytest.Start(t, registrytest.Options{Make: server}).URL }, uint64(seed))
		})
	}
}
