package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/schema"
)

// history is what a running sidecar remembers of earlier releases, so that no
// detour, such as an empty folder or a release that drops an ID, leads back to
// an older sequence or to another schema under a known ID.
type history struct {
	minimum map[string]int64
	highest map[string]mark
	dropped map[contextID]droppedSchema
	texts   *spool                       // of those that are dropped
	numbers map[subjectVersion]schema.ID // the IDs of dropped versions
	keys    []string
}

type droppedSchema struct {
	span
	identity uint64
}

// A mark is the highest release of a name.
type mark struct {
	sequence int64
	digest   string
	envelope envelope
}

// allows refuses a step back from the release that, in the words of where, "was loaded" or "the tag holds".
func (m mark) allows(b *Bundle, where string) error {
	switch {
	case b.Sequence < m.sequence:
		return fmt.Errorf("bundle %q is older than what %s: its sequence %d is below %d; to roll back, use `schemacar bundle reissue`", b.Name, where, b.Sequence, m.sequence)
	case b.Sequence == m.sequence && b.Digest != m.digest:
		return fmt.Errorf("bundle %q has other content than %s under sequence %d; release it with a higher one", b.Name, where, b.Sequence)
	}
	return nil
}

type subjectVersion struct {
	subject string
	version int
}

func newHistory(minimum map[string]int64, cacheDir string) history {
	h := history{minimum: minimum, highest: map[string]mark{}, texts: &spool{cacheDir: cacheDir}}
	h.forget()
	return h
}

// forget ends what is known of dropped versions.
func (h *history) forget() {
	h.dropped, h.numbers, h.texts = map[contextID]droppedSchema{}, map[subjectVersion]schema.ID{}, &spool{cacheDir: h.texts.cacheDir}
}

// allows checks a new bundle against the past and the set that is being served.
func (h *history) allows(b *Bundle, serving *Set) error {
	if b.Sequence < h.minimum[b.Name] {
		return fmt.Errorf("bundle %q has sequence %d, below the --min-sequence of %d", b.Name, b.Sequence, h.minimum[b.Name])
	}
	if highest, seen := h.highest[b.Name]; seen {
		if err := highest.allows(b, "was loaded"); err != nil {
			return err
		}
	}
	isServed := func(served *Bundle) bool { return bytes.Equal(served.envelope.Payload, b.envelope.Payload) }
	if b.Supersede || len(serving.bundles)+len(h.dropped) == 0 || slices.ContainsFunc(serving.bundles, isServed) {
		return nil
	}
	const advice = "if the registry was rebuilt, release it with --supersede"
	givenUp := map[subjectVersion][]schema.ID{}
	for v := range b.index.all() {
		if place := (subjectVersion{v.Subject, v.Version}); v.Replaced {
			givenUp[place] = append(givenUp[place], v.SchemaID())
		}
	}
	for v := range b.index.all() {
		if known, ok := h.schemaOf(v.contextID(), serving); ok && !known.SameSchema(&v) {
			if err := cmp.Or(b.index.spool.err(), serving.Err(), h.texts.err()); err != nil {
				return fmt.Errorf("bundle %q cannot be compared with an earlier release on id %s, so restart the sidecar: %w", b.Name, v.SchemaID(), err)
			}
			return fmt.Errorf("bundle %q rebinds id %s to another schema; %s", b.Name, v.SchemaID(), advice)
		}
		id, numbered := h.numbers[subjectVersion{v.Subject, v.Version}]
		if held, ok := serving.numbered(v.Subject, v.Version); ok {
			id, numbered = serving.idOf(held), true
		}
		if numbered && id.Number() != v.ID && !v.Replaced && !slices.Contains(givenUp[subjectVersion{v.Subject, v.Version}], id) {
			return fmt.Errorf("bundle %q rebinds subject %q, version %d from id %s to id %s; %s", b.Name, v.Subject, v.Version, id, v.SchemaID(), advice)
		}
	}
	return nil
}

// schemaOf returns a version that has an ID, or was the last to have it.
func (h *history) schemaOf(id contextID, serving *Set) (Version, bool) {
	if holders := serving.holders(id); len(holders) > 0 {
		return serving.value(holders[0]), true
	}
	was, ok := h.dropped[id]
	return Version{spooled: spooled{h.texts, was.span}, identity: was.identity}, ok
}

// drop copies a schema, so that the release which had it can go.
func (h *history) drop(id contextID, v Version, identity uint64) {
	var line lineWriter
	if whole, err := v.Load(); err == nil { // else only an identical schema will do
		line.version(&Version{Subject: v.Subject, Version: v.Version, Answer: whole.Answer, ByID: "{}", Schema: whole.Schema}, false)
	}
	h.dropped[id] = droppedSchema{span{h.texts.size(), int64(line.Len())}, identity}
	_, _ = h.texts.Write(line.Bytes())
}

// advance remembers a change of set, and returns the IDs that it drops.
func (h *history) advance(before, after *Set) (dropped []schema.ID) {
	for _, subject := range before.subjects {
		for _, held := range before.byNumber[subject.from:subject.to] {
			v := before.entry(held)
			if _, kept := after.numbered(subject.name, v.number); !kept {
				h.numbers[subjectVersion{subject.name, v.number}] = before.idOf(held)
			}
		}
	}
	for context, holders := range before.byID {
		for i, held := range holders {
			v := before.entry(held)
			isFirst := i == 0 || before.entry(holders[i-1]).id != v.id
			if id := (contextID{context, v.id}); isFirst && len(after.holders(id)) == 0 {
				h.drop(id, before.value(held), v.identity)
				dropped = append(dropped, before.idOf(held))
			}
		}
	}
	for _, b := range after.bundles {
		if b.Supersede && !slices.Contains(before.bundles, b) { // what it drops itself is of the old registry too
			h.forget()
		}
		h.highest[b.Name] = mark{b.Sequence, b.Digest, b.envelope}
	}
	slices.SortFunc(dropped, schema.ID.Compare)
	return dropped
}

// rekey reports whether the keys have changed. It forgets what a revoked key may
// have taught: with a stolen one, a thief could have set a sequence out of reach.
func (h *history) rekey(trust Trust) bool {
	keys := trust.ids()
	if slices.Equal(keys, h.keys) {
		return false
	}
	if slices.ContainsFunc(h.keys, func(key string) bool { return !slices.Contains(keys, key) }) {
		h.forget()
	}
	h.keys = keys
	maps.DeleteFunc(h.highest, func(_ string, m mark) bool {
		_, err := m.envelope.verify(trust)
		return err != nil
	})
	return true
}
