package jsonschema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
)

// A model is what the registry calls a content model: open, closed, or partly open under a schema.
type model struct {
	closed bool
	schema *node
}

func (m model) open() bool { return !m.closed && m.schema == nil }

// modelOf reads one keyword. Only the literal true and false are open and closed: {} is a schema.
func (n *node) modelOf(e extra) model {
	governing := n.sub(e.schema)
	if governing != nil && governing.Bool != nil && governing.keywords == nil {
		return model{closed: !*governing.Bool}
	}
	return model{closed: e.forbidden, schema: governing}
}

// unevaluated reads an unevaluated keyword, in which any schema that allows everything is open.
func (d *diff) unevaluated(n *node, keyword *lib.Schema) model {
	m := n.modelOf(extraOf(keyword))
	if m.schema != nil && d.shapes.of(m.schema).family == anything {
		return model{}
	}
	return m
}

// governing returns the model of an object or tuple, which an unevaluated keyword sets where nothing else does.
func (d *diff) governing(n *node, additional extra, unevaluated *lib.Schema) model {
	if m := n.modelOf(additional); !m.open() {
		return m
	}
	return d.unevaluated(n, unevaluated)
}

// unevaluatedExtras is extras for an unevaluated keyword. Its mere arrival narrows, even as true.
func (d *diff) unevaluatedExtras(keyword, name, members string, reader, writer *lib.Schema) {
	r := d.unevaluated(d.reader.node, reader)
	if r.open() && writer == nil {
		r.schema = d.reader.sub(reader)
	}
	d.extras(keyword, name, members, r, d.unevaluated(d.writer.node, writer))
}

// extras compares what two schemas say of the members that they do not list.
func (d *diff) extras(keyword, name, members string, r, w model) {
	switch {
	case r.closed && !w.closed:
		d.report(name+"_REMOVED", fmt.Sprintf("the writer allows other %s, and the reader forbids them", members), "let the reader allow them too", keyword)
	case r.schema != nil && w.open():
		d.report(name+"_NARROWED", fmt.Sprintf("the writer allows any other %s, and the reader has a schema for them", members), "drop "+keyword+" from the reader", keyword)
	case r.schema != nil && w.schema != nil:
		d.descend(r.schema, w.schema, keyword)
	}
}

