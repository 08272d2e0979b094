package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// history is what a running sidecar remembers of earlier releases, so that no
// detour, such as an empty folder or a release that drops an ID, leads back to
// an older sequence or to another schema under a known ID.
type history struct {
	minimum map[string]int64
	highest map[string]mark
	dropped map[contextID]*Version
	numbers map[subjectVersion]int // the IDs of dropped versions
	keys    []string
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

func newHistory(minimum map[string]int64) history {
	return history{minimum: minimum, highest: map[string]mark{}, dropped: map[contextID]*Version{}, numbers: map[subjectVersion]int{}}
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
	if b.Supersede {
		return nil
	}
	const advice = "if the registry was rebuilt, release it with --supersede"
	givenUp := map[subjectVersion][]int{}
	for _, v := range b.Versions {
		if place := (subjectVersion{v.Subject, v.Version}); v.Replaced {
			givenUp[place] = append(givenUp[place], v.ID)
		}
	}
	for i := range b.Versions {
		v := &b.Versions[i]
		known := h.dropped[v.contextID()]
		if holders := serving.holders[v.contextID()]; len(holders) > 0 {
			known = holders[0]
		}
		if known != nil && !known.SameSchema(v) {
			return fmt.Errorf("bundle %q rebinds id %d to another schema; %s", b.Name, v.ID, advice)
		}
		id, numbered := h.numbers[subjectVersion{v.Subject, v.Version}]
		if held := serving.Version(v.Subject, v.Version); held != nil {
			id, numbered = held.ID, true
		}
		if numbered && id != v.ID && !v.Replaced && !slices.Contains(givenUp[subjectVersion{v.Subject, v.Version}], id) {
			return fmt.Errorf("bundle %q rebinds subject %q, version %d from id %d to id %d; %s", b.Name, v.Subject, v.Version, id, v.ID, advice)
		}
	}
	return nil
}

// advance remembers a change of set, and returns the IDs that it drops.
func (h *history) advance(before, after *Set) (dropped []int) {
	// The strings are copied, or they would keep the whole of the old payload alive.
	for _, versions := range before.versions {
		for _, v := range versions {
			if after.Version(v.Subject, v.Version) == nil {
				h.numbers[subjectVersion{strings.Clone(v.Subject), v.Version}] = v.ID
			}
		}
	}
	for key, holders := range before.holders {
		if len(after.holders[key]) == 0 {
			key.context = strings.Clone(key.context)
			h.dropped[key] = &Version{Answer: strings.Clone(holders[0].Answer), Schema: strings.Clone(holders[0].Schema)}
			dropped = append(dropped, key.id)
		}
	}
	for _, b := range after.bundles {
		if b.Supersede && !slices.Contains(before.bundles, b) { // what it drops itself is of the old registry too
			clear(h.dropped)
			clear(h.numbers)
		}
		h.highest[b.Name] = mark{b.Sequence, b.Digest, b.envelope}
	}
	slices.Sort(dropped)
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
		clear(h.dropped)
		clear(h.numbers)
	}
	h.keys = keys
	maps.DeleteFunc(h.highest, func(_ string, m mark) bool {
		_, err := m.envelope.verify(trust)
		return err != nil
	})
	return true
}
