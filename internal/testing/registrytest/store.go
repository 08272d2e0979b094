package registrytest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

const latest = -1

// A store is all that a registry holds. Subjects are spelled as qualify spells them.
type store struct {
	Options
	manner
	subjects     map[string]versions // in ascending order, never empty
	contexts     map[string]*space
	configs      settings
	modes        settings
	associations map[topicPart]string
	keks         map[string]kek
	deks         map[dekID]dek
	clock        int64 // the ts of the last write
}

// A space is the IDs of one context.
type space struct {
	byID   map[int]*content
	byGUID map[string]*content
	maxID  int
}

// A content is what an ID stands for.
type content struct {
	schema.Definition
	context string
	id      int
	guid    string
	uses    versions // oldest first, never empty
}

type version struct {
	*content
	schema.Definition // its content's, but for a twin
	subject           string
	number            int
	deleted           bool
	ts                int64
}

type versions []*version

func (all versions) where(keep func(*version) bool) versions {
	return slices.DeleteFunc(slices.Clone(all), func(v *version) bool { return !keep(v) })
}

// newest returns the last version that is live, or with deleted the last of all, or nil.
func (all versions) newest(deleted bool) *version {
	for _, v := range slices.Backward(all) {
		if deleted || !v.deleted {
			return v
		}
	}
	return nil
}

func newStore(options Options) *store {
	s := &store{
		Options:      options,
		manner:       options.manner(),
		keks:         map[string]kek{},
		deks:         map[dekID]dek{},
		subjects:     map[string]versions{},
		contexts:     map[string]*space{},
		configs:      settings{"": {"compatibilityLevel": "BACKWARD"}},
		modes:        settings{"": {"mode": "READWRITE"}},
		associations: map[topicPart]string{},
		clock:        1_750_000_000_000,
	}
	s.space(schema.DefaultContext)
	return s
}

// clone shares the settings' objects, which are replaced and never changed.
func (s *store) clone() *store {
	clone := newStore(s.Options)
	clone.configs, clone.modes = maps.Clone(s.configs), maps.Clone(s.modes)
	clone.associations, clone.clock = maps.Clone(s.associations), s.clock
	clone.keks, clone.deks = maps.Clone(s.keks), maps.Clone(s.deks)
	twins := map[*version]*version{}
	for name, old := range s.contexts {
		space := clone.space(name)
		space.maxID = old.maxID
		for id, held := range old.byID {
			c := *held
			c.uses = nil
			for _, v := range held.uses {
				twin := *v
				twin.content = &c
				twins[v], c.uses = &twin, append(c.uses, &twin)
			}
			space.byID[id] = &c
		}
		for guid, held := range old.byGUID {
			space.byGUID[guid] = space.byID[held.id]
		}
	}
	for subject, all := range s.subjects {
		for _, v := range all {
			clone.subjects[subject] = append(clone.subjects[subject], twins[v])
		}
	}
	return clone
}

// tick returns the time of a write.
func (s *store) tick() int64 {
	s.clock += 1000
	return s.clock
}

func (s *store) space(context string) *space {
	if s.contexts[context] == nil {
		s.contexts[context] = &space{byID: map[int]*content{}, byGUID: map[string]*content{}}
	}
	return s.contexts[context]
}

// contextNames has the default context first.
func (s *store) contextNames() []string { return slices.Sorted(maps.Keys(s.contexts)) }

func (s *store) split(subject string) (context, name string) {
	if s.noContexts {
		return schema.DefaultContext, subject
	}
	return schema.SplitSubject(subject)
}

func (s *store) qualify(context, subject string) string {
	if s.noContexts {
		return subject
	}
	return schema.Qualify(context, subject)
}

// searched returns the subjects that a read tries in turn: an unqualified one
// is looked for in every context.
func (s *store) searched(subject string) []string {
	if context, _ := s.split(subject); context != schema.DefaultContext || s.contextsApart {
		return []string{subject}
	}
	var subjects []string
	for _, context := range s.contextNames() {
		subjects = append(subjects, s.qualify(context, subject))
	}
	return subjects
}

