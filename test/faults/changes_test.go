//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// register may be refused, as when the version that a draft refers to is lost.
func (m model) register(subject string, d schema.Definition) {
	m.ask(http.MethodPost, subjectPath(subject)+"/versions", harness.Body(d))
}

// writeElsewhere changes the registry behind the sidecars' backs.
func writeElsewhere(s *simulation) func() {
	for range 6 {
		own := pick(s.random, s.subjects[1:])
		path, action, draft := subjectPath(own.name), s.random.IntN(10), pick(s.random, own.drafts())
		if action < 9 {
			path += fmt.Sprint("/versions/", pick(s.random, []string{"1", "2", "3", "4", "5", "latest"}))
		}
		s.oracle.change(own.name, func(m model) {
			if action < 5 {
				m.register(own.name, draft)
				return
			}
			m.ask(http.MethodDelete, path, "")
			if action%2 == 1 {
				m.ask(http.MethodDelete, path+"?permanent=true", "")
			}
		})
	}
	return nil
}

// probeAround asks about one subject before a change, so that the sidecars hold the answers, and again once --ttl has passed.
func (s *simulation) probeAround(subject string, kinds []kind, change func(model)) {
	before, _ := s.oracle.clock()
	answered := s.answeredSince(before)
	bears := func(q *question) bool { return q.subject == subject && slices.Contains(kinds, q.kind) && answered(q) }
	s.probe(bears)
	s.oracle.change(subject, change)
	time.Sleep(ttl)
	s.probe(bears)
}

func moveAlias(s *simulation) func() {
	alias, target := pick(s.random, aliases), pick(s.random, aliasTargets)
	s.event("%s stands for %s", alias, target)
	s.probeAround(alias, []kind{byNumber, byText, byLatest, list}, func(m model) { m.SetConfig(alias, `{"alias":"`+target+`"}`) })
	return nil
}

// addRules gives a subject a config under which registering a schema that it holds makes a new version.
func addRules(s *simulation) func() {
	name := pick(s.random, s.subjects[1:]).name
	config := pick(s.random, []string{
		`{"defaultRuleSet":{"domainRules":[{"name":"encrypt","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"]}]}}`,
		`{"overrideMetadata":{"properties":{"owner":"platform"}}}`,
	})
	s.event("%s gets the config %s", name, config)
	s.probeAround(name, []kind{registration}, func(m model) { m.SetConfig(name, config) })
	return func() {
		s.event("%s loses its config", name)
		s.oracle.change(name, func(m model) { m.ask(http.MethodDelete, "/config"+subjectPath(name)[len("/subjects"):], "") })
	}
}

// loseReferenced takes away the version that others refer to, as no route of the registry would.
func loseReferenced(s *simulation) func() {
	permanent := s.random.IntN(2) == 0
	_, epoch := s.oracle.clock()
	s.event("permanent: %v", permanent)
	s.probeAround(referenced, []kind{byNumber, byText, byLatest}, func(m model) { m.Delete(referenced, 0, permanent) })
	return func() {
		if _, now := s.oracle.clock(); now == epoch && s.endLoss == nil {
			s.putReferencedBack()
		}
	}
}

func (s *simulation) putReferencedBack() {
	s.event("the referenced version is back")
	s.oracle.change(referenced, func(m model) {
		m.Delete(referenced, 0, true)
		m.Import(schema.Version{Subject: referenced, Version: 1, ID: 1, Definition: s.subjects[0].draft(0)})
	})
}

// deleteThenOutage deletes a version through a sidecar, which must not give it again though it cannot ask.
func deleteThenOutage(s *simulation) func() {
	s.catchUp()
	s.calmDown()
	c, name, lose := pick(s.random, s.sidecars()), pick(s.random, s.subjects[1:]).name, s.random.IntN(3) > 0
	registry, change, _ := s.oracle.backup()
	number := registry.get(subjectPath(name) + "/versions/latest").Get("version").Int()
	answered := s.answeredSince(change)
	bears := func(q *question) bool { return q.subject == name && q.kind != byID && answered(q) }
	s.probe(bears)
	s.event("%s deletes %s:%d; the answer is lost: %v", c.name, name, number, lose)
	s.loseDeletes.Store(lose)
	s.remove(c, alice, name, fmt.Sprint("/versions/", number))
	s.loseDeletes.Store(false)
	mend := s.refuseConnections()
	s.probe(bears)
	return mend
}
