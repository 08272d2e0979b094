//go:build external

package registry_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// TestRegistryCompat compares compat's prediction with the registry's own check. It fails
// where they differ, unless Confluent's releases disagree among themselves on that change.
func TestRegistryCompat(t *testing.T) {
	hearing := hearing{scratch: live(t), t: t, imports: map[string]string{}}
	for i, h := range histories(t) {
		hearing.run(hearing.subject(fmt.Sprint("changes-", i)), h)
	}
	t.Logf("%d verdicts: %d as predicted, %d accepted though a refusal was predicted, %d refused though acceptance was predicted.",
		hearing.agreed+hearing.laxer+hearing.stricter, hearing.agreed, hearing.laxer, hearing.stricter)
}

// A hearing puts changes to a registry, and counts how its verdicts meet the predictions.
type hearing struct {
	*scratch
	t                       *testing.T
	imports                 map[string]string // the subject of each imported text
	agreed, laxer, stricter int
}

func (r *hearing) run(subject string, h history) {
	if answer := r.register(r.t, subject, r.definition(h.older)); !succeeded(answer) {
		r.t.Errorf("%d verdicts were not compared, since the registry does not take %s: %s", len(h.changes), h.older.Text, brief(answer))
		return
	}
	for _, mode := range []compat.Mode{compat.Backward, compat.Forward} {
		r.must(r.t, http.MethodPut, configURI(subject), fmt.Sprintf(`{"compatibility":%q}`, mode))
		for _, c := range slices.DeleteFunc(slices.Clone(h.changes), func(c change) bool { return c.mode != mode }) {
			answer := r.do(r.t, http.MethodPost, "/compatibility"+subjectURI(subject)+"/versions/latest?verbose=true", harness.Body(r.definition(c.newer)))
			if answer.Status == http.StatusInternalServerError {
				r.session.pools.CloseIdle() // Karapace drops the connection after it, without saying so
			}
			r.judge(c, h.predict(r.t, c), answer)
		}
	}
}

func (r *hearing) judge(c change, predicted compat.RegistryVerdict, answer harness.Response) {
	verdict := gjson.Get(answer.Body, "is_compatible")
	// A registry also refuses by finding the schema invalid, or by an exception in its check.
	if !verdict.IsBool() && answer.Status != http.StatusUnprocessableEntity && answer.Status != http.StatusInternalServerError {
		r.t.Fatalf("%s: the registry gave no verdict: %s", c, brief(answer))
	}
	report := r.t.Errorf
	if c.varies {
		report = r.t.Logf
	}
	switch {
	case verdict.Bool() == predicted.Compatible:
		r.agreed++
	case verdict.Bool():
		r.laxer++
		report("%s: the registry accepts, and compat predicts %s", c, predicted.Findings[0].Type)
	default:
		r.stricter++
		report("%s: compat predicts acceptance, and the registry refuses: %.300s", c, brief(answer))
	}
}

// definition registers what a source imports, and returns the rest as a request.
func (r *hearing) definition(source schema.Source) schema.Definition {
	d := schema.Definition{Type: source.Type, Text: source.Text}
	for _, imported := range source.Imports {
		if r.imports[imported.Text] == "" {
			r.imports[imported.Text] = r.subject(fmt.Sprint("imported-", len(r.imports)))
			r.mustRegister(r.t, r.imports[imported.Text], schema.Definition{Type: imported.Type, Text: imported.Text})
		}
		d.References = append(d.References, schema.Reference{Name: imported.Name, Subject: r.imports[imported.Text], Version: 1})
	}
	return d
}
