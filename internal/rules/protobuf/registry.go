package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// Registry returns the findings for which Confluent's registry refuses to let
// reader read what writer wrote. None means that it accepts the pair.
func Registry(reader, writer *Schema) []verdict.Finding {
	c := registryCheck{schemaPair: schemaPair{reader, writer}, diffs: map[messagePair]*messageDiff{}}
	root := &messageDiff{}
	if r, w := reader.root.Package(), writer.root.Package(); r != w {
		root.findings = append(root.findings, c.finding("PACKAGE_CHANGED", "#/", reader.root, writer.root,
			fmt.Sprintf("the package is %q for the writer and %q for the reader", w, r),
			"keep the package, or start a new subject"))
	}
	c.nested(root, reader.root, writer.root)
	for done := 0; done != len(c.queue); done++ { // the queue grows
		c.message(c.queue[done])
	}
	for _, d := range c.queue {
		if len(d.findings) > 0 {
			d.refuse()
		}
	}
	return c.report(root)
}

type messagePair struct{ reader, writer message }

// A messageDiff is the comparison of two messages of one name. Each pair is
// compared once, however many fields lead to it.
type messageDiff struct {
	messagePair
	findings []verdict.Finding
	nested   []*messageDiff
	uses     []fieldUse
	users    []*messageDiff // those that nest this one or have a field of its type
	refused  bool           // it has findings, or leads to a pair that has
}

type fieldUse struct {
	reader, writer field
	diff           *messageDiff
}

func (d *messageDiff) refuse() {
	if d.refused {
		return
	}
	d.refused = true
	for _, user := range d.users {
		user.refuse()
	}
}

type registryCheck struct {
	schemaPair
	diffs map[messagePair]*messageDiff
	queue []*messageDiff
}

// report lists what the root file declares. An imported message shows only
// through the fields that use it.
func (c *registryCheck) report(d *messageDiff) []verdict.Finding {
	findings := d.findings
	for _, use := range d.uses {
		if use.diff.refused && use.diff != d {
			findings = append(findings, c.finding("FIELD_NAMED_TYPE_CHANGED", pathOf(use.reader), use.reader, use.writer,
				fmt.Sprintf("%s holds %s, which changed incompatibly%s", fieldName(use.reader), typeName(use.reader), use.diff.cause()),
				"undo the change in that message, or put the new message in a field with a new number"))
		}
	}
	for _, nested := range d.nested {
		findings = append(findings, c.report(nested)...)
	}
	return findings
}

func (d *messageDiff) cause() string {
	if len(d.findings) == 0 {
		return ""
	}
	return ": " + d.findings[0].Message
}

func (c *registryCheck) diff(user *messageDiff, r, w message) *messageDiff {
	pair := messagePair{r, w}
	d := c.diffs[pair]
	if d == nil {
		d = &messageDiff{messagePair: pair}
		c.diffs[pair] = d
		c.queue = append(c.queue, d)
	}
	d.users = append(d.users, user)
	return d
}

func (c *registryCheck) nested(d *messageDiff, r, w scope) {
	for wm := range each(w.Messages()) {
		if wm.IsMapEntry() {
			continue
		}
		if rm := r.Messages().ByName(wm.Name()); rm != nil && !rm.IsMapEntry() {
			d.nested = append(d.nested, c.diff(d, rm, wm))
			continue
		}
		d.findings = append(d.findings, c.finding("MESSAGE_REMOVED", pathOf(wm), r, wm,
			fmt.Sprintf("the writer's file declares message %s and the reader's does not", localName(wm)),
			"keep a message in its file, even if nothing uses it; where old readers must go on, declare a new one in an imported file"))
	}
}

func (c *registryCheck) message(d *messageDiff) {
	r, w := d.reader, d.writer
	for wf := range each(w.Fields()) {
		rf := r.Fields().ByNumber(wf.Number())
		switch {
		case rf != nil:
			c.field(d, rf, wf)
		case writtenLabel(wf) == "required":
			d.findings = append(d.findings, c.finding("REQUIRED_FIELD_REMOVED", pathOf(wf), r, wf,
				fmt.Sprintf("the writer requires %s and the reader lacks it", fieldName(wf)),
				"a required field can be neither added nor removed: keep it as it was, or start a new subject"))
		}
	}
	for rf := range each(r.Fields()) {
		if writtenLabel(rf) == "required" && w.Fields().ByNumber(rf.Number()) == nil {
			d.findings = append(d.findings, c.finding("REQUIRED_FIELD_ADDED", pathOf(rf), rf, w,
				fmt.Sprintf("the reader requires %s and the writer lacks it", fieldName(rf)),
				"a required field can be neither added nor removed: make a new field optional, or start a new subject"))
		}
	}
	for o := range each(w.Oneofs()) {
		c.removedMembers(d, o)
	}
	for o := range each(r.Oneofs()) {
		c.joinedMembers(d, o)
	}
	c.nested(d, r, w)
}

const fixNewNumber = "keep the field as it was, and give the changed one a new name and a new number"

