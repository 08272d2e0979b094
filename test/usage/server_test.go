//go:build external

// Package usage_test drives usage, report and deploy/ with a real Prometheus and a real browser.
// It is a module of its own, so that the product does not depend on the browser's driver.
package usage_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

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

// startPrometheus serves the data in a folder, and scrapes the targets with our rules loaded.
func startPrometheus(t *testing.T, data string, targets ...target) prometheus {
	t.Helper()
	static, err := json.Marshal(append([]target{}, targets...))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	config := story.File(t, folder, "prometheus.yaml", fmt.Sprintf(
		"global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q, %q]\nscrape_configs: [{job_name: sidecars, static_configs: %s}]\n",
		deployed("prometheus/alerts.yaml"), deployed("prometheus/recording.yaml"), static))
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command := exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", "127.0.0.1:0")
	command.Stderr = log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	logged := func() string {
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

// values returns the value of each series that a query gives.
func (p prometheus) values(query string) (values []string) {
	p.t.Helper()
	response, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {query}})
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