func refusal(code int, format string, args ...any) error {
	return &schema.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func noSubject(subject string) error { return refusal(40401, "Subject '%s' not found.", subject) }

func (s *store) version(subject string, number int, deleted bool) (*version, error) {
	all := s.subjects[subject]
	if v := all.newest(false); v != nil && number == latest {
		return v, nil
	}
	if i, ok := all.index(number); ok && (deleted || !all[i].deleted) {
		return all[i], nil
	}
	if all.newest(deleted) == nil {
		return nil, noSubject(subject)
	}
	return nil, refusal(40402, "Version %d not found.", number)
}

func (all versions) index(number int) (int, bool) {
	return slices.BinarySearchFunc(all, number, func(v *version, number int) int { return cmp.Compare(v.number, number) })
}

// byID returns the use of an ID that the subject, which is only a hint, leads to.
func (s *store) byID(id int, hint string) (*version, error) {
	uses := func(context string) versions {
		if space := s.contexts[context]; space != nil && space.byID[id] != nil {
			return space.byID[id].uses
		}
		return nil
	}
	context, name := s.split(hint)
	if name != "" {
		for _, subject := range s.searched(hint) {
			own, _ := s.split(subject)
			if held := uses(own).where(func(v *version) bool { return v.subject == subject }); len(held) > 0 {
				return cmp.Or(held.newest(false), held.newest(true)), nil
			}
		}
	}
	if held := uses(context); len(held) > 0 && (name == "" || context == schema.DefaultContext) {
		held = held.where(func(v *version) bool { return v.subject == held[0].subject }) // the first that the ID's list names
		return cmp.Or(held.newest(false), held.newest(true)), nil
	}
	return nil, refusal(40403, "Schema %d not found", id)
}

// byGUID returns the schema's content in each context that has it.
func (s *store) byGUID(guid string) []*content {
	if guid = strings.ToLower(guid); len(guid) == 32 {
		guid = strings.Join([]string{guid[:8], guid[8:12], guid[12:16], guid[16:20], guid[20:]}, "-")
	}
	var found []*content
	for _, context := range s.contextNames() {
		if c := s.contexts[context].byGUID[guid]; c != nil {
			found = append(found, c)
		}
	}
	return found
}

// add stores a definition as it is. An id or a number of zero means the next.
func (s *store) add(subject string, d schema.Definition, id, number int) (*version, error) {
	d.Type = d.Language()
	context, _ := s.split(subject)
	space, guid, all := s.space(context), d.GUID(), s.subjects[subject]
	if s.twinsShareID {
		guid = schema.Definition{Text: d.Text, References: d.References}.GUID()
	}
	if last := all.newest(true); number == 0 && last != nil {
		number = last.number + 1
	}
	number = max(number, 1)
	place, taken := all.index(number)
	if taken {
		return nil, refusal(42205, "Version %d of subject %s exists", number, subject)
	}
	c := space.byGUID[guid]
	if id != 0 {
		if c = space.byID[id]; c != nil && c.guid != guid {
			return nil, refusal(42205, "Overwrite new schema with id %d is not permitted.", id)
		}
	}
	if c == nil {
		c = &content{Definition: d, context: context, id: cmp.Or(id, space.maxID+1), guid: guid}
		space.byID[c.id], space.byGUID[guid], space.maxID = c, c, max(space.maxID, c.id)
	}
	v := &version{content: c, Definition: d, subject: subject, number: number, ts: s.tick()}
	c.uses, s.subjects[subject] = append(c.uses, v), slices.Insert(all, place, v)
	return v, nil
}

func (s *store) remove(doomed versions, permanent bool) {
	for _, v := range doomed {
		if v.deleted, v.ts = true, s.tick(); !permanent {
			continue
		}
		other := func(kept *version) bool { return kept != v }
		if s.subjects[v.subject] = s.subjects[v.subject].where(other); len(s.subjects[v.subject]) == 0 {
			delete(s.subjects, v.subject)
		}
		if v.uses = v.uses.where(other); len(v.uses) == 0 {
			delete(s.contexts[v.context].byID, v.id)
			delete(s.contexts[v.context].byGUID, v.guid)
		}
	}
}

// referrers returns the IDs that refer to a version.
func (s *store) referrers(target *version, deleted bool) []int {
	var ids []int
	for _, space := range s.contexts {
		for _, c := range space.byID {
			if c.uses.newest(deleted) != nil && slices.ContainsFunc(c.References, func(r schema.Reference) bool {
				return r.Version == target.number && s.qualify(c.context, r.Subject) == target.subject
			}) {
				ids = append(ids, c.id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func (s *store) describe(v *version) schema.Version {
	described := schema.Version{Subject: v.subject, Version: v.number, ID: v.id, Deleted: v.deleted, Definition: v.Definition}
	if s.has(guids) {
		described.GUID = v.guid
	}
	return described
}
