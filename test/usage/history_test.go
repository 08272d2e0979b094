//go:build external

package usage_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

const day = 24 * time.Hour

// pastSamples makes up three days, in the OpenMetrics format.
func pastSamples(now time.Time) string {
	pods := []struct {
		target, use  string
		began, ended time.Duration // ago
	}{
		{`namespace="a",app="checkout",pod="c-1",instance="10.0.0.1",replica="0"`, `subject="orders-value",version="3",id="3",via="register"`, 3 * day, 20 * time.Hour},
		// Two replicas of Prometheus scraped this one, which got the address of the one before.
		{`namespace="a",app="checkout",pod="c-2",instance="10.0.0.1",replica="0"`, `subject="orders-value",version="3",id="3",via="register"`, 14 * time.Hour, 0},
		{`namespace="a",app="checkout",pod="c-2",instance="10.0.0.1",replica="1"`, `subject="orders-value",version="3",id="3",via="register"`, 14 * time.Hour, 0},
		{`namespace="a",app="nightly",pod="n-1",instance="10.0.0.2"`, `subject="orders-value",version="1",id="1",via="id"`, 2*day + 10*time.Hour, 2 * day},
		{`namespace="a",app="blink",pod="b-1",instance="10.0.0.3"`, `subject="orders-value",version="2",id="2",via="id"`, 30 * time.Hour, 30 * time.Hour},
		{`namespace="whole",app="steady",pod="t-1",instance="10.0.0.8"`, `subject="orders-value",version="3",id="3",via="register"`, 3 * day, 0},
		{`namespace="blind",app="lister",pod="l-1",instance="10.0.0.9"`, `subject="orders-value",version="3",id="3",via="id"`, 2*day + time.Hour, 2 * day},
		{`namespace="overflow",app="browser",pod="o-1",instance="10.0.0.4"`, `subject="__overflow__"`, time.Hour, 0},
		{`namespace="loose",app="sink",pod="s-1",instance="10.0.0.5"`, `id="1",via="id"`, time.Hour, 0},
		{`namespace="context",app="sink",pod="s-2",instance="10.0.0.6"`, `subject=":.eu:",id="1",via="id"`, time.Hour, 0},
		{`namespace="renamed",app="web",pod="w-1",instance="10.0.0.7"`, `subject="web-value",version="12",exported_version="1",id="1",via="id"`, time.Hour, 0},
	}
	var sidecars, uses, uncounted strings.Builder
	for _, p := range pods {
		for ago := p.began; ago >= p.ended; ago -= 2 * time.Minute {
			fmt.Fprintf(&sidecars, "schemacar_drift{%s} 0 %d\n", p.target, now.Add(-ago).Unix())
			fmt.Fprintf(&uses, "schemacar_schema_last_used_timestamp_seconds{%s,%s} %d %d\n", p.target, p.use, now.Add(-p.began).Unix(), now.Add(-ago).Unix())
			if strings.Contains(p.target, "lister") {
				fmt.Fprintf(&uncounted, "schemacar_uncounted_reads{%s,reason=\"schema_list\"} 1 %d\n", p.target, now.Add(-ago).Unix())
			}
		}
	}
	return sidecars.String() + uses.String() + uncounted.String() + "# EOF\n"
}

func TestHistory(t *testing.T) {
	t.Parallel()
	now, data := time.Now().Truncate(time.Minute), t.TempDir()
	samples := pastSamples(now)
	promtool(t, "", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=162h", story.File(t, t.TempDir(), "samples", samples), data)
	plain := startPrometheus(t, data).url
	t.Run("Prometheus", func(t *testing.T) {
		checkHistory(t, now, "--prometheus", plain)
		story.Expect(t, 1, []string{"usage", "--prometheus", plain, "--label", "namespace=a", "--retire", "orders-value:1"}, "at most the last 3d1h of 7d")
		story.Expect(t, 1, []string{"usage", "--prometheus", plain, "--label", "namespace=a", "--retire", "orders-value:1", "--since", "36h"}, "no sidecar for about 5h")
	})
	t.Run("VictoriaMetrics", func(t *testing.T) {
		victoria := startVictoria(t)
		victoria.load(samples)
		checkHistory(t, now, "--prometheus", victoria.url)
	})
	t.Run("behind a query frontend", func(t *testing.T) {
		frontend := startFrontend(t, plain, "blue")
		story.Expect(t, 1, []string{"usage", "--prometheus", frontend}, "status 401", "--prometheus-header 'X-Scope-OrgID: TENANT'")
		checkHistory(t, now, "--prometheus", frontend, "--prometheus-header", "X-Scope-OrgID: blue")
	})
}

func checkHistory(t *testing.T, now time.Time, all ...string) {
	in := func(namespace string, words ...string) []string {
		return story.Args(all, append([]string{"usage", "--label", "namespace=" + namespace}, words...)...)
	}

	story.Expect(t, 1, in("a", "--retire", "orders-value:1"), "used by nightly", "at most the last 3d", "of 7d", "Prometheus scraped no sidecar for about")
	story.Expect(t, 1, in("a", "--retire", "orders-value:1", "--since", "36h"), "its use is not known: Prometheus scraped no sidecar for about")
	story.Expect(t, 0, in("a", "--label", "namespace=whole", "--retire", "orders-value:1", "--since", "36h"), "can be retired")
	story.Expect(t, 1, in("a", "--retire", "orders-value:2", "--since", "36h"), "used by blink")
	story.Expect(t, 0, in("a", "--label", "namespace=whole", "--retire", "orders-value:4", "--since", "3d"), "can be retired")
	story.Expect(t, 1, in("blind", "--label", "namespace=whole", "--retire", "orders-value:4", "--since", "3d"), "its use is not known: lister read schemas through GET /schemas")
	story.Expect(t, 0, in("blind", "--label", "namespace=whole", "--retire", "orders-value:4", "--since", "36h"), "can be retired")
	story.Expect(t, 1, in("whole", "--retire", "orders-value:4", "--since", "4d"), "its use is not known")
	story.Expect(t, 0, in("a"), "checkout writes (inferred from register) - 1 running, 1 ended now")

	var report struct {
		Subjects []struct {
			Versions []struct {
				Users []struct{ LastSeen time.Time }
			}
		}
	}
	if err := json.Unmarshal([]byte(harness.MustRun(t, in("a", "--json")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	if late := report.Subjects[0].Versions[0].Users[0].LastSeen.Sub(now.Add(-2 * day)); late < 0 || late > time.Hour {
		t.Errorf("nightly was last seen %v after its pod ended; want within an hour", late)
	}

	// These series name no subject, and must get past the choice of one.
	story.Expect(t, 1, in("overflow", "--retire", "orders-value:4"), "browser has more uses than it can list")
	story.Expect(t, 1, in("loose", "--since", "1h", "--retire", "orders-value:4"), "sink uses id 1, whose version")
	story.Expect(t, 1, in("context", "--since", "1h", "--retire", ":.eu:orders-value:4"), "known: sink uses id 1 in :.eu:, whose version")
	story.Expect(t, 0, in("a", "--label", "namespace=loose"), "nightly reads", "sink reads")
	story.Expect(t, 1, in("renamed"), `the label "version"`, "is not the sidecar's")
}
