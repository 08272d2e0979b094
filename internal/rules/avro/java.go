package avro

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// Apache Avro's Java decoder pairs types otherwise than its own check and the
// specification do. It first rewrites the whole writer's schema with all of the
// reader's aliases, and then goes by names. This file finds the pairs on which
// that gives another result. The decoder that confirms witnesses reads them
// well, so they are doubts.

const javaDiffers = "JAVA_DECODER_DIFFERS"

type javaView struct {
	types      map[string]string            // the reader's name for each alias
	fields     map[string]map[string]string // the same within each record of the reader
	contested  map[string]bool              // the aliases that two types have
	equivalent map[pair]bool
}

func newJavaView(reader *Schema) *javaView {
	j := &javaView{map[string]string{}, map[string]map[string]string{}, map[string]bool{}, map[pair]bool{}}
	for _, t := range reader.types() {
		for _, alias := range t.Aliases {
			j.contested[alias] = j.contested[alias] || cmp.Or(j.types[alias], t.Name) != t.Name
			j.types[alias] = t.Name
		}
		for _, f := range t.Fields {
			for _, alias := range f.Aliases {
				if j.fields[t.Name] == nil {
					j.fields[t.Name] = map[string]string{}
				}
				j.fields[t.Name][alias] = f.Name
			}
		}
	}
	return j
}

// tag is what a type of the writer is called after the rewriting.
func (j *javaView) tag(w *node) string {
	if w.Name == "" {
		return w.Tag()
	}
	return cmp.Or(j.types[w.Name], w.Name)
}

func (j *javaView) fieldName(wf *field) string {
	return cmp.Or(j.fields[j.tag(wf.Record)][wf.Name], wf.Name)
}

// javaRenames finds where the rewriting itself goes wrong, even in parts that the reader skips.
func (c *dataCheck) javaRenames(root *site, writer *Schema) {
	for _, t := range writer.types() {
		var names []string
		for _, branch := range t.Branches {
			names = append(names, c.java.tag(branch))
		}
		// The decoder rewrites twice, so an alias of a new name counts too.
		tag := c.java.tag(t)
		chained := t.Name != "" && cmp.Or(c.java.types[tag], tag) != tag
		for _, f := range t.Fields {
			name := c.java.fieldName(f)
			names, chained = append(names, name), chained || cmp.Or(c.java.fields[tag][name], name) != name
		}
		slices.Sort(names)
		if chained || c.java.contested[t.Name] || len(slices.Compact(names)) < len(names) {
			f := root.finding(javaDiffers, "/",
				fmt.Sprintf("an alias of the reader is also a name in use or another type's alias, so Java's decoder confuses names in the writer's %s", t),
				"remove the alias, or choose another name")
			f.Writer = verdict.Place(t.Place)
			c.doubt(root, f)
		}
	}
}

func (c *dataCheck) javaDefault(at *site, rf *field) {
	if rf.Type.Kind == avrofile.Union && rf.Default.Shape == jsontree.Array && len(rf.Default.Items) == 0 {
		c.doubt(at, at.fieldFinding(javaDiffers, rf, nil,
			fmt.Sprintf("the reader needs the default of %s, and Java's decoder (1.12.1) fails on an empty array as the default of a union", rf),
			"make the default null, or the type a plain array"))
	}
}

func (c *dataCheck) javaName(at *site) {
	if renamed := c.java.tag(at.w); at.w.Name != "" && at.w.Kind != avrofile.Record && avrofile.ShortName(renamed) != at.r.ShortName() {
		c.doubt(at, at.finding(javaDiffers, at.path("name"),
			fmt.Sprintf("Java's decoder applies an alias everywhere, so it takes the writer's %s for %s and refuses to read it as %s", at.w, renamed, at.r.Name),
			fmt.Sprintf("remove the alias %s from %s", at.w.Name, renamed)))
	}
}

func (c *dataCheck) javaFields(at *site, readBy map[*field]*field) {
	for _, wf := range at.w.Fields {
		rf, javas := readBy[wf], at.r.Field(c.java.fieldName(wf))
		if rf != javas && at.r.AnswersTo(at.w) {
			c.doubt(at, at.fieldFinding(javaDiffers, cmp.Or(rf, javas), wf,
				fmt.Sprintf("Java's decoder finds field aliases by the record's full name and puts them before names, so it may not give the writer's %s to the field that other decoders do", wf),
				fmt.Sprintf("let the reader's record be named %s or have that alias, and let no alias equal the name of a field", at.w.Name)))
		}
	}
}

// javaBranch checks the choice of a branch in the reader's union, among some candidates.
func (c *dataCheck) javaBranch(at *site, within, chosen *node, candidates int) {
	if at.w.Name == "" {
		return
	}
	javas := at.r.Branch(c.java.tag(at.w))
	if within != nil && c.equivalent(pair{at.r, within}, 0) {
		javas = at.r.Branches[at.branch]
	} else if javas == nil && at.w.Kind == avrofile.Record && candidates == 1 && avrofile.ShortName(c.java.tag(at.w)) == chosen.ShortName() {
		javas = chosen // a record, unlike an enum or a fixed, is found in another namespace too
	}
	if javas != chosen {
		c.doubt(at, at.useFinding(javaDiffers,
			fmt.Sprintf("the specification reads the writer's %s as the branch %s, but Java's decoder may take another or none", at.w, chosen.Name),
			fmt.Sprintf("let just one branch be named %s or have that alias, and keep the order of branches with one short name", at.w.Name)))
	}
}

// equivalent reports whether Java's decoder pairs the branches of two unions by
// position, which it does if they differ in nothing but namespaces and defaults.
func (c *dataCheck) equivalent(p pair, depth int) bool {
	if same, ok := c.java.equivalent[p]; ok {
		return same
	}
	r, w := p.r, p.w
	if depth > maxDepth {
		c.budget = -1
	}
	if !c.budget.Spend(1+len(w.Symbols)) || r.Kind != w.Kind || avrofile.ShortName(c.java.tag(w)) != avrofile.ShortName(r.Tag()) {
		return false
	}
	inner := func(r, w *node) bool { return c.equivalent(pair{r, w}, depth+1) }
	c.java.equivalent[p] = true
	same := r.Size == w.Size && slices.Equal(r.Symbols, w.Symbols) && (r.Items == nil || inner(r.Items, w.Items)) &&
		slices.EqualFunc(r.Branches, w.Branches, inner) &&
		slices.EqualFunc(r.Fields, w.Fields, func(rf, wf *field) bool {
			return c.budget.Spend(1) && rf.Name == c.java.fieldName(wf) && inner(rf.Type, wf.Type)
		})
	c.java.equivalent[p] = same
	return same
}