func (c *registryCheck) field(d *messageDiff, rf, wf field) {
	refuse := func(kind, was, is string) {
		d.findings = append(d.findings, c.finding(kind, pathOf(rf), rf, wf,
			fmt.Sprintf("%s is %s for the writer and %s for the reader", fieldName(rf), was, is), fixNewNumber))
	}
	var compare func(r, w field)
	compare = func(r, w field) {
		switch {
		case r.IsMap() != w.IsMap(), (r.Message() == nil) != (w.Message() == nil):
			refuse("FIELD_KIND_CHANGED", typeName(wf), typeName(rf))
		case r.IsMap():
			compare(r.MapKey(), w.MapKey())
			compare(r.MapValue(), w.MapValue())
		case r.Message() == nil:
			if scalarGroup(r) != scalarGroup(w) {
				refuse("FIELD_SCALAR_KIND_CHANGED", typeName(wf), typeName(rf))
			}
		case localName(r.Message()) != localName(w.Message()):
			refuse("FIELD_NAMED_TYPE_CHANGED", typeName(wf), typeName(rf))
		case !c.sameReference(r.Message(), w.Message()):
			d.uses = append(d.uses, fieldUse{rf, wf, c.diff(d, r.Message(), w.Message())})
		}
	}
	before := len(d.findings)
	compare(rf, wf)
	// A map's key and value can fail in the same way.
	d.findings = append(d.findings[:before], slices.CompactFunc(d.findings[before:], func(a, b verdict.Finding) bool { return a.Type == b.Type })...)

	isNumber := func(f field) bool { return f.Message() == nil && !isText(f) }
	if r, w := writtenLabel(rf), writtenLabel(wf); r != w && r != "" && w != "" && isNumber(rf) && isNumber(wf) {
		refuse("FIELD_NUMERIC_LABEL_CHANGED", w, r)
	}
}

// sameReference reports whether both messages are imported from one version of
// one subject, which the registry takes on trust.
func (c *registryCheck) sameReference(r, w message) bool {
	if r.ParentFile().Path() == c.reader.root.Path() || w.ParentFile().Path() == c.writer.root.Path() {
		return false
	}
	rs, ws := c.reader.sources[r.ParentFile().Path()], c.writer.sources[w.ParentFile().Path()]
	return rs.Subject != "" && rs.Subject == ws.Subject && rs.Version == ws.Version
}

// removedMembers refuses a member that is deleted while its oneof, or another member, lives on.
func (c *registryCheck) removedMembers(d *messageDiff, o protoreflect.OneofDescriptor) {
	var removed []field
	for wf := range each(o.Fields()) {
		if d.reader.Fields().ByNumber(wf.Number()) == nil {
			removed = append(removed, wf)
		}
	}
	kept := d.reader.Oneofs().ByName(o.Name())
	if o.IsSynthetic() || len(removed) == o.Fields().Len() && (kept == nil || kept.IsSynthetic()) {
		return
	}
	for _, wf := range removed {
		d.findings = append(d.findings, c.finding("ONEOF_FIELD_REMOVED", pathOf(wf), d.reader, wf,
			fmt.Sprintf("the writer's oneof %s has the member %s and the reader lacks it", o.Name(), fieldName(wf)),
			"keep the member and mark it deprecated; a new member must reach the readers before the writers"))
	}
}

// joinedMembers refuses a oneof whose members the writer can set together.
func (c *registryCheck) joinedMembers(d *messageDiff, o protoreflect.OneofDescriptor) {
	plain, oneofs := 0, map[protoreflect.Name]bool{}
	for rf := range each(o.Fields()) {
		switch wf := d.writer.Fields().ByNumber(rf.Number()); {
		case wf == nil:
		case oneofOf(wf) == nil:
			plain++
		default:
			oneofs[oneofOf(wf).Name()] = true
		}
	}
	if plain > 1 {
		d.findings = append(d.findings, c.finding("MULTIPLE_FIELDS_MOVED_TO_ONEOF", pathOf(o), o, d.writer,
			fmt.Sprintf("the reader's oneof %s holds %d fields that are in no oneof for the writer", localName(o), plain), fixOneof))
	}
	if len(oneofs) > 1 || len(oneofs) == 1 && plain > 0 {
		d.findings = append(d.findings, c.finding("FIELD_MOVED_TO_EXISTING_ONEOF", pathOf(o), o, d.writer,
			fmt.Sprintf("the reader's oneof %s joins members of one of the writer's oneofs with a field from outside it", localName(o)), fixOneof))
	}
}

const fixOneof = "leave the existing fields where they were, and give the oneof's members new numbers"

// writtenLabel returns the label that the text spells out, if any.
func writtenLabel(f field) string {
	switch {
	case f.IsList():
		return "repeated"
	case f.Syntax() == protoreflect.Proto2 && isRequired(f):
		return "required"
	case f.Syntax() != protoreflect.Editions && f.HasOptionalKeyword():
		return "optional"
	}
	return ""
}

// scalarGroup returns one kind for each group of scalars that share an encoding.
func scalarGroup(f field) protoreflect.Kind {
	switch f.Kind() {
	case protoreflect.Int64Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int32Kind
	case protoreflect.Sint64Kind:
		return protoreflect.Sint32Kind
	case protoreflect.BytesKind:
		return protoreflect.StringKind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	}
	return f.Kind()
}
