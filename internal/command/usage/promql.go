package usage

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// quote makes a PromQL string of any text. PromQL's escapes are Go's, but it
// refuses some characters, such as U+FFFD, unless they are escaped.
func quote(text string) string { return strconv.QuoteToASCII(text) }

// labelName spells a label for PromQL. Only Prometheus 3 has names that need quotes.
func labelName(name string) string {
	if regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`).MatchString(name) {
		return name
	}
	return quote(name)
}

func selector(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(matchers, ",") + "}"
}

// withSubjects adds a matcher for the subjects that match a glob, and for the
// series that could stand for any subject: overflow, and unattributed IDs.
func withSubjects(matchers, globs []string) []string {
	if len(globs) == 0 {
		return matchers
	}
	choices := []string{"", `:\.[^:]*:?`, overflowSubject}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for _, glob := range globs {
		var pattern strings.Builder
		for _, r := range glob { // a bad byte becomes U+FFFD, as it does in a label
			pattern.WriteString(wildcards.Replace(regexp.QuoteMeta(string(r))))
		}
		choices = append(choices, pattern.String())
	}
	return append(slices.Clip(matchers), "subject=~"+quote("(?s:"+strings.Join(choices, "|")+")"))
}
