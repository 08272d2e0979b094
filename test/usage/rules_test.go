//go:build external

package usage_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

func TestRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "--lint=all", "--lint-fatal", deployed("prometheus/alerts.yaml"), deployed("prometheus/recording.yaml"))
	promtool(t, "", "test", "rules", deployed("prometheus/rules_test.yaml"))

	tests, page := harness.ReadFile(t, deployed("prometheus/rules_test.yaml")), harness.ReadFile(t, filepath.Join(harness.Root(), "docs", "monitoring.md"))
	rules := harness.ReadFile(t, deployed("prometheus/alerts.yaml")) + harness.ReadFile(t, deployed("prometheus/recording.yaml"))
	for _, found := range regexp.MustCompile(`- (?:alert|record): (\S+)`).FindAllStringSubmatch(rules, -1) {
		if !strings.Contains(tests, found[1]) {
			t.Errorf("no test expects %s", found[1])
		}
		if !strings.Contains(page, "`"+found[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", found[1])
		}
	}
}
