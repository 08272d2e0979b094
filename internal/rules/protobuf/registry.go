package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// Registry returns the findings for which Confluent's registry refuses to let
// reader read what writer wrote. None means that it accepts the pair.
//
// The rules for oneofs were reworked after 8.3. A change is refused here if
// either set of rules refuses it.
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
	spreadCauses(c.queue)
	findings := root.findings
	for _, d := range c.queue {
		findings = append(findings, c.report(d)...)
	}
	return findings
}

type messagePair struct{ reader, writer message }

// A messageDiff is the comparison of two messages of one name. Each pair is
// compared once, however many fields lead to it.
type messageDiff struct {
	messagePair
	findings []verdict.Finding
	uses     []fieldUse       // the fields that hold an imported message
	users    []*messageDiff   // those that nest this one or have a field of its type
	cause    *verdict.Finding // its first finding, or that of the nearest pair that it leads to
}

type fieldUse struct {
	reader, writer field
	diff           *messageDiff
}

// spreadCauses gives a cause to each pair that is refused.
func spreadCauses(all []*messageDiff) {
	var refused []*messageDiff
	for _, d := range all {
		if len(d.findings) > 0 {
			d.cause, refused = &d.findings[0], append(refused, d)
		}
	}
	for ; len(refused) > 0; refused = refused[1:] {
		for _, user := range refused[0].users {
			if user.cause == nil {
				user.cause, refused = refused[0].cause, append(refused, user)
			}
		}
	}
}

type registryCheck struct {
	schemaPair
	diffs map[messagePair]*messageDiff
	queue []*messageDiff
}

// report lists a pair's own findings, and its fields whose imported message is refused.
func (c *registryCheck) report(d *messageDiff) []verdict.Finding {
	findings := d.findings
	for _, use := range d.uses {
		if cause := use.diff.cause; cause != nil && use.diff != d {
			findings = append(findings, c.finding("FIELD_NAMED_TYPE_CHANGED", pathOf(use.reader), use.reader, use.writer,
				fmt.Sprintf("%s holds %s, which changed incompatibly: %s", fieldName(use.reader), typeName(use.reader), cause.Message),
				cause.Fix))
		}
	}
	return findings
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
	readerGroups, writerGroups := groupsOf(r), groupsOf(w)
	for wm := range each(w.Messages()) {
		if wm.IsMapEntry() || writerGroups[wm.Name()] {
			continue
		}
		if rm := r.Messages().ByName(wm.Name()); rm != nil && !rm.IsMapEntry() && !readerGroups[rm.Name()] {
			c.diff(d, rm, wm)
			continue
		}
		d.findings = append(d.findings, c.finding("MESSAGE_REMOVED", pathOf(wm), r, wm,
			fmt.Sprintf("the writer's file declares message %s and the reader's does not", localName(wm)),
			"keep a message in its file, even if nothing uses it; where old readers must go on, declare a new one in an imported file"))
	}
}

// isGroup reports whether f is a proto2 group. The registry sees neither such a field nor its message.
func isGroup(f field) bool {
	return f.Kind() == protoreflect.GroupKind && f.Syntax() == protoreflect.Proto2
}

// groupsOf returns the names of the messages that the groups in a scope declare.
func groupsOf(s scope) map[protoreflect.Name]bool {
	fields := slices.Collect(each(s.Extensions()))
	if m, ok := s.(message); ok {
		fields = slices.AppendSeq(fields, each(m.Fields()))
	}
	names := map[protoreflect.Name]bool{}
	for _, f := range fields {
		if isGroup(f) {
			names[f.Message().Name()] = true
		}
	}
	return names
}

// seenFields returns the fields of a message or a oneof that the registry sees.
func seenFields(fields protoreflect.FieldDescriptors) []field {
	return slices.DeleteFunc(slices.Collect(each(fields)), isGroup)
}

// counterpart returns the field that the registry sees in m under the number of f, or nil.
func counterpart(m message, f field) field {
	if found := m.Fields().ByNumber(f.Number()); found != nil && !isGroup(found) {
		return found
	}
	return nil
}

