package compat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

// A Gate says which verdicts can fail a change.
type Gate string

// The gates.
const (
	GateAll      Gate = "all"
	GateRegistry Gate = "registry"
)

// A Report is the judgement of a change.
type Report struct {
	Passed    bool     `json:"passed"`
	Gate      Gate     `json:"gate"`
	Candidate string   `json:"candidate"`
	Compared  []string `json:"compared"`
	LeftOut   []string `json:"leftOut"` // the older versions that the mode does not compare
	compat.Result
	InUse *usage.Impact `json:"inUse,omitempty"`
	Notes []string      `json:"notes,omitempty"`
}

// Judge checks the change. An error means a wrong option or a schema that cannot be parsed.
func (c *Change) Judge(gate Gate) (Report, error) {
	options := c.Options
	options.OtherDirection = true
	result, err := compat.Check(c.Candidate, c.Older, options)
	if err != nil {
		return Report{}, err
	}
	if err := c.buildable(); err != nil {
		return Report{}, err
	}
	r := Report{Gate: gate, Candidate: c.Candidate.File, Result: result, Notes: c.Notes}
	names := make([]string, len(c.Older))
	for i, old := range c.Older {
		names[i] = cmp.Or(old.File, fmt.Sprintf("%s version %d", old.Subject, old.Version))
	}
	leftOut := max(0, len(names)-1)
	if result.Mode == compat.None {
		leftOut = len(names)
	} else if result.Mode.Transitive() {
		leftOut = 0
	}
	r.LeftOut, r.Compared = names[:leftOut], names[leftOut:]

	if r.Registry.Fails() {
		if i := slices.IndexFunc(c.Older, c.repeats); i >= 0 {
			r.Registry = compat.RegistryVerdict{Compatible: true, Findings: []compat.Finding{}}
			r.Notes = append(r.Notes, fmt.Sprintf("this is the schema of %s, so the registry would return that version unchecked", names[i]))
		}
	}
	r.Passed = !r.Registry.Fails() && (gate == GateRegistry || !r.Failed())
	return r, nil
}

// buildable holds a file of a manifest to a build's reading, which is stricter than the
// registry's. Any other may have no key twice, since libraries differ on which one counts.
func (c *Change) buildable() error {
	if c.listed {
		_, err := c.Candidate.Digest()
		return err
	}
	for file, text := range c.Candidate.Texts() {
		if root, err := jsontree.Read(jsontree.WithoutComments(text)); err == nil {
			if _, repeat := root.Sort(); repeat != nil {
				return fmt.Errorf("%s:%d: key %.80q is given twice; remove one", file, repeat.Line, repeat.Key)
			}
		}
	}
	return nil
}

// repeats reports whether the candidate is an older schema again, references and all.
func (c *Change) repeats(old schema.Source) bool {
	same := func(a, b schema.Source) bool {
		return schema.Same(schema.Definition{Type: a.Type, Text: a.Text}, schema.Definition{Type: b.Type, Text: b.Text})
	}
	lacks := func(a schema.Source) bool {
		return !slices.ContainsFunc(old.Imports, func(b schema.Source) bool { return a.Name == b.Name && same(a, b) })
	}
	return len(c.Candidate.Imports) == len(old.Imports) && same(c.Candidate, old) && !slices.ContainsFunc(c.Candidate.Imports, lacks)
}
