//go:build external && linux

package faults

import (
	"net/http"
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// filled returns a new registry, in which the same schemas have other IDs and numbers.
func (s *simulation) filled() model {
	m := newModel()
	m.Register(referenced, s.subjects[0].draft(0))
	for _, i := range s.random.Perm(len(s.subjects)) {
		own := s.subjects[i]
		drafts := own.drafts()
		for _, j := range s.random.Perm(len(drafts))[:min(len(drafts), 2+s.random.IntN(3))] {
			m.Register(own.name, drafts[j])
		}
	}
	for _, alias := range aliases {
		m.SetConfig(alias, `{"alias":"`+pick(s.random, aliasTargets)+`"}`)
	}
	return m
}

// novelDraft returns a schema that no registry has had.
func (s *simulation) novelDraft(own subject) schema.Definition {
	s.novel++
	return own.draft(draftsEach + s.novel)
}

// lacksBundledIDs reports whether a registry has not come as far as the released bundle.
func (s *simulation) lacksBundledIDs(m model) bool {
	return slices.ContainsFunc(s.shelf.released().Versions, func(v bundle.Version) bool {
		context, _ := schema.SplitSubject(v.Subject)
		return v.ID > m.MaxID(context)
	})
}

// replace puts another registry in this one's place.
func (s *simulation) replace(next model) {
	s.catchUp()
	endEarlier := s.endLoss
	s.endLoss = nil
	if s.lacksBundledIDs(next) {
		s.endLoss = s.diary.begin(dataLoss, grace)
	}
	released := s.shelf.released()
	_, epoch := s.oracle.clock()
	s.oracle.replace(next, func(old model) []int {
		if epoch != released.epoch {
			return nil // what the sidecars made of the registries in between is open
		}
		return s.stake(released, old)
	})
	s.event("the registry is replaced; it may look as if it had lost data: %v", s.endLoss != nil)
	if endEarlier != nil {
		s.forget()
		endEarlier()
	}
}

// stake returns the newest bundled ID of each subject, where no sidecar can take that for deleted.
func (s *simulation) stake(r *release, registry model) (ids []int) {
	for _, own := range s.subjects {
		versions := r.set.Versions(own.name)
		if len(versions) == 0 || own.name != bareName(own.name) || s.diary.holds(time.Now(), deleteIn(own.name)) {
			continue
		}
		newest := versions[len(versions)-1]
		live := registry.get(subjectPath(own.name)+"/versions/latest").Get("id").Int() == int64(newest.ID)
		highest := !slices.ContainsFunc(versions, func(v *bundle.Version) bool { return v.ID > newest.ID })
		if live && highest && !newest.Deleted && !slices.Contains(ids, newest.ID) {
			ids = append(ids, newest.ID)
		}
	}
	return ids
}

func isPlainID(q *question) bool { return q.kind == byID && q.subject == "" && q.id <= maxHintedID }

func (s *simulation) rebuild() {
	next := s.filled()
	if s.random.IntN(3) > 0 { // it has given out as many IDs as the old one, so it cannot pass for one that has lost data
		for i := 0; s.lacksBundledIDs(next); i++ {
			own := s.subjects[1+i%(len(s.subjects)-1)]
			added := next.Register(own.name, s.novelDraft(own))
			if i >= len(s.subjects) {
				next.Delete(own.name, added.Version, true)
			}
		}
	}
	s.replace(next)
	time.Sleep(ttl)
	s.probe(isPlainID)
}

func rebuild(s *simulation) func() {
	s.rebuild()
	if s.random.IntN(2) == 0 {
		s.event("a new pod starts with the old bundle")
		startNewPod(s)
		s.probe(isPlainID)
	}
	return s.release
}

// rebuildThenOutage lets the sidecars see a rebound ID, and then takes the registry away.
func rebuildThenOutage(s *simulation) func() {
	s.calmDown()
	change, _ := s.oracle.clock()
	s.rebuild()
	mend, answered := s.refuseConnections(), s.answeredSince(change)
	s.probe(func(q *question) bool { return q.kind.fixed() && answered(q) })
	return func() {
		mend()
		s.release()
	}
}

// restoreOldBackup goes back to before the last registrations, which the bundle has. Someone may reuse their IDs.
func restoreOldBackup(s *simulation) func() {
	s.makeWhole()
	backup, _, _ := s.oracle.backup()
	count, reuse := 1+s.random.IntN(4), s.random.IntN(3) == 0
	for _, own := range s.subjects[1 : 1+count] {
		s.oracle.change(own.name, func(m model) { m.register(own.name, s.novelDraft(own)) })
	}
	s.release()
	if reuse {
		own := pick(s.random, s.subjects[1:])
		backup.register(own.name, s.novelDraft(own))
	}
	s.event("the backup lacks %d registrations; an ID is reused: %v", count, reuse)
	return s.lose(backup)
}

func empty(s *simulation) func() {
	s.release()
	return s.lose(newModel())
}

// lose replaces the registry with less, and tries to register. Later all is
// restored, or a release with --supersede accepts the loss.
func (s *simulation) lose(rest model) (mend func()) {
	whole, change, _ := s.oracle.backup()
	answered, restore := s.answeredSince(change), s.random.IntN(2) == 0
	s.replace(rest)
	_, epoch := s.oracle.clock()
	time.Sleep(ttl + timeout)
	s.probe(func(q *question) bool { return q.kind != registration && answered(q) })
	own := s.subjects[1]
	for _, c := range s.sidecars() {
		s.send(c, alice, http.MethodPost, subjectPath(own.name)+"/versions", harness.Body(s.novelDraft(own)))
	}
	return func() {
		if _, now := s.oracle.clock(); now == epoch && restore {
			s.replace(whole)
			s.await(dataLoss)
			s.probe(answered)
		}
		s.release()
	}
}

// makeWhole mends a registry that no bundle can be pulled from.
func (s *simulation) makeWhole() {
	registry, _, _ := s.oracle.backup()
	if registry.get(subjectPath(referenced)+"/versions/1?deleted=true").Get("id").Int() == 1 {
		return
	}
	if s.endLoss != nil || registry.get("/schemas/ids/1").Get("schema").Exists() {
		s.replace(s.filled())
		return
	}
	s.putReferencedBack()
}