func (c *registryCheck) message(d *messageDiff) {
	r, w := d.reader, d.writer
	for _, wf := range seenFields(w.Fields()) {
		rf := counterpart(r, wf)
		switch {
		case rf != nil:
			c.field(d, rf, wf)
		case writtenLabel(wf) == "required":
			d.findings = append(d.findings, c.finding("REQUIRED_FIELD_REMOVED", pathOf(wf), r, wf,
				fmt.Sprintf("the writer requires %s and the reader lacks it", fieldName(wf)),
				"a required field can be neither added nor removed: keep it as it was, or start a new subject"))
		}
	}
	for _, rf := range seenFields(r.Fields()) {
		switch wf := counterpart(w, rf); {
		case writtenLabel(rf) != "required":
		case wf == nil:
			d.findings = append(d.findings, c.finding("REQUIRED_FIELD_ADDED", pathOf(rf), rf, w,
				fmt.Sprintf("the reader requires %s and the writer lacks it", fieldName(rf)),
				"a required field can be neither added nor removed: make a new field optional, or start a new subject"))
		case oneofOf(wf) != nil:
			d.findings = append(d.findings, c.finding("REQUIRED_FIELD_ADDED", pathOf(rf), rf, wf,
				fmt.Sprintf("the reader requires %s, which the writer has in a oneof%s", fieldName(rf), verdict.UpTo83), fixMovedMember))
		}
	}
	for o := range each(w.Oneofs()) {
		c.removedMembers(d, o)
		c.movedMembers(d, o)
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
		case !c.needsNoLook(r.Message(), w.Message()):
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

// needsNoLook reports whether a field's message is passed over. One that both root files
// declare is compared in its own place. One that both import from the same version of
// a subject is taken on trust.
func (c *registryCheck) needsNoLook(r, w message) bool {
	readersOwn, writersOwn := r.ParentFile().Path() == c.reader.root.Path(), w.ParentFile().Path() == c.writer.root.Path()
	if readersOwn || writersOwn {
		return readersOwn && writersOwn
	}
	rs, ws := c.reader.sources[r.ParentFile().Path()], c.writer.sources[w.ParentFile().Path()]
	return rs.Subject != "" && rs.Subject == ws.Subject && rs.Version == ws.Version
}

// removedMembers refuses a member that is deleted while its oneof, or another member, lives on.
func (c *registryCheck) removedMembers(d *messageDiff, o protoreflect.OneofDescriptor) {
	members := seenFields(o.Fields())
	removed := slices.DeleteFunc(slices.Clone(members), func(wf field) bool { return counterpart(d.reader, wf) != nil })
	kept := d.reader.Oneofs().ByName(o.Name())
	if o.IsSynthetic() || len(removed) == len(members) && (kept == nil || kept.IsSynthetic()) {
		return
	}
	for _, wf := range removed {
		d.findings = append(d.findings, c.finding("ONEOF_FIELD_REMOVED", pathOf(wf), d.reader, wf,
			fmt.Sprintf("the writer's oneof %s has the member %s and the reader lacks it", o.Name(), fieldName(wf)),
			"keep the member and mark it deprecated; a new member must reach the readers before the writers"))
	}
}

const fixMovedMember = "leave the member in its oneof, and give the other field a new number"

// movedMembers refuses a member that leaves a oneof whose name lives on.
func (c *registryCheck) movedMembers(d *messageDiff, o protoreflect.OneofDescriptor) {
	kept := d.reader.Oneofs().ByName(o.Name())
	if o.IsSynthetic() || kept == nil || kept.IsSynthetic() {
		return
	}
	for _, wf := range seenFields(o.Fields()) {
		if rf := counterpart(d.reader, wf); rf != nil && rf.ContainingOneof() != kept {
			d.findings = append(d.findings, c.finding("ONEOF_FIELD_REMOVED", pathOf(wf), rf, wf,
				fmt.Sprintf("%s is in the oneof %s for the writer and outside it for the reader%s", fieldName(wf), o.Name(), verdict.UpTo83), fixMovedMember))
		}
	}
}

// joinedMembers refuses a oneof whose members the writer can set together.
func (c *registryCheck) joinedMembers(d *messageDiff, o protoreflect.OneofDescriptor) {
	plain, oneofs := 0, map[protoreflect.Name]bool{}
	for _, rf := range seenFields(o.Fields()) {
		switch wf := counterpart(d.writer, rf); {
		case wf == nil:
		case oneofOf(wf) == nil:
			plain++
		default:
			oneofs[oneofOf(wf).Name()] = true
		}
	}
	switch {
	case plain > 1:
		d.findings = append(d.findings, c.finding("MULTIPLE_FIELDS_MOVED_TO_ONEOF", pathOf(o), o, d.writer,
			fmt.Sprintf("the reader's oneof %s holds %d fields that are in no oneof for the writer", localName(o), plain), fixOneof))
	case len(oneofs)+plain > 1:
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
