package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

func TestReportLeadsWithWhatIsBrokenNow(t *testing.T) {
	t.Parallel()
	on := func(workload string, version int) map[string]int { return map[string]int{workload: version} }
	retired := story.Widened()
	retired[0].State = "retired"
	bundle := story.Build(t, map[string]story.Subject{
		"declared":   {Versions: story.Widened(), Producers: on("gateway", 2), Consumers: map[string]int{"ledger": 1, "audit": 1, "fraud": 2}},
		"seen":       {Versions: story.Widened(), Consumers: on("ledger", 1)},
		"received":   {Versions: story.Widened(), Consumers: on("pod", 1)},
		"active":     {Versions: story.Widened(), Consumers: on("ledger", 1), Active: 2},
		"retired":    {Versions: retired, Producers: on("gateway", 1), Consumers: on("ledger", 2)},
		"only-later": {Versions: story.Widened(), Producers: on("gateway", 1), Consumers: on("ledger", 1), Active: 2},
		"undeclared": {Versions: story.Widened(), Producers: on("gateway", 2), Consumers: on("ledger", 2)},
	})
	flags := story.Args(bundle, "report", "--sidecar", "pod="+adminWith(t,
		metrics.Use{Subject: "seen", Version: 3, Via: "lookup"}, metrics.Use{Subject: "received", Version: 2, Via: "id"}, metrics.Use{Subject: "undeclared", Version: 2, Via: "id"}))

	var report struct {
		Breaks   []struct{ Subject, Now, Message, Advice string }
		Subjects []struct{ Subject, Now string }
	}
	if err := json.Unmarshal([]byte(harness.MustRun(t, append(flags, "--json")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	harness.Expect(t, "the subjects", fmt.Sprint(report.Subjects),
		"[{active at risk} {declared broken} {only-later sound} {received broken} {retired at risk} {seen broken} {undeclared not known}]")
	harness.Expect(t, "the breaks", strings.ReplaceAll(fmt.Sprint(report.Breaks), "} ", "}\n"),
		`[{declared broken audit and ledger, on v1, cannot read all data of v2, written by gateway. Move audit and ledger to v2, or move gateway to v1.}
{received broken pod, on v1, cannot read all data of v2, which has reached a running pod. Move pod to v2.}
{seen broken ledger, on v1, cannot read all data of v3, written by pod. Move ledger to v3, or move pod to v1.}
{active at risk ledger, on v1, cannot read all data of v2, which is active, though no writer is known. Move ledger to v2.}
{retired at risk v1, which is marked retired, is written by gateway. A new pod that looks it up is refused. Move gateway to another version, or make v1 writable with bundle reissue.}]`)

	const headline, first = "Broken now: 3 subjects, and 2 more at risk", "audit and ledger, on v1, cannot read all data of v2"
	for name, args := range map[string][]string{"the page": flags, "the Markdown": append(flags, "--markdown")} {
		lead, _, _ := strings.Cut(harness.MustRun(t, args...).Stdout, "onsumers first")
		if !strings.Contains(lead, headline) || !strings.Contains(lead, first) {
			t.Errorf("%s speaks of a rollout before what is broken:\n%s", name, lead)
		}
	}
	story.Expect(t, 0, append(flags, "--markdown", "--subject", "only-later"), "Nothing is broken now")
	story.Expect(t, 0, append(flags, "--markdown", "--subject", "undeclared"), "Nothing is known to be broken now", "1 of 1 subject cannot be judged")
}
