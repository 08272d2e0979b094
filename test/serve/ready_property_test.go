package serve_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/partial"
	"github.com/schemacar/schemacar/test/internal/recorded"
)

var readySeeds = flag.Uint64("ready-seeds", 9, "how many applications the test of readiness tries")

// respelled is the schema of lookupOf("A") with a doc, which the sidecar takes for another schema.
const respelled = `{"schema":"{\"type\":\"enum\",\"name\":\"E\",\"doc\":\"private words\",\"symbols\":[\"A\"]}"}`

// ignoreDocs makes the registry take respelled for that schema.
func ignoreDocs(w http.ResponseWriter, req *http.Request, next http.Handler) {
	body, _ := io.ReadAll(req.Body) // a caller that has gone needs no answer
	req.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), respelled, lookupOf("A"), 1)))
	next.ServeHTTP(w, req)
}

// coldStarts fills the registry, and returns the requests of each start: those of real clients, and others for what they leave out.
func coldStarts(s *incident) (clients, others [][]recorded.Request) {
	starts := map[string][]recorded.Request{}
	for _, r := range recorded.Restore(s.t, s.Server) {
		if name := r.Client + " " + r.Format + " " + r.Mode; r.Method != http.MethodPut {
			starts[name] = append(starts[name], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(starts)) {
		clients = append(clients, starts[name])
	}
	s.encrypt()
	s.makeKeys(harness.NewClient(s.t, s.URL), `"shared":false`, wrapped)
	s.add("grown", "A")
	grown := s.Register("grown", schema.Definition{Text: enumOf("B")})
	s.add(":.eu:local", "C")
	s.SetConfig("shortcut", `{"alias":"grown"}`)
	s.Associate("bound", "value", "grown")
	s.Register("major", schema.Definition{Text: enumOf("M"), Metadata: []byte(`{"properties":{"major":"1"}}`)})
	s.Intercept(ignoreDocs)
	start := func(mode, body string, paths ...string) {
		var requests []recorded.Request
		method := http.MethodPost
		if body == "" {
			method = http.MethodGet
		}
		for _, path := range paths {
			requests = append(requests, recorded.Request{Mode: mode, Method: method, Path: path, Body: body})
		}
		others = append(others, requests)
	}
	start("", respelled, "/subjects/grown", "/subjects/grown/versions")
	start("", "", keyReads...)
	start("", "", "/subjects/grown/versions/latest")
	start("", "", "/subjects/shortcut/versions/1", "/subjects/grown/versions")
	start("", "", "/contexts/.eu/schemas/ids/1", "/contexts/.eu/subjects/local/versions/latest")
	start("", "", "/subjects/major/metadata?key=major&value=1")
	start("", "", strings.Replace(association, "orders", "bound", 1), "/config/grown?defaultToGlobal=true")
	start("", lookupOf("B"), "/compatibility/subjects/grown/versions/latest")
	start("", "", fmt.Sprint("/schemas/ids/", grown.ID, "?subject=shortcut"), fmt.Sprint("/schemas/ids/", grown.ID, "?subject=grown-dlq"))
	start("", "", "/schemas/ids/1?subject=local", "/subjects/local/versions/1?deleted=true")
	start("", lookupOf("A"), "/subjects/shortcut", "/subjects/shortcut/versions")
	start("", "", "/config", "/mode", "/schemas/types", "/contexts", "/", "/mode/grown?defaultToGlobal=true")
	start(beyondPull, "", "/subjects", "/schemas?subjectPrefix=gr", "/subjects/money-avro/versions/1/referencedby")
	start(beyondPull, "", "/config?other=1")
	start(beyondPull, "", "/subjects/grown/versions/1?findTags=PII")
	return clients, others
}

// beyondPull is the mode of a request that `pull --used-by` cannot be sure to close.
const beyondPull = "beyond pull"

// gist is what an application makes of an answer, or empty if the registry has no such thing, which no start depends on.
func gist(r recorded.Request, response harness.Response) string {
	if response.Status == http.StatusOK {
		if strings.Contains(r.Path, "/schemas/") { // it names its schema, and the answer need not
			return "200"
		}
		return "200 with id " + gjson.Get(response.Body, "id").Raw
	}
	if response.Status == http.StatusServiceUnavailable || strings.HasPrefix(r.Path, "/config/") {
		return fmt.Sprint(response.Status)
	}
	return ""
}

func TestCheckPassesExactlyWhenANewPodStarts(t *testing.T) {
	s := newIncident(t)
	clients, others := coldStarts(s)
	s.release(nil, "--registry", "r")
	whole := partial.Open(t, s.bundle, s.keys)
	gone := registrytest.Start(t, registrytest.Options{})
	gone.Stop()

	started := 0
	for seed := range *readySeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, path := rand.New(rand.NewPCG(seed, 17)), filepath.Join(t.TempDir(), "bundle.tar.gz")
			requests := slices.Concat(clients[random.IntN(len(clients))], clients[random.IntN(len(clients))], others[seed%uint64(len(others))])
			flags := with("--registry", "r", "--bundle", path, "--trust", s.keys.Public, "--timeout", "1m", "--confirm-wait", "1m")
			podFlags := slices.Concat(flags, with("--upstream", s.URL, "--cache-dir", t.TempDir()))
			whole.Write(t, path, 1, random)
			pod := harness.Serve(t, podFlags...)
			var want []string
			for _, r := range requests {
				want = append(want, gist(r, r.Send(pod.Client)))
			}
			compare := func(sequence int64) (starts bool) {
				harness.Eventually(t, "the release is served", func() bool { return pod.Status().Bundles[0].Sequence == sequence })
				check := harness.Run(t, "status", pod.Admin, "--check")
				fresh := harness.Serve(t, append(flags, "--upstream", gone.URL)...)
				defer fresh.Kill()
				failure := ""
				for i, r := range requests {
					if got := gist(r, r.Send(fresh.Client)); want[i] != "" && got != want[i] {
						failure = fmt.Sprintf("%s %s gets %s, not %s", r.Method, r.Path, got, want[i])
						break
					}
				}
				if starts = failure == ""; starts != (check.Code == 0) || starts != (pod.Metric("schemacar_unbundled_in_use") == 0) {
					t.Errorf("release %d: a new pod starts: %t. %s\nBut the check, or the metric, disagrees:\n%s", sequence, starts, failure, check.Stdout)
				}
				return starts
			}

			sequence := int64(1)
			switch random.IntN(3) {
			case 0:
				pod.Status() // what it has found must not outlast the release
				sequence++
				whole.Write(t, path, sequence, random)
			case 1:
				pod.Stop()
				pod = harness.Serve(t, podFlags...)
			}
			if compare(sequence) {
				started++
				return
			}
			pulled := harness.Pull(t, s.URL, s.keys, "--registry", "r", "--used-by", pod.Admin, "--sequence", "3", "--rate", "10000")
			harness.Expect(t, "renaming", os.Rename(pulled, path), nil)
			if !compare(3) && requests[len(requests)-1].Mode != beyondPull {
				t.Errorf("the pull has left a gap:\n%s", harness.Run(t, "status", pod.Admin).Stdout)
			}
		})
	}
	t.Logf("before the pull, %d of %d new pods started", started, *readySeeds)
}
