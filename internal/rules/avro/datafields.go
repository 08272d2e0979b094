package avro

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

const maxDefaults = 4 << 20 // the budget for all the defaults that one check expands

func (c *dataCheck) record(at *site) {
	if !c.budget.Spend(len(at.w.Fields)) {
		return
	}
	readBy := map[*field]*field{} // for fields of the writer
	var defaulted []*field
	for i := 0; i < len(at.r.Fields) && c.budget.Spend(1+len(at.r.Fields[i].Aliases)); i++ {
		rf := at.r.Fields[i]
		sources := rf.Sources(at.w)
		if len(sources) > 1 { // an alias may repeat the field's own name
			sources = append(sources[:1], slices.DeleteFunc(sources[1:], func(f *field) bool { return f == sources[0] })...)
		}
		switch {
		case len(sources) == 0 && rf.Default == nil:
			c.suspect(missingDefault(at, rf), experiment{at: at, reads: rf})
		case len(sources) == 0:
			c.checkDefault(at, rf)
			c.javaDefault(at, rf)
			defaulted = append(defaulted, rf)
		case len(sources) > 1:
			c.suspect(ambiguousField("FIELD_AMBIGUOUS", at, rf, sources), experiment{at: at, reads: rf})
		case readBy[sources[0]] != nil:
			c.readTwice(at, sources[0], readBy[sources[0]], rf)
		default:
			readBy[sources[0]] = rf
			c.visit(at.field(rf, sources[0]))
		}
	}
	c.javaFields(at, readBy)
	if len(defaulted) > 0 {
		c.renameSearches = append(c.renameSearches, func() { c.renames(at, readBy, defaulted) })
	}
}

func (c *dataCheck) checkDefault(at *site, rf *field) {
	if _, err := rf.Fill(&c.defaults); err != nil {
		c.doubt(at, at.fieldFinding("DEFAULT_UNUSABLE", rf, nil,
			fmt.Sprintf("the reader needs the default of %s, which a decoder may refuse: %v", rf, err),
			"write a default that is a value of the field's type"))
	}
}

func (c *dataCheck) readTwice(at *site, wf, first, second *field) {
	if second.Name == wf.Name {
		first, second = second, first
	}
	c.suspect(at.fieldFinding("FIELD_AMBIGUOUS", second, wf,
		fmt.Sprintf("the reader's %s and %s both claim the writer's %s", first, second, wf.Name),
		fmt.Sprintf("remove the alias %s from %s", wf.Name, second.Name)),
		experiment{at: at})
}

// renames looks, among the fields that the reader fills with defaults, for
// those that the writer has under another name. Nothing in the schemas settles
// that, so it takes a like name or the same doc to call it a break. A field's place is no sign.
func (c *dataCheck) renames(at *site, readBy map[*field]*field, defaulted []*field) {
	dropped := slices.DeleteFunc(slices.Clone(at.w.Fields), func(wf *field) bool { return readBy[wf] != nil })
	sameDoc := func(rf, wf *field) bool { return rf.Doc != "" && rf.Doc == wf.Doc }
	for _, sign := range []struct {
		likely bool
		shows  func(rf, wf *field) bool
	}{
		{true, func(rf, wf *field) bool {
			c.budget.Spend(len(wf.Aliases))
			return slices.Contains(wf.Aliases, rf.Name) || plain(rf.Name) == plain(wf.Name)
		}},
		{true, func(rf, wf *field) bool {
			return c.alike(rf.Type, wf.Type) && (sameDoc(rf, wf) || overlap(rf.Name, wf.Name, 4) && !c.docsDiffer(rf, wf))
		}},
		{false, func(rf, wf *field) bool { return sameDoc(rf, wf) || overlap(rf.Name, wf.Name, 3) }},
		{false, func(rf, wf *field) bool { return c.alike(rf.Type, wf.Type) && !c.docsDiffer(rf, wf) }},
	} {
		defaulted = slices.DeleteFunc(defaulted, func(rf *field) bool {
			j := slices.IndexFunc(dropped, func(wf *field) bool { return !c.budget.Spend(1+(len(rf.Name)+len(wf.Name))/64) || sign.shows(rf, wf) })
			if j < 0 || c.budget < 0 {
				return false
			}
			c.renamed(at, rf, dropped[j], sign.likely)
			dropped = slices.Delete(dropped, j, j+1)
			return true
		})
	}
}

func (c *dataCheck) renamed(at *site, rf, wf *field, likely bool) {
	alias := fmt.Sprintf(`if both hold the same thing in the same unit, give the reader's %s "aliases": [%q]`, rf.Name, wf.Name)
	if !likely {
		c.doubt(at, at.fieldFinding("FIELD_REPLACED", rf, wf,
			fmt.Sprintf("the reader drops the writer's %s and fills %s with its default, and the schemas do not show whether they are one field", wf, rf.Name),
			"nothing, if the two are unrelated; "+alias))
		return
	}
	c.suspect(at.fieldFinding("FIELD_RENAMED_WITHOUT_ALIAS", rf, wf,
		fmt.Sprintf("the writer's %s seems to be %s for the reader, which has no alias for it, so the default replaces the value", wf, rf.Name),
		alias+"; if not, drop one and add the other in separate versions"),
		experiment{at: at, field: wf, reads: rf, wrong: lost(wf, rf)})
}

// hump is where two words meet in a name such as emailAddress.
var hump = regexp.MustCompile(`([a-z])([A-Z])`)

// docsDiffer reports whether two fields have docs, and no word of four or more letters is in the name or doc of both.
func (c *dataCheck) docsDiffer(rf, wf *field) bool {
	if rf.Doc == "" || wf.Doc == "" || !c.budget.Spend((len(rf.Name)+len(rf.Doc)+len(wf.Name)+len(wf.Doc))/16) {
		return false
	}
	words := func(f *field) []string {
		return strings.FieldsFunc(strings.ToLower(hump.ReplaceAllString(f.Name, "$1 $2")+" "+f.Doc), func(r rune) bool { return !unicode.IsLetter(r) })
	}
	written := map[string]bool{}
	for _, word := range words(wf) {
		written[word] = len(word) >= 4
	}
	return rf.Doc != wf.Doc && !slices.ContainsFunc(words(rf), func(word string) bool { return written[word] })
}

func plain(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// overlap reports whether one name extends the other, of at least so many letters, as email_address does email.
func overlap(a, b string, letters int) bool {
	a, b = plain(a), plain(b)
	return min(len(a), len(b)) >= letters && (strings.Contains(a, b) || strings.Contains(b, a))
}

// alike reports whether a field of type r could be meant for some values of type w.
func (c *dataCheck) alike(r, w *node) bool {
	switch {
	case !c.budget.Spend(1):
		return false
	case w.Kind == avrofile.Union:
		return slices.ContainsFunc(w.Branches, func(branch *node) bool { return c.alike(r, branch) })
	case r.Kind == avrofile.Union:
		return slices.ContainsFunc(r.Branches, func(branch *node) bool { return c.alike(branch, w) })
	case r.Kind != w.Kind:
		return avrofile.Promotes(r.Kind, w.Kind)
	case r.Items != nil:
		return c.alike(r.Items, w.Items)
	}
	return w.Kind != avrofile.Null && r.AnswersTo(w)
}
