package protobuf

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// Data says whether reader gets from the binary form all that writer put in.
// A field that the reader no longer declares is no loss, nor is a new name for
// a number, nor the difference between a zero and an unset field.
func Data(reader, writer *Schema) verdict.Data {
	c := dataCheck{lab: lab{schemaPair: schemaPair{reader, writer}}, reported: map[findingKey]bool{}, enums: map[enumPair]*enumDiff{}}
	all, lacking, complete := routes(reader, writer)
	for _, at := range all {
		c.message(at)
	}
	for _, w := range lacking {
		c.Doubt(c.finding("MESSAGE_UNKNOWN_TO_READER", pathOf(w), reader.root, w,
			fmt.Sprintf("the reader has no message %s, so it cannot decode records of that type, if there are any", localName(w)),
			"keep the message while the topic holds such records"))
	}
	c.firstMessage()
	if !complete || c.compared > maxSteps || c.untried && !c.Broken() {
		c.Doubt(c.finding(verdict.TooComplex, "#/", reader.root, writer.root,
			fmt.Sprintf("the comparison stopped at a limit: %d fields and enum values, or the size of a value to try", maxSteps), "split the schema"))
	}
	return c.Data()
}

type dataCheck struct {
	lab
	verdict.Tally
	untried  bool // a suspected break was too large to try
	reported map[findingKey]bool
	enums    map[enumPair]*enumDiff
	compared int // enum values
}

// A findingKey tells findings apart: many routes can lead to one change.
type findingKey struct {
	kind, path, message string
}

// suspect records f as a break if the experiment confirms it, and else as a doubt.
func (c *dataCheck) suspect(f verdict.Finding, e experiment) {
	// A change inside one of Google's types was made at the field that holds it.
	for at := e.at; at.parent != nil && (c.reader.isBuiltIn(at.reader) || c.writer.isBuiltIn(at.writer)); at = at.parent {
		f = c.finding(f.Type, pathOf(at.writerField), at.readerField, at.writerField, f.Message, f.Fix)
	}
	key := findingKey{f.Type, f.Path, f.Message}
	if c.reported[key] || c.Full() {
		return
	}
	c.reported[key] = true
	if err := c.confirm(&f, e); err != nil {
		c.untried = c.untried || errors.Is(err, errTooLarge)
		f.Message += fmt.Sprintf(", but %v", err)
		c.Doubt(f)
		return
	}
	c.Break(f)
}

func (c *dataCheck) message(at *route) {
	if r, w := at.reader.FullName(), at.writer.FullName(); r != w && isTime(r) && isTime(w) && at.parent != nil {
		c.timeChanged(at)
	}
	for _, wf := range c.writer.fields(at.writer) {
		rf := c.reader.field(at.reader, wf.Number())
		switch {
		case moved(at, rf, wf):
			c.fieldMoved(at, rf, wf)
		case rf == nil:
		case c.reassigned(at, rf, wf):
			c.suspect(c.finding("FIELD_NUMBER_REASSIGNED", pathOf(wf), rf, wf,
				fmt.Sprintf("number %d is %s for the writer and another field, %s, for the reader", wf.Number(), localName(wf), localName(rf)),
				fmt.Sprintf("leave number %d to %s, or reserve it", wf.Number(), wf.Name())),
				experiment{at: at, trials: anyValue(wf), wrong: arrives(rf)})
			c.values(at, rf, wf)
		default:
			c.values(at, rf, wf)
		}
	}
	for rf := range each(at.reader.Fields()) {
		c.required(at, rf)
	}
	for o := range each(at.reader.Oneofs()) {
		c.oneof(at, o)
	}
}

// moved reports whether the reader has wf under another number. It has not if
// rf, which now has the number, is deprecated: that is a field set aside under
// a new name.
func moved(at *route, rf, wf field) bool {
	twin := at.reader.Fields().ByName(wf.Name())
	return twin != nil && twin.Number() != wf.Number() && !wf.IsExtension() && !isDeprecated(rf)
}

func isDeprecated(f field) bool {
	return f != nil && options[*descriptorpb.FieldOptions](f).GetDeprecated()
}

func (c *dataCheck) fieldMoved(at *route, rf, wf field) {
	twin := at.reader.Fields().ByName(wf.Name())
	c.suspect(c.finding("FIELD_NUMBER_CHANGED", pathOf(wf), twin, wf,
		fmt.Sprintf("%s has number %d for the writer and %d for the reader", localName(wf), wf.Number(), twin.Number()),
		fmt.Sprintf("keep the number that %s had; to replace the field, reserve its number and give the new one another name", wf.Name())),
		experiment{at: at, trials: anyValue(wf), wrong: func(written, read record) (string, bool) {
			seen, ok := differs(twin, wf)(written, read)
			if rf != nil && read.Has(rf) {
				return fmt.Sprintf("the value in another field, %s", showField(read, rf)), true
			}
			return seen, ok
		}})
}

// reassigned reports whether two names for one number are two fields, and not
// one that was renamed.
func (c *dataCheck) reassigned(at *route, rf, wf field) bool {
	if rf.Name() == wf.Name() || rf.IsExtension() || wf.IsExtension() {
		return false
	}
	return at.writer.Fields().ByName(rf.Name()) != nil || at.parent != nil && replaced(c.reader, at.reader, at.writer)
}

