package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// A view is the bundles, and the facts that overrule them, at one moment. It
// never changes, so an answer made from one view never mixes two releases.
type view struct {
	epoch uint64 // differs between any two views
	memo  *memo
	set   *bundle.Set
	// incomplete means that some --bundle has nothing to serve.
	incomplete bool
	facts      facts
	factsStamp string // of the stored facts, when they were last merged
}

// update publishes a changed copy of the view.
func (s *sidecar) update(change func(*view)) {
	s.updating.Lock()
	defer s.updating.Unlock()
	next := *s.view.Load()
	next.epoch, next.memo = next.epoch+1, newMemo()
	change(&next)
	s.view.Store(&next)
}

// target returns the subject that the registry answers for: an alias's target, or else the subject.
func (v *view) target(subject string) string {
	record := v.set.Subject(subject)
	if record == nil || record.Alias == "" || v.facts.at(configChanged, subject, 0) > record.Observed.UnixNano() {
		return subject
	}
	context, _ := schema.SplitSubject(subject)
	return schema.Qualify(context, record.Alias)
}

// ambiguous reports whether the registry was seen to bind a bundled ID to another schema.
func (v *view) ambiguous(context string, id int) bool {
	context = cmp.Or(context, schema.DefaultContext)
	theirs := v.facts[factKey{drifted, context, id}].Value
	if theirs == "" {
		return false
	}
	holders := v.set.Holders(context, id)
	return len(holders) > 0 && fingerprint(definitionByID(holders[0])) != theirs
}

// drift returns the ambiguous IDs.
func (v *view) drift() []about {
	ids := []about{}
	for key := range v.facts {
		if key.Kind == drifted && v.ambiguous(key.Name, key.Number) {
			ids = append(ids, about{Context: key.Name, ID: key.Number})
		}
	}
	return sortedIDs(ids)
}

// definitionByID is what the registry said by ID, which may have fewer fields than what it said by number.
func definitionByID(v *bundle.Version) schema.Definition {
	decoded, _ := (&reply{body: v.ByID, text: v.Schema}).decode()
	return decoded.Definition
}

func fingerprint(d schema.Definition) string {
	d.Type = d.Language()
	encoded, _ := json.Marshal(d)
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
