package jsonschema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// LenientData is Data for the documents that hold none of the optional properties
// which the reader adds to open objects. Each of those gets a note. Since
// other documents may exist, a pair that needs the notes is at best unknown.
func LenientData(reader, writer *Schema) verdict.Data {
	strict := Data(reader, writer)
	if strict.Outcome == verdict.Safe {
		return strict
	}
	added := findAdditions(reader, writer)
	if len(added.notes) == 0 || added.budget.Spent() {
		return strict
	}
	data := dataWithout(added.root, reader, writer)
	if data.Outcome == verdict.Safe {
		data.Outcome = verdict.Unknown
	}
	data.Findings = append(data.Findings, added.notes...)
	return data
}

// A spot is a place in a document, with all subschemas that may judge the value there.
// An addition belongs to a spot and not to a subschema, which references may use in several.
type spot struct {
	name           string
	path           []string
	reader, writer []*node
	added          []string // the optional properties that only the reader knows here

	// The spots of the members. One is nil where a side says nothing of the member.
	properties       map[string]*spot
	tuple            []*spot
	others, restItem *spot

	parents []*spot
	matters bool // it has an addition, or leads to one
}

type additions struct {
	reader, writer *Schema
	root           *spot
	notes          []verdict.Finding
	noted          map[*lib.Schema]bool
	spots          map[string]*spot
	queue          []*spot
	budget         work.Budget
}

func findAdditions(reader, writer *Schema) *additions {
	a := &additions{reader: reader, writer: writer, noted: map[*lib.Schema]bool{}, spots: map[string]*spot{}, budget: reader.budgets.solver}
	a.root = a.spotOf(&spot{}, []*lib.Schema{reader.compiled}, []*lib.Schema{writer.compiled})
	for i := 0; i < len(a.queue) && !a.budget.Spent(); i++ {
		a.explore(a.queue[i])
	}
	for queue := slices.DeleteFunc(a.queue, func(s *spot) bool { return s.added == nil }); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !s.matters {
			s.matters, queue = true, append(queue, s.parents...)
		}
	}
	return a
}

func (a *additions) spotOf(parent *spot, reader, writer []*lib.Schema, step ...string) *spot {
	if len(reader) == 0 || len(writer) == 0 || !a.budget.Spend(8+len(parent.path)) {
		return nil
	}
	s := &spot{
		reader: a.reader.expand(reader, (*node).applied, &a.budget), writer: a.writer.expand(writer, (*node).applied, &a.budget),
		path: slices.Concat(parent.path, step),
	}
	for _, side := range [][]*node{s.reader, s.writer} {
		numbers := make([]int, len(side))
		for i, n := range side {
			numbers[i] = n.number
		}
		slices.Sort(numbers)
		s.name += fmt.Sprint(numbers)
	}
	if a.spots[s.name] == nil {
		a.spots[s.name], a.queue = s, append(a.queue, s)
	}
	s = a.spots[s.name]
	s.parents = append(s.parents, parent)
	return s
}

func (a *additions) explore(s *spot) {
	s.properties = map[string]*spot{}
	tupleLength := 0
	for _, n := range slices.Concat(s.reader, s.writer) {
		tuple, _ := n.items()
		tupleLength = max(tupleLength, len(tuple))
		for name := range n.Properties {
			s.properties[name] = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.properties)) {
		written := forProperty(s.writer, name, &a.budget)
		s.properties[name] = a.spotOf(s, forProperty(s.reader, name, &a.budget), written, "properties", name)
		if len(written) == 0 && s.leavesFree(name) {
			a.add(s, name)
		}
	}
	s.others = a.spotOf(s, forOthers(s.reader), forOthers(s.writer), "additionalProperties")
	item := func(i int, step ...string) *spot {
		written := forItem(s.writer, i)
		for _, n := range s.writer {
			written = append(written, present(n.Contains)...)
		}
		return a.spotOf(s, forItem(s.reader, i), written, step...)
	}
	for i := range tupleLength {
		s.tuple = append(s.tuple, item(i, "items", strconv.Itoa(i)))
	}
	s.restItem = item(tupleLength, "items")
}

// forOthers returns all that may judge a property which no subschema lists.
func forOthers(nodes []*node) (inner []*lib.Schema) {
	for _, n := range nodes {
		inner = append(inner, present(extraOf(n.AdditionalProperties).schema, n.UnevaluatedProperties)...)
		for _, p := range n.patterns() {
			inner = append(inner, n.PatternProperties[p])
		}
	}
	return inner
}

// leavesFree reports whether the writer's object is open and has no use for a name that it does not declare,
// and the reader does not require it.
func (s *spot) leavesFree(name string) bool {
	listing, closed := 0, 0
	for _, n := range s.writer {
		depends := slices.ContainsFunc(n.dependencies(), func(d dependency) bool { return d.property == name || slices.Contains(d.required, name) })
		if depends || n.Enum != nil || n.Const != nil || n.PropertyNames != nil {
			return false
		}
		if n.modelOf(extraOf(n.AdditionalProperties)).closed || n.modelOf(extraOf(n.UnevaluatedProperties)).closed {
			closed++
		}
		if n.Properties != nil {
			listing++
		}
	}
	return closed < max(listing, 1) && !slices.ContainsFunc(slices.Concat(s.reader, s.writer), func(n *node) bool { return slices.Contains(n.Required, name) })
}

// add notes a property, unless the reader takes any value for it, or only forbids it.
func (a *additions) add(s *spot, name string) {
	i := slices.IndexFunc(s.reader, func(n *node) bool {
		declared := shapes{}.of(n.sub(n.Properties[name]))
		return declared != nil && declared.family != anything && declared.family != nothing
	})
	if i < 0 {
		return
	}
	s.added = append(s.added, name)
	if declared := s.reader[i].Properties[name]; !a.noted[declared] && len(a.notes) < verdict.MaxFindings {
		a.noted[declared] = true
		a.notes = append(a.notes, verdict.Finding{
			Type: verdict.Excused, Path: pointer(slices.Concat(s.path, []string{"properties", name})),
			Message: fmt.Sprintf("note: the optional property %s is added to an open object, which lenient allows. "+
				"A document that already holds another kind of value under that name would be refused", brief(name)),
			Fix:    "see that the subject's compatibilityPolicy is LENIENT in the registry, which refuses this change otherwise",
			Reader: s.reader[i].place("properties", name), Writer: s.writer[0].place(),
		})
	}
}

// lacking returns the term that holds of a value with no added property, at its spot or further in.
func (q question) lacking(s *spot, defined map[*spot]bool) term {
	if s == nil || !s.matters {
		return q.True
	}
	if !defined[s] {
		defined[s] = true
		var holds []term
		var listed []any
		for _, name := range s.added {
			holds = append(holds, q.Property(name, q.True))
		}
		for _, name := range slices.Sorted(maps.Keys(s.properties)) {
			listed, holds = append(listed, name), append(holds, q.Property(name, q.lacking(s.properties[name], defined).Not()))
		}
		for i, item := range s.tuple {
			holds = append(holds, q.Item(i, q.lacking(item, defined).Not()))
		}
		holds = append(holds, q.Some(q.In(listed...).Not(), q.lacking(s.others, defined).Not()), q.Count(len(s.tuple), 1, q.lacking(s.restItem, defined).Not()))
		q.Define(s.name, q.Or(holds...).Not())
	}
	return q.Ref(s.name)
}
