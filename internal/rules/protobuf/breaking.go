package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// Breaking returns the changes from older to newer that a level forbids, under
// the names of buf's rules. Reader is a place in newer, and Writer one in older.
// It covers the imports too; one that is merely no longer imported is not deleted.
func Breaking(older, newer *Schema, level Level) []verdict.Finding {
	c := levelCheck{older: older, newer: newer, level: level, kinds: map[packageKind]bool{}}
	for _, d := range newer.declared {
		c.kinds[packageKind{d.ParentFile().Package(), nounOf(d)}] = true
	}
	files := map[string]file{}
	for _, f := range newer.files[1:] {
		files[f.Path()] = f
	}
	files[older.root.Path()] = newer.root
	for _, was := range older.files {
		if _, ok := older.sources[was.Path()]; !ok {
			continue
		}
		is := files[was.Path()]
		if is != nil {
			c.file(was, is)
		}
		for _, d := range declarations(was) {
			c.declaration(d, is)
		}
	}
	return c.findings
}

type packageKind struct {
	name protoreflect.FullName
	noun string
}

type levelCheck struct {
	older, newer *Schema
	level        Level
	kinds        map[packageKind]bool // what newer declares
	findings     []verdict.Finding
}

func (c *levelCheck) report(rule string, was, is descriptor, text, fix string) {
	c.findings = append(c.findings, verdict.Finding{
		Type: rule, Path: pathOf(was), Message: text, Fix: fix, Reader: c.newer.place(is), Writer: c.older.place(was),
	})
}

// same reports a property whose value changed.
func (c *levelCheck) same(rule string, was, is descriptor, property, before, after string) {
	if before != after {
		c.report(rule, was, is, fmt.Sprintf("the %s of %s changed from %s to %s", property, describe(was), before, after),
			fmt.Sprintf("keep the %s as it was", property))
	}
}

func describe(d descriptor) string {
	switch d := d.(type) {
	case file:
		return "the file"
	case field:
		return fieldName(d)
	}
	return localName(d)
}

func nounOf(declared descriptor) string {
	switch declared.(type) {
	case message:
		return "message"
	case enum:
		return "enum"
	case field:
		return "extension"
	}
	return "service"
}

// declaration compares was with its namesake. Home is the newer version of its file, or nil.
func (c *levelCheck) declaration(was descriptor, home file) {
	is := c.newer.declared[was.FullName()]
	switch was := was.(type) {
	case message:
		if is, ok := is.(message); ok {
			c.message(was, is)
		}
		kept(c, was, home)
	case enum:
		if is, ok := is.(enum); ok {
			c.enum(was, is)
		}
		kept(c, was, home)
	case protoreflect.ServiceDescriptor:
		if is, ok := is.(protoreflect.ServiceDescriptor); ok {
			c.service(was, is)
		}
		kept(c, was, home)
	case field:
		if is, err := c.newer.types.FindExtensionByNumber(was.ContainingMessage().FullName(), was.Number()); err == nil {
			c.field(was, is.TypeDescriptor().Descriptor())
		}
		kept(c, was, home)
	}
}

// kept reports a declaration that left its file or its package, as the level has it.
func kept[D descriptor](c *levelCheck, was D, home file) {
	if home == nil || !c.level.guardsCode() {
		return
	}
	noun := nounOf(was)
	rule, name, from := strings.ToUpper(noun), was.FullName(), "package"
	if c.level == File {
		name, from = qualify(home, localName(was)), "file"
	} else {
		rule = "PACKAGE_" + rule
		// As in buf, the last message, enum or extension of a package may go; the last service may not.
		if pkg := was.ParentFile().Package(); !c.hasPackage(pkg) || noun != "service" && !c.kinds[packageKind{pkg, noun}] {
			return
		}
	}
	is, ok := c.newer.declared[name].(D)
	if ok && (c.level == Package || is.ParentFile().Path() == home.Path()) {
		return
	}
	around := descriptor(home)
	if parent, ok := c.newer.declared[was.Parent().FullName()]; ok {
		around = parent
	}
	c.report(rule+"_NO_DELETE", was, around, fmt.Sprintf("%s %s was deleted from the %s", noun, localName(was), from), fixDeprecate)
}

const fixDeprecate = "keep it and mark it deprecated"

func (c *levelCheck) hasPackage(name protoreflect.FullName) bool {
	return slices.ContainsFunc(c.newer.files, func(f file) bool { return f.Package() == name })
}