func (d *diff) objects() {
	r, w := d.reader, d.writer
	if !d.budget.Spend(len(r.Properties) + len(w.Properties) + len(r.Required) + len(w.Required)) {
		return
	}
	required, wasRequired := setOf(r.Required), setOf(w.Required)
	for _, name := range slices.Sorted(maps.Keys(w.Properties)) {
		if r.Properties[name] == nil {
			d.propertyRemoved(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Properties)) {
		property := r.sub(r.Properties[name])
		if w.Properties[name] == nil {
			d.propertyAdded(name, property, required[name])
			continue
		}
		d.descend(property, w.sub(w.Properties[name]), "properties", name)
		if required[name] && !wasRequired[name] && !property.has("default") {
			d.report("REQUIRED_ATTRIBUTE_ADDED", fmt.Sprintf("the reader requires %s, which the writer may leave out", brief(name)),
				"keep it optional for the reader", "required", name)
		}
	}
	d.extras("additionalProperties", "ADDITIONAL_PROPERTIES", "properties", r.modelOf(extraOf(r.AdditionalProperties)), w.modelOf(extraOf(w.AdditionalProperties)))
	d.unevaluatedExtras("unevaluatedProperties", "UNEVALUATED_PROPERTIES", "properties", d.shapes.late(r).unevaluatedProperties, d.shapes.late(w).unevaluatedProperties)
	d.count(limit{"maxProperties", "MAX_PROPERTIES"}, r.MaxProperties, w.MaxProperties)
	d.count(limit{"minProperties", "MIN_PROPERTIES"}, r.MinProperties, w.MinProperties)
	d.dependencies()
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// modelFor returns the model that applies to an undeclared property. An object
// with patterns never counts as open, not even for a name that none matches.
func (d *diff) modelFor(n *shape, name string) model {
	d.budget.Spend(len(n.PatternProperties))
	for _, p := range n.patterns() {
		if p.finds(name, &d.budget) {
			return model{schema: n.sub(n.PatternProperties[p])}
		}
	}
	m := d.governing(n.node, extraOf(n.AdditionalProperties), d.shapes.late(n).unevaluatedProperties)
	m.closed = m.closed || m.schema == nil && len(n.PatternProperties) > 0
	return m
}

func (d *diff) propertyRemoved(name string) {
	if d.budget.Spent() {
		return
	}
	property, path := d.writer.sub(d.writer.Properties[name]), []string{"properties", name}
	const fix = "keep the property declared in the reader"
	switch m := d.modelFor(d.reader, name); {
	case m.schema != nil && !d.descend(m.schema, property, path...):
		d.report("PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
			fmt.Sprintf("only the writer declares %s, and the reader's schema for other properties does not cover it", brief(name)), fix, path...)
	case m.closed && d.shapes.of(property).family != nothing:
		d.report("PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
			fmt.Sprintf("only the writer declares %s, and the reader's object is closed", brief(name)), fix, path...)
	}
}

func (d *diff) propertyAdded(name string, property *node, required bool) {
	if d.budget.Spent() {
		return
	}
	m, path := d.modelFor(d.writer, name), []string{"properties", name}
	if m.open() {
		kind, fix := "OPTIONAL_PROPERTY", "close objects with additionalProperties: false from their first version, or start a new subject"
		switch {
		case required && property.has("default"):
			kind = "REQUIRED_PROPERTY_WITH_DEFAULT"
		case required:
			kind = "REQUIRED_PROPERTY"
		default:
			fix += ", or give the subject the compatibilityPolicy LENIENT and check with lenient"
		}
		if d.shapes.of(property).family != anything {
			d.report(kind+"_ADDED_TO_OPEN_CONTENT_MODEL",
				fmt.Sprintf("only the reader declares %s, and the writer's object is open, so it may hold any value under that name", brief(name)),
				fix, path...)
		}
		return
	}
	if m.schema != nil && !d.descend(property, m.schema, path...) {
		d.report("PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
			fmt.Sprintf("only the reader declares %s, and it allows less than the writer's schema for other properties", brief(name)),
			"let the property take all that the writer allows under that name", path...)
	}
	if required && !property.has("default") {
		d.report("REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL",
			fmt.Sprintf("the reader requires %s, which the writer does not declare", brief(name)), "make it optional for the reader", path...)
	}
}

func (d *diff) dependencies() {
	lists, schemas := map[string][]string{}, map[string]*node{}
	for _, w := range seenDependencies(d.writer.node) {
		d.budget.Spend(1 + len(w.required))
		lists[w.property] = append(lists[w.property], w.required...)
		if w.schema != nil {
			schemas[w.property] = d.writer.sub(w.schema)
		}
	}
	for _, r := range seenDependencies(d.reader.node) {
		d.budget.Spend(1 + len(r.required))
		path, before := []string{"dependencies", r.property}, setOf(lists[r.property])
		added := slices.DeleteFunc(slices.Clone(r.required), func(name string) bool { return before[name] })
		switch {
		case r.schema != nil && schemas[r.property] != nil:
			d.descend(d.reader.sub(r.schema), schemas[r.property], path...)
		case r.schema != nil:
			d.report("DEPENDENCY_SCHEMA_ADDED", fmt.Sprintf("only the reader has a schema for objects with %s", brief(r.property)), "drop the dependency from the reader", path...)
		case len(added) > 0:
			name := "DEPENDENCY_ARRAY_CHANGED"
			if len(before) == 0 {
				name = "DEPENDENCY_ARRAY_ADDED"
			} else if len(r.required)-len(added) == len(before) {
				name = "DEPENDENCY_ARRAY_EXTENDED"
			}
			d.report(name, fmt.Sprintf("only the reader requires %s beside %s", brief(added), brief(r.property)), "require no more than the writer does", path...)
		}
	}
}

// arrayParts are an array's keywords under the names of draft-07.
type arrayParts struct {
	each       *node
	tuple      []*lib.Schema
	additional extra
}

func arrayPartsOf(n *node) arrayParts {
	tuple, rest := n.items()
	// From draft 2019-09 on, the registry reads an items of true or false as additionalItems.
	if tuple != nil || n.DraftVersion >= 2019 && rest.schema != nil && n.modelOf(rest).schema == nil {
		return arrayParts{tuple: tuple, additional: rest}
	}
	idle := extraOf(n.idleItems)
	if rest.schema != nil && n.modelOf(idle).closed {
		idle = extra{} // a schema for all items lifts the ban
	}
	return arrayParts{each: n.sub(rest.schema), additional: idle}
}

func (d *diff) arrays() {
	r, w := arrayPartsOf(d.reader.node), arrayPartsOf(d.writer.node)
	if r.each != nil && w.each != nil {
		d.descend(r.each, w.each, "items")
	} else if r.each != nil {
		d.report("SCHEMA_ADDED", "only the reader has a schema for all items", "drop items from the reader", "items")
	}
	readerLate, writerLate := d.shapes.late(d.reader), d.shapes.late(d.writer)
	readerModel := d.governing(d.reader.node, r.additional, readerLate.unevaluatedItems)
	writerModel := d.governing(d.writer.node, w.additional, writerLate.unevaluatedItems)
	for i := 0; i < max(len(r.tuple), len(w.tuple)) && d.budget.Spend(1); i++ {
		switch path := []string{"items", strconv.Itoa(i)}; {
		case i >= len(w.tuple):
			d.itemAdded(d.reader.sub(r.tuple[i]), writerModel, path)
		case i >= len(r.tuple):
			d.itemRemoved(d.writer.sub(w.tuple[i]), readerModel, path)
		default:
			d.descend(d.reader.sub(r.tuple[i]), d.writer.sub(w.tuple[i]), path...)
		}
	}
	d.extras("additionalItems", "ADDITIONAL_ITEMS", "items", d.reader.modelOf(r.additional), d.writer.modelOf(w.additional))
	d.unevaluatedExtras("unevaluatedItems", "UNEVALUATED_ITEMS", "items", readerLate.unevaluatedItems, writerLate.unevaluatedItems)
	d.count(limit{"maxItems", "MAX_ITEMS"}, d.reader.MaxItems, d.writer.MaxItems)
	d.count(limit{"minItems", "MIN_ITEMS"}, d.reader.MinItems, d.writer.MinItems)
	d.count(limit{"maxContains", "MAX_CONTAINS"}, readerLate.maxContains, writerLate.maxContains)
	d.count(limit{"minContains", "MIN_CONTAINS"}, readerLate.minContains, writerLate.minContains)
	if d.reader.UniqueItems && !d.writer.UniqueItems {
		d.report("UNIQUE_ITEMS_ADDED", "only the reader forbids equal items", "drop uniqueItems from the reader", "uniqueItems")
	}
}

func (d *diff) itemAdded(item *node, writer model, path []string) {
	const fix = "let the item take all that the writer allows in that place"
	switch {
	case writer.open() && d.shapes.of(item).family != anything:
		d.report("ITEM_ADDED_TO_OPEN_CONTENT_MODEL", "only the reader declares item "+path[1]+", and the writer may put any value there", fix, path...)
	case writer.schema != nil && !d.descend(item, writer.schema, path...):
		d.report("ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
			"only the reader declares item "+path[1]+", and it allows less than the writer's schema for other items", fix, path...)
	}
}

func (d *diff) itemRemoved(item *node, reader model, path []string) {
	const fix = "keep the item declared in the reader"
	switch {
	case reader.closed && d.shapes.of(item).family != nothing:
		d.report("ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL", "only the writer declares item "+path[1]+", and the reader's tuple is closed", fix, path...)
	case reader.schema != nil && !d.descend(reader.schema, item, path...):
		d.report("ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
			"only the writer declares item "+path[1]+", and the reader's schema for other items does not cover it", fix, path...)
	}
}
