package avro

import (
	"fmt"
	"strconv"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const maxValidationSteps = 4 << 20

// Validate checks one document in Avro's JSON encoding. A union's value may be
// bare or wrapped, and that of a logical type stored or readable. No default is
// applied, so every field must be there. A finding's Path is a JSON pointer into
// the document, and Reader the place in the schema.
func (s *Schema) Validate(document []byte) []verdict.Finding {
	whole := func(kind, message string) []verdict.Finding {
		return []verdict.Finding{{Type: kind, Path: "#", Message: message, Reader: verdict.Place(s.root.Place)}}
	}
	value, err := jsontree.Read(string(document))
	if err != nil {
		return whole("INVALID_DOCUMENT", err.Error())
	}
	v := validation{budget: maxValidationSteps, report: true, tried: map[attempt]int{}}
	v.check(&spot{value: value, place: s.root.Place}, s.root)
	if v.budget < 0 {
		return whole(verdict.TooComplex, fmt.Sprintf("the check stopped at the limit of %d steps; wrap the values of unions to name their branch", maxValidationSteps))
	}
	return v.findings
}

// A spot is a value in the document.
type spot struct {
	parent *spot
	name   string
	value  *jsontree.Value
	place  avrofile.Place // of the field that it stands for
}

func (s *spot) child(name string, value *jsontree.Value) *spot {
	return &spot{s, name, value, s.place}
}

func (s *spot) path() string {
	if s.parent == nil {
		return "#"
	}
	return s.parent.path() + "/" + jsontree.EscapeToken(s.name)
}

type attempt struct {
	value *jsontree.Value
	as    *node
}

type validation struct {
	budget   work.Budget
	report   bool // false while a branch is being tried
	findings []verdict.Finding
	tried    map[attempt]int // the failures of objects and arrays as branches
}

// fail returns 1, for the count of failures.
func (v *validation) fail(kind string, at *spot, format string, args ...any) int {
	if v.report && len(v.findings) < verdict.MaxFindings {
		v.findings = append(v.findings, verdict.Finding{
			Type: kind, Path: at.path(), Message: fmt.Sprintf(format, args...), Reader: verdict.Place(at.place),
		})
	}
	return 1
}

// check returns the number of failures.
func (v *validation) check(at *spot, t *node) (failures int) {
	if !v.budget.Spend(1 + len(at.value.Items) + len(at.value.Text)/16 + len(t.Fields)) {
		return 1
	}
	if t.Kind == avrofile.Union {
		return v.union(at, t)
	}
	if why := misfit(t, at.value); why != "" {
		v.budget.Spend(8)
		return v.fail("INVALID_VALUE", at, "%s", why)
	}
	switch t.Kind {
	case avrofile.Array:
		for i, item := range at.value.Items {
			failures += v.check(at.child(strconv.Itoa(i), item), t.Items)
		}
	case avrofile.Record, avrofile.Map:
		return v.members(at, t)
	}
	return failures
}

func (v *validation) members(at *spot, t *node) (failures int) {
	given := map[string]bool{}
	for _, member := range at.value.Items {
		child := at.child(member.Key, member)
		switch f := t.Field(member.Key); {
		case given[member.Key]:
			failures += v.fail("DUPLICATE_KEY", child, "%.80q is given twice", member.Key)
		case t.Kind == avrofile.Map:
			failures += v.check(child, t.Items)
		case f == nil:
			failures += v.fail("UNKNOWN_FIELD", child, "%s has no field %.80q", t, member.Key)
		default:
			child.place = f.Place
			failures += v.check(child, f.Type)
		}
		given[member.Key] = true
	}
	for _, f := range t.Fields {
		if !given[f.Name] {
			note := ""
			if f.Default != nil {
				note = "; a default serves readers of other versions, and does not make a field optional"
			}
			failures += v.fail("MISSING_FIELD", &spot{parent: at, name: f.Name, place: f.Place}, "%s is missing%s", f, note)
		}
	}
	return failures
}

// union accepts any reading of the value. Failing that, it reports the failures of the nearest.
func (v *validation) union(at *spot, t *node) int {
	var nearestAt *spot
	var nearest *node
	fewest := 0
	fits := func(at *spot, branch *node, plausible bool) bool {
		failures := v.try(at, branch)
		if plausible && (nearest == nil || failures < fewest) {
			nearestAt, nearest, fewest = at, branch, failures
		}
		return failures == 0
	}
	if members := at.value.Items; at.value.Shape == jsontree.Object && len(members) == 1 {
		if branch := t.Branch(members[0].Key); branch != nil && fits(at.child(members[0].Key, members[0]), branch, true) {
			return 0
		}
	}
	wrapped := nearest != nil
	for i := 0; i < len(t.Branches) && v.budget.Spend(1); i++ {
		branch := t.Branches[i]
		sameShape := hasShape(branch, at.value.Shape)
		if (sameShape || at.value.Shape == jsontree.String) && fits(at, branch, sameShape && !wrapped) {
			return 0
		}
	}
	switch {
	case nearest == nil:
		return v.fail("INVALID_VALUE", at, "%s has no branch for %s", t, at.value.Shape)
	case v.report:
		return v.check(nearestAt, nearest)
	}
	return fewest
}

// try is check without findings. It remembers, since nested unions would try a value again and again.
func (v *validation) try(at *spot, t *node) int {
	failures, ok := v.tried[attempt{at.value, t}]
	if !ok {
		report := v.report
		v.report = false
		failures = min(v.check(at, t), maxValidationSteps)
		v.report = report
		if len(at.value.Items) > 0 && v.budget.Spend(4) {
			v.tried[attempt{at.value, t}] = failures
		}
	}
	return failures
}
