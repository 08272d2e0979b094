package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

// rollouts returns, for each subject, the versions compared and the rollout of the newest.
func rollouts(t *testing.T, flags ...string) map[string]string {
	t.Helper()
	var report struct {
		Subjects []struct {
			Subject  string
			Compared []int
			Matrix   [][]struct {
				Verdict  string
				Findings []struct{ Witness json.RawMessage }
			}
			Rollouts []struct {
				To              int
				From            []int
				Order, Rollback string
			}
		}
	}
	if err := json.Unmarshal([]byte(harness.With{Concurrent: true}.MustRun(t, story.Args(flags, "report", "--json")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	newest := map[string]string{}
	for _, s := range report.Subjects {
		newest[s.Subject] = fmt.Sprint(s.Compared, s.Rollouts[:min(1, len(s.Rollouts))])
		for _, row := range s.Matrix {
			for _, cell := range row {
				if cell.Verdict == "breaks" && cell.Findings[0].Witness == nil {
					t.Errorf("%s has a red cell with no witness", s.Subject)
				}
			}
		}
	}
	return newest
}

func TestReportOrdersRollouts(t *testing.T) {
	t.Parallel()
	subjects := story.Many(4)
	stricter := func() []story.Version {
		return append(story.Orders(), story.Version{Text: story.Record(story.ID, story.RequiredCurrency)})
	}
	subjects["v1-idle"] = story.Subject{Versions: stricter()}
	subjects["v1-written"] = story.Subject{Versions: stricter(), Producers: map[string]int{"batch": 1}}
	subjects["single"] = story.Subject{Versions: story.Orders()[:1]}
	bundle := story.Build(t, subjects)

	got := rollouts(t, bundle...)
	for subject, want := range map[string]string{
		"topic-000-value": "[1 2 3 4] [{4 [2 3] either order safe}]",
		"topic-001-value": "[1 2 3 4] [{4 [2 3] consumers first breaks}]",
		"topic-002-value": "[1 2 3 4] [{4 [2 3] producers first safe}]",
		"topic-003-value": "[1 2 3 4] [{4 [2 3] new subject breaks}]",
		"v1-idle":         "[1 2 3 4] [{4 [3] either order safe}]",
		"v1-written":      "[1 2 3 4] [{4 [1 3] producers first safe}]",
		"single":          "[1] []",
	} {
		if got[subject] != want {
			t.Errorf("%s: %s, want %s", subject, got[subject], want)
		}
	}
	if got, want := fmt.Sprint(rollouts(t, story.Args(bundle, "--subject", "v1-*", "--versions", "2")...)),
		"map[v1-idle:[3 4] [{4 [3] either order safe}] v1-written:[1 3 4] [{4 [1 3] producers first safe}]]"; got != want {
		t.Errorf("with --versions 2: %s, want %s", got, want)
	}

	story.Expect(t, 0, story.Args(bundle, "report", "--markdown"),
		"7 subjects from bundle story", "The order of rollout matters for 4.", "No metrics were read", "still stored in topics",
		"| --- | | `topic-003-value` | team-03 | 2 of 4 needed | ✓ sound | ✗ new subject | ✗ unsafe |",
		"Move every consumer of v2 and v3 to v4 before any producer writes it. Still built against an old version: consumer-01.",
		"Producers can go back; consumers must stay on v4", "Still writing the old data: batch.", "Roll consumers back before producers.",
		"may move in any order. This leaves out v1, whose use is not known.",
		"| **v4** | ✓ safe | ✓ safe | ✓ safe | same |", "```json")

	folder := t.TempDir()
	for name, start := range map[string]string{"a.html": "<!doctype html>", "a.MD": "## Schema contracts", "a.json": "{"} {
		harness.MustRun(t, story.Args(bundle, "report", "--out", filepath.Join(folder, name))...)
		if text, err := os.ReadFile(filepath.Join(folder, name)); !strings.HasPrefix(string(text), start) {
			t.Errorf("%s does not begin with %s: %.40q, %v", name, start, text, err)
		}
	}
	story.Expect(t, 2, story.Args(bundle, "report", "--subject", "typo"), "no subject matches")
	story.Expect(t, 2, story.Args(bundle, "report", "--versions", "1000"), "from 2 to 32")
}

func TestReportProvesNothingOfWhatItCannotRead(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	for i, v := range story.Orders() {
		registry.Import(schema.Version{Subject: "gap", Version: i + 2, Definition: schema.Definition{Text: v.Text}})
	}
	registry.Import(schema.Version{Subject: "broken", Definition: schema.Definition{Text: `{"type":"nonsense"}`}})
	registry.Import(schema.Version{Subject: "broken", Definition: schema.Definition{Text: `"string"`}})
	got := rollouts(t, "--upstream", registry.URL, "--sidecar", adminWith(t, metrics.Use{Subject: "gap", Version: 1, Via: "id"}))
	if want := "map[broken:[1 2] [{2 [1] not proved unknown}] gap:[2 3 4] [{4 [1 3] not proved unknown}]]"; fmt.Sprint(got) != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestLenientReportExcusesOnlyWhatWasAdded(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.SetConfig("", `{"compatibilityPolicy":"LENIENT"}`)
	const without, with = `{"type":"object"}`, `{"type":"object","properties":{"a":{"type":"string"}}}`
	for subject, texts := range map[string][]string{"added": {without, with}, "removed": {with, without}} {
		for _, text := range texts {
			registry.Import(schema.Version{Subject: subject, Definition: schema.Definition{Type: schema.JSON, Text: text}})
		}
	}
	harness.Expect(t, "the rollouts", fmt.Sprint(rollouts(t, "--upstream", registry.URL)),
		"map[added:[1 2] [{2 [1] producers first safe}] removed:[1 2] [{2 [1] consumers first breaks}]]")
}

func TestReportKeepsNamesAsText(t *testing.T) {
	t.Parallel()
	bundle := story.Build(t, map[string]story.Subject{story.Hostile: {
		Owner: story.Hostile, Compatibility: "NONE", Consumers: map[string]int{story.Hostile: 1},
		Versions: []story.Version{{Text: `"string"`, Note: story.Hostile}, {Text: `"long"`}},
	}})
	for _, args := range [][]string{{"report"}, {"report", "--markdown"}} {
		output := story.Expect(t, 0, story.Args(bundle, args...), "alert")
		if strings.Contains(output, "<script>alert") || strings.Contains(output, "\x1b") {
			t.Errorf("%q leaves a name as markup:\n%s", args, output)
		}
	}
}

func TestSchemaCannotCloseItsBlockInMarkdown(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Import(schema.Version{Subject: "a", Definition: schema.Definition{Type: schema.Protobuf, Text: "/*\r\n````\r\n\x1b*/"}})
	harness.Contains(t, harness.MustRun(t, "report", "--upstream", registry.URL, "--markdown").Stdout, "\n`````\n/*\n````\n\\x1b*/\n`````\n")
}

func TestMarkdownReportFitsInAComment(t *testing.T) {
	t.Parallel()
	output := story.Expect(t, 0, story.Args(story.Build(t, story.Many(60)), "report", "--markdown"), "lists 60 of 60 subjects", "### `topic-059-value`")
	if len(output) > 65_536 {
		t.Errorf("it has %d bytes", len(output))
	}
}
