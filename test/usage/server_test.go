//go:build external

// Package usage_test drives usage, report and deploy/ with a real Prometheus, VictoriaMetrics and browser.
// It is a module of its own, so that the product does not depend on the browser's driver.
package usage_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A target is an entry of static_configs.
type target struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

func pod(sidecar *harness.Sidecar, namespace, workload string) target {
	return target{
		[]string{strings.TrimPrefix(sidecar.Admin, "http://")},
		map[string]string{"namespace": namespace, "workload": workload, "pod": workload + "-0", "team": "team-" + workload},
	}
}

type prometheus struct {
	t   *testing.T
	url string
}

func deployed(name string) string { return filepath.Join(harness.Root(), "deploy", name) }

func scrapeConfig(targets []target) string {
	return fmt.Sprintf("scrape_configs: [{job_name: sidecars, scrape_interval: 1s, static_configs: %s}]\n", harness.Must(json.Marshal(append([]target{}, targets...))))
}

// start runs a server until the test ends. logged returns its log so far.
func start(t *testing.T, program string, args ...string) (logged func() string) {
	t.Helper()
	log := harness.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	command := exec.Command(program, args...)
	command.Stderr = log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	logged = func() string {
		text, _ := os.ReadFile(log.Name()) // no log is an empty one
		return string(text)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if t.Failed() {
			t.Log(logged())
		}
	})
	return logged
}

// startPrometheus serves the data in a folder, and scrapes the targets with our rules loaded.
func startPrometheus(t *testing.T, data string, targets ...target) prometheus {
	t.Helper()
	config := story.File(t, t.TempDir(), "prometheus.yaml", fmt.Sprintf("global: {evaluation_interval: 1s}\nrule_files: [%q, %q]\n%s",
		deployed("prometheus/alerts.yaml"), deployed("prometheus/recording.yaml"), scrapeConfig(targets)))
	logged := start(t, "prometheus", "--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", "127.0.0.1:0")
	p, listening := prometheus{t: t}, regexp.MustCompile(`"Listening on".* address=(\S+)`)
	harness.Eventually(t, "Prometheus is ready", func() bool {
		found := listening.FindStringSubmatch(logged())
		if found != nil {
			p.url = "http://" + found[1]
		}
		return found != nil && strings.Contains(logged(), "Server is ready")
	})
	return p
}

// startVictoria starts an empty VictoriaMetrics that scrapes the targets.
func startVictoria(t *testing.T, targets ...target) prometheus {
	t.Helper()
	address := "127.0.0.1:" + harness.FreePorts(t, 1)[0]
	start(t, "victoria-metrics", "-httpListenAddr", address, "-storageDataPath", t.TempDir(),
		"-promscrape.config", story.File(t, t.TempDir(), "scrape.yaml", scrapeConfig(targets)))
	harness.Eventually(t, "VictoriaMetrics is ready", func() bool {
		health, err := harness.NewClient(t, "http://"+address).Try(http.MethodGet, "/health", "")
		return err == nil && health.Status == http.StatusOK
	})
	return prometheus{t, "http://" + address}
}

// load imports OpenMetrics into VictoriaMetrics, and waits until every sample can be read.
func (p prometheus) load(samples string) {
	p.t.Helper()
	if got := harness.NewClient(p.t, p.url).Post("/api/v1/import/prometheus", samples); got.Status != http.StatusNoContent {
		p.t.Fatalf("the import got %+v", got)
	}
	p.await(fmt.Sprintf(`sum(count_over_time({__name__=~"schemacar_.*"}[7d]) keep_metric_names) == %d`, strings.Count(samples, "\n")-1))
}

// startFrontend models what Thanos and Mimir put before a querier: it wants
// a tenant, and moves a range back to whole multiples of its step.
func startFrontend(t *testing.T, querier, tenant string) string {
	forward := httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(querier)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Scope-OrgID") != tenant {
			http.Error(w, "no org id", http.StatusUnauthorized)
			return
		}
		if step, err := model.ParseDuration(r.FormValue("step")); err == nil {
			for _, edge := range []string{"start", "end"} {
				at := int64(harness.Must(strconv.ParseFloat(r.FormValue(edge), 64)))
				r.Form.Set(edge, fmt.Sprint(at-at%int64(time.Duration(step).Seconds())))
			}
		}
		r.Method, r.URL.RawQuery, r.Body, r.ContentLength = http.MethodGet, r.Form.Encode(), http.NoBody, 0
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// values returns the value of each series that a query gives.
func (p prometheus) values(query string) (values []string) {
	p.t.Helper()
	response, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {query}, "nocache": {"1"}})
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a cut body is no JSON
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil || response.StatusCode != http.StatusOK {
		p.t.Fatalf("%s: %s", query, body)
	}
	for _, series := range answer.Data.Result {
		values = append(values, strings.Trim(string(series.Value[1]), `"`))
	}
	return values
}

// await waits until a query gives a number.
func (p prometheus) await(query string) {
	p.t.Helper()
	harness.Eventually(p.t, "there is data for "+query, func() bool {
		return slices.ContainsFunc(p.values(query), func(value string) bool { return value != "NaN" })
	})
}

func promtool(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
