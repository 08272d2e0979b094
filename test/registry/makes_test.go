//go:build external

package registry_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestModelAnswers(t *testing.T) {
	for _, brand := range registrytest.Makes() {
		t.Run(brand.String(), func(t *testing.T) {
			t.Parallel()
			compareAnswers(t, open(t, model(t, registrytest.Options{Make: brand})), gaps[brand]...)
		})
	}
}

var like = flag.String("like", "", "the make of the model that TestLikeness compares with the registry at -url")

// TestLikeness judges the model, on the questions whose answers a sidecar keeps.
// The registry must be empty, so that both give the same IDs.
func TestLikeness(t *testing.T) {
	brand := slices.IndexFunc(registrytest.Makes(), func(m registrytest.Make) bool { return strings.EqualFold(m.String(), *like) })
	if brand < 0 {
		t.Fatalf("LIKE must be one of %v", registrytest.Makes())
	}
	original := sow(t, live(t))
	hasRules := slices.ContainsFunc(original.versions, func(v seed) bool { return v.RuleSet != nil })
	copied := open(t, model(t, registrytest.Options{Make: registrytest.Makes()[brand], NoRules: !hasRules}))
	copied.prefix = original.prefix
	name := func(e exchange) string { return fmt.Sprint(e.about, "\n", e.route, e.current) }
	modelled := map[string][]harness.Response{}
	for _, e := range sow(t, copied).interview(t) {
		modelled[name(e)] = append(modelled[name(e)], e.theirs)
	}
	found := newFindings(t, "model", nil)
	for _, e := range where(original.interview(t), func(e exchange) bool { return e.held != nowhere }) {
		answers := modelled[name(e)]
		if len(answers) == 0 {
			found.note("only the registry took a seed", e.about, "")
			continue
		}
		if differs := difference(outline(e.theirs), outline(answers[0])); differs != "" {
			found.add(differs, "up", e, answers[0])
		}
		modelled[name(e)] = answers[1:]
	}
}

// outline is what the model must get right, as a JSON object: a refusal's status, a list's length, or the names of the members.
func outline(answer harness.Response) string {
	var members map[string]json.RawMessage
	var list []json.RawMessage
	switch body := []byte(answer.Body); {
	case !succeeded(answer):
		return fmt.Sprintf(`{"refusal":%d}`, answer.Status)
	case json.Unmarshal(body, &list) == nil:
		return fmt.Sprintf(`{"length":%d}`, len(list))
	case json.Unmarshal(body, &members) != nil:
		return fmt.Sprintf(`{"status":%d}`, answer.Status)
	}
	delete(members, registrytest.UnknownField)
	for name := range members {
		members[name] = json.RawMessage("0")
	}
	encoded, _ := json.Marshal(members) // each is a number
	return string(encoded)
}