// replaced reports whether r stands where w stood although the reader still
// declares w, so that r is no renamed w.
func replaced[D descriptor](reader *Schema, r, w D) bool {
	_, kept := reader.declared[w.FullName()]
	return kept && localName(r) != localName(w)
}

func (c *dataCheck) required(at *route, rf field) {
	wf := c.writer.field(at.writer, rf.Number())
	// A map fills in an absent value with an empty message.
	filledIn := at.reader.IsMapEntry() && rf.Message() != nil && rf.Message().RequiredNumbers().Len() > 0
	if !isRequired(rf) && !filledIn || wf != nil && (isRequired(wf) || at.writer.IsMapEntry()) {
		return
	}
	w := descriptor(at.writer)
	if wf != nil {
		w = wf
	}
	c.suspect(c.finding("REQUIRED_FIELD_MISSING", pathOf(rf), rf, w,
		fmt.Sprintf("the reader requires %s and the writer can leave it out", fieldName(rf)),
		"a required field can be neither added nor dropped: keep it as it was, or start a new subject"),
		experiment{at: at, trials: [][]setting{nil}, strict: true, wrong: func(_, _ record) (string, bool) { return "", false }})
}

// oneof looks for two members that the writer can set together.
func (c *dataCheck) oneof(at *route, o protoreflect.OneofDescriptor) {
	var first field
	for rf := range each(o.Fields()) {
		wf := c.writer.field(at.writer, rf.Number())
		switch {
		case wf == nil:
		case first == nil:
			first = wf
		case oneofOf(wf) == nil || oneofOf(wf) != oneofOf(first):
			other := at.reader.Fields().ByNumber(first.Number())
			c.suspect(c.finding("ONEOF_MERGES_FIELDS", pathOf(o), o, wf,
				fmt.Sprintf("the writer can set both %s and %s, which share the reader's oneof %s", fieldName(first), fieldName(wf), o.Name()), fixOneof),
				experiment{at: at, trials: [][]setting{{sample(first, 1), sample(wf, 1)}}, wrong: func(written, read record) (string, bool) {
					return showField(read, other) + " and " + showField(read, rf), written.Has(first) && written.Has(wf) && (!read.Has(other) || !read.Has(rf))
				}})
			return
		}
	}
}

func isTime(name protoreflect.FullName) bool {
	return name == "google.protobuf.Timestamp" || name == "google.protobuf.Duration"
}

// timeChanged reports a timestamp read as a duration, or the reverse: the two have the same fields.
func (c *dataCheck) timeChanged(at *route) {
	rf, wf := at.reader.Fields().ByNumber(1), at.writer.Fields().ByNumber(1)
	if rf == nil || wf == nil {
		return
	}
	c.suspect(c.typeChanged("FIELD_TYPE_CHANGED", at.readerField, at.writerField),
		experiment{at: at, trials: anyValue(wf), wrong: func(_, read record) (string, bool) {
			return fmt.Sprintf("a %s with %s", at.reader.Name(), showField(read, rf)), read.Has(rf)
		}})
}

// firstMessage warns when index 0 in Confluent's framing comes to mean another
// message. It is no proven break: a deserializer that resolves the index in the
// writer's schema, as Confluent's do, still finds the right one.
func (c *dataCheck) firstMessage() {
	r, w := c.reader.first(), c.writer.first()
	if r == nil || w == nil || r.Name() == w.Name() || namesake(c.reader, w) == nil {
		return
	}
	e := experiment{at: &route{messagePair: messagePair{r, w}}, strict: true, wrong: func(_, read record) (string, bool) {
		fields := slices.Collect(each(r.Fields()))
		if i := slices.IndexFunc(fields, read.Has); i >= 0 {
			return fmt.Sprintf("a %s with %s", r.Name(), showField(read, fields[i])), true
		}
		return "", false
	}}
	for wf := range each(w.Fields()) {
		if r.Fields().ByNumber(wf.Number()) != nil {
			e.trials = append(e.trials, []setting{sample(wf, 1)})
		}
	}
	f := c.finding("FIRST_MESSAGE_CHANGED", pathOf(w), r, w,
		fmt.Sprintf("message index 0 is %s for the writer and %s for the reader, which matters if a client applies the index to another version than the record's own, or always takes the first message", w.Name(), r.Name()),
		"keep the first message first, and add new messages after it")
	if c.confirm(&f, e) == nil {
		c.Doubt(f)
	}
}

// differs is the test that rf holds other values than wf was given.
func differs(rf, wf field) func(written, read record) (string, bool) {
	return func(written, read record) (string, bool) {
		same := slices.EqualFunc(get(written, wf), get(read, rf), func(w, r value) bool { return meaning(wf, w) == meaning(rf, r) })
		return showField(read, rf), !same && written.Has(wf)
	}
}

// arrives is the test that rf holds anything.
func arrives(rf field) func(written, read record) (string, bool) {
	return func(_, read record) (string, bool) { return showField(read, rf), read.Has(rf) }
}