func (c *levelCheck) file(was, is file) {
	c.same("FILE_SAME_PACKAGE", was, is, "package", fmt.Sprintf("%q", was.Package()), fmt.Sprintf("%q", is.Package()))
	if !c.level.guardsCode() {
		return
	}
	if c.level == Package && !c.hasPackage(was.Package()) {
		c.report("PACKAGE_NO_DELETE", was, is, fmt.Sprintf("package %q was deleted", was.Package()), "keep the package, or start a new subject")
	}
	c.same("FILE_SAME_SYNTAX", was, is, "syntax", was.Syntax().String(), is.Syntax().String())
	c.fileOptions(was, is)
}

func (c *levelCheck) message(was, is message) {
	// As in buf, an edition's feature counts only towards a field's cardinality.
	isRequired := func(f field) bool { return writtenLabel(f) == "required" }
	for f := range each(was.Fields()) {
		now := is.Fields().ByNumber(f.Number())
		if now != nil {
			c.field(f, now)
		} else {
			c.deleted("FIELD", f, is, "field "+fieldName(f), int32(f.Number()), is.ReservedRanges().Has(f.Number()), is.ReservedNames().Has(f.Name()))
		}
		if isRequired(f) && (now == nil || !isRequired(now)) {
			c.report("MESSAGE_SAME_REQUIRED_FIELDS", f, is, fmt.Sprintf("%s is no longer a required field", fieldName(f)), "keep it required")
		}
	}
	for f := range each(is.Fields()) {
		if before := was.Fields().ByNumber(f.Number()); isRequired(f) && (before == nil || !isRequired(before)) {
			c.report("MESSAGE_SAME_REQUIRED_FIELDS", was, f, fmt.Sprintf("%s is a newly required field", fieldName(f)), "make it optional")
		}
	}
	c.ranges("RESERVED_MESSAGE_NO_DELETE", was, is, "reserved", fieldSpans(was.ReservedRanges()), fieldSpans(is.ReservedRanges()))
	c.reservedNames("RESERVED_MESSAGE_NO_DELETE", was, is, was.ReservedNames(), is.ReservedNames())
	c.jsonFormat("MESSAGE_SAME_JSON_FORMAT", was, is)
	if !c.level.guardsCode() {
		return
	}
	c.ranges("EXTENSION_MESSAGE_NO_DELETE", was, is, "open to extensions", fieldSpans(was.ExtensionRanges()), fieldSpans(is.ExtensionRanges()))
	for o := range each(was.Oneofs()) {
		if !o.IsSynthetic() && is.Oneofs().ByName(o.Name()) == nil {
			c.report("ONEOF_NO_DELETE", o, is, fmt.Sprintf("oneof %s was deleted", localName(o)), "keep the oneof under its name")
		}
	}
	hidden := func(m message) bool {
		return options[*descriptorpb.MessageOptions](m).GetNoStandardDescriptorAccessor()
	}
	if hidden(is) && !hidden(was) {
		c.same("MESSAGE_NO_REMOVE_STANDARD_DESCRIPTOR_ACCESSOR", was, is, "option no_standard_descriptor_accessor", "false", "true")
	}
}

// deleted reports a field or an enum value that is gone from the parent.
func (c *levelCheck) deleted(rule string, was, parent descriptor, what string, number int32, numberReserved, nameReserved bool) {
	if c.level.guardsCode() {
		c.report(rule+"_NO_DELETE", was, parent, what+" was deleted", fixDeprecate)
		return
	}
	if !numberReserved {
		c.report(rule+"_NO_DELETE_UNLESS_NUMBER_RESERVED", was, parent, what+" was deleted and its number is not reserved",
			fmt.Sprintf("reserve the number: add `reserved %d;` to %s", number, parent.Name()))
	}
	if !nameReserved && c.level.guardsJSON() {
		name := fmt.Sprintf("%q", was.Name())
		if parent.Syntax() == protoreflect.Editions {
			name = string(was.Name())
		}
		c.report(rule+"_NO_DELETE_UNLESS_NAME_RESERVED", was, parent, what+" was deleted and its name is not reserved",
			fmt.Sprintf("reserve the name: add `reserved %s;` to %s", name, parent.Name()))
	}
}

