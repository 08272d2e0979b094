package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// A Reuse is a finding about the earlier version with an index.
type Reuse struct {
	verdict.Finding
	Earlier int
}

// Reused returns the candidate's field and enum numbers that an earlier version,
// oldest first, used for something else before a later one dropped them. No
// comparison of two versions can tell that from a rename. Reader is a place in
// the candidate, and Writer one in the version that used the number.
func Reused(candidate *Schema, earlier []*Schema) []Reuse {
	h := history{candidate: candidate, earlier: earlier, labs: map[*Schema]*routedLab{}}
	for _, f := range candidate.files {
		if _, ok := candidate.sources[f.Path()]; !ok {
			continue
		}
		for _, d := range declarations(f) {
			switch d := d.(type) {
			case message:
				for _, rf := range candidate.fields(d) {
					h.field(d, rf)
				}
			case enum:
				for v := range each(d.Values()) {
					h.enumValue(d, v)
				}
			}
		}
	}
	return h.findings
}

type history struct {
	candidate *Schema
	earlier   []*Schema
	labs      map[*Schema]*routedLab // by writer
	findings  []Reuse
}

type routedLab struct {
	lab
	routes []*route
}

func (h *history) lab(writer *Schema) *routedLab {
	if h.labs[writer] == nil {
		all, _, _ := routes(h.candidate, writer)
		h.labs[writer] = &routedLab{lab{schemaPair: schemaPair{h.candidate, writer}}, all}
	}
	return h.labs[writer]
}

// previousUse walks back from now to the nearest gap in a number's use with
// something else before it than after it. Find returns nil for a version that
// does not use the number.
func previousUse[D descriptor](earlier []*Schema, now D, find func(*Schema) D, same func(after, before D) bool) (*Schema, D) {
	gap := false
	for _, s := range slices.Backward(earlier) {
		before := find(s)
		switch {
		case descriptor(before) == nil:
			gap = true
		case gap && !same(now, before):
			return s, before
		default:
			now, gap = before, false
		}
	}
	return nil, now
}

func (h *history) field(m message, rf field) {
	if m.IsMapEntry() || len(h.findings) == verdict.MaxFindings {
		return
	}
	writer, wf := previousUse(h.earlier, rf, func(s *Schema) field {
		if then := namesake(s, m); then != nil {
			return s.field(then, rf.Number())
		}
		return nil
	}, sameField)
	if writer == nil {
		return
	}
	l := h.lab(writer)
	f := l.finding("FIELD_NUMBER_REUSED", pathOf(rf), rf, wf,
		fmt.Sprintf("number %d of %s was %s %s for the writer, was dropped, and is %s %s for the reader", rf.Number(), localName(m), shapeName(wf), wf.Name(), shapeName(rf), rf.Name()),
		fmt.Sprintf("give %s a number that was never used, and reserve %d", rf.Name(), rf.Number()))
	pair := messagePair{m, namesake(writer, m)}
	at := &route{messagePair: pair}
	if i := slices.IndexFunc(l.routes, func(r *route) bool { return r.messagePair == pair }); i >= 0 {
		at = l.routes[i]
	}
	wrong := arrives(rf)
	if rf.Name() == wf.Name() {
		wrong = differs(rf, wf)
	}
	// The reuse stands without a witness: the decoder skips a value of another wire type.
	_ = l.confirm(&f, experiment{at: at, trials: anyValue(wf), wrong: wrong})
	h.findings = append(h.findings, Reuse{f, slices.Index(h.earlier, writer)})
}

// sameField reports whether after brings before back, at most with a wider type.
func sameField(after, before field) bool {
	switch {
	case after.Name() != before.Name(), after.IsMap() != before.IsMap(), isRepeated(after) != isRepeated(before):
		return false
	case after.IsMap():
		return sameField(after.MapKey(), before.MapKey()) && sameField(after.MapValue(), before.MapValue())
	case after.Kind() != before.Kind():
		return scalarGroup(after) == scalarGroup(before) && (after.Kind() == protoreflect.BytesKind || !isText(after) && holds(after, before))
	case after.Message() != nil:
		return localName(after.Message()) == localName(before.Message())
	}
	return after.Enum() == nil || localName(after.Enum()) == localName(before.Enum())
}

func (h *history) enumValue(e enum, rv enumValue) {
	if e.Values().ByNumber(rv.Number()) != rv || len(h.findings) == verdict.MaxFindings {
		return
	}
	writer, wv := previousUse(h.earlier, rv, func(s *Schema) enumValue {
		if then := namesake(s, e); then != nil {
			return then.Values().ByNumber(rv.Number())
		}
		return nil
	}, func(after, before enumValue) bool {
		return hasAlias(after, before.Name()) || hasAlias(before, after.Name())
	})
	if writer == nil {
		return
	}
	l := h.lab(writer)
	f := l.finding("ENUM_NUMBER_REUSED", pathOf(rv), rv, wv,
		fmt.Sprintf("number %d of %s was %s for the writer, was dropped, and is %s for the reader", rv.Number(), localName(e), wv.Name(), rv.Name()),
		fmt.Sprintf("give %s a number that was never used, and reserve %d", rv.Name(), rv.Number()))
	if at, rf, wf := l.use(e, namesake(writer, e)); at != nil {
		// The reuse stands without a witness.
		_ = l.confirm(&f, experiment{at: at, trials: singly(wf, valuesOf(protoreflect.ValueOfEnum, wv.Number())), wrong: otherName(rf, wv)})
	}
	h.findings = append(h.findings, Reuse{f, slices.Index(h.earlier, writer)})
}

// use finds a field that is written as w and read as r.
func (l *routedLab) use(r, w enum) (at *route, rf, wf field) {
	for _, at := range l.routes {
		for _, wf := range l.writer.fields(at.writer) {
			if rf := l.reader.field(at.reader, wf.Number()); rf != nil && wf.Enum() == w && rf.Enum() == r {
				return at, rf, wf
			}
		}
	}
	return nil, nil, nil
}

// hasAlias reports whether name is one of the names of v's number.
func hasAlias(v enumValue, name protoreflect.Name) bool {
	alias := v.Parent().(enum).Values().ByName(name)
	return alias != nil && alias.Number() == v.Number()
}