func (c *levelCheck) enum(was, is enum) {
	for v := range each(was.Values()) {
		switch now := is.Values().ByNumber(v.Number()); {
		case now == nil:
			c.deleted("ENUM_VALUE", v, is, fmt.Sprintf("value %s (%d) of %s", v.Name(), v.Number(), localName(was)),
				int32(v.Number()), is.ReservedRanges().Has(v.Number()), is.ReservedNames().Has(v.Name()))
		case c.level.guardsJSON() && !hasAlias(now, v.Name()):
			c.report("ENUM_VALUE_SAME_NAME", v, now, fmt.Sprintf("value %d of %s was renamed from %s to %s", v.Number(), localName(was), v.Name(), now.Name()),
				"keep the name; with allow_alias a number can have two")
		}
	}
	c.ranges("RESERVED_ENUM_NO_DELETE", was, is, "reserved", enumSpans(was.ReservedRanges()), enumSpans(is.ReservedRanges()))
	c.reservedNames("RESERVED_ENUM_NO_DELETE", was, is, was.ReservedNames(), is.ReservedNames())
	c.jsonFormat("ENUM_SAME_JSON_FORMAT", was, is)
	if c.level.guardsCode() {
		kind := map[bool]string{true: "closed", false: "open"}
		c.same("ENUM_SAME_TYPE", was, is, "type", kind[was.IsClosed()], kind[is.IsClosed()])
	}
}

func (c *levelCheck) service(was, is protoreflect.ServiceDescriptor) {
	for m := range each(was.Methods()) {
		now := is.Methods().ByName(m.Name())
		if now == nil {
			if c.level.guardsCode() {
				c.report("RPC_NO_DELETE", m, is, fmt.Sprintf("rpc %s was deleted", localName(m)), fixDeprecate)
			}
			continue
		}
		c.same("RPC_SAME_REQUEST_TYPE", m, now, "request type", string(m.Input().FullName()), string(now.Input().FullName()))
		c.same("RPC_SAME_RESPONSE_TYPE", m, now, "response type", string(m.Output().FullName()), string(now.Output().FullName()))
		kind := map[bool]string{true: "a stream", false: "one message"}
		c.same("RPC_SAME_CLIENT_STREAMING", m, now, "request", kind[m.IsStreamingClient()], kind[now.IsStreamingClient()])
		c.same("RPC_SAME_SERVER_STREAMING", m, now, "response", kind[m.IsStreamingServer()], kind[now.IsStreamingServer()])
		c.same("RPC_SAME_IDEMPOTENCY_LEVEL", m, now, "idempotency level",
			options[*descriptorpb.MethodOptions](m).GetIdempotencyLevel().String(), options[*descriptorpb.MethodOptions](now).GetIdempotencyLevel().String())
	}
}

func (c *levelCheck) reservedNames(rule string, was, is descriptor, before, after protoreflect.Names) {
	kept := map[protoreflect.Name]bool{}
	for name := range each(after) {
		kept[name] = true
	}
	for name := range each(before) {
		if !kept[name] {
			c.report(rule, was, is, fmt.Sprintf("the name %q is no longer reserved in %s", name, localName(was)), "keep it reserved, and choose another name")
		}
	}
}

// A span is a range of numbers, both ends included.
type span struct{ first, last int64 }

func fieldSpans(ranges protoreflect.FieldRanges) (spans []span) {
	for r := range each(ranges) {
		spans = append(spans, span{int64(r[0]), int64(r[1]) - 1})
	}
	return spans
}

func enumSpans(ranges protoreflect.EnumRanges) (spans []span) {
	for r := range each(ranges) {
		spans = append(spans, span{int64(r[0]), int64(r[1])})
	}
	return spans
}

// ranges reports each span of before that the spans of after, taken together, do not cover.
func (c *levelCheck) ranges(rule string, was, is descriptor, state string, before, after []span) {
	slices.SortFunc(after, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, s := range before {
		next := s.first
		i, _ := slices.BinarySearchFunc(after, next, func(a span, n int64) int { return cmp.Compare(a.last, n) })
		for ; i < len(after) && after[i].first <= next && next <= s.last; i++ {
			next = after[i].last + 1
		}
		if next <= s.last {
			c.report(rule, was, is, fmt.Sprintf("number %d is no longer %s in %s", next, state, localName(was)),
				fmt.Sprintf("keep it %s, and choose another number", state))
		}
	}
}
