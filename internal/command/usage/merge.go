package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// subjects holds subjects by their names.
type subjects map[string]*Subject

// merge takes over the contracts, and adds to them what was seen.
func merge(contracts []Subject, hasCatalog bool, seen Observation, wanted func(subject string) bool) Report {
	r := Report{
		Source: seen.Source, At: seen.At, Sidecars: seen.Sidecars, Caveat: Caveat, hasCatalog: hasCatalog,
		doubt:    strings.Join(seen.doubts(), "; and "),
		Subjects: []*Subject{}, Warnings: append([]string{}, seen.Warnings...),
	}
	if seen.Window > 0 {
		r.Since = Span(seen.Window)
	}
	all := subjects{}
	r.all = all
	for i := range contracts {
		all[contracts[i].Name] = &contracts[i]
		contracts[i].declare()
	}
	var foreign []string
	for _, sighting := range seen.Sightings {
		switch {
		case sighting.isOverflow():
		case sighting.Version == 0:
			r.loose = append(r.loose, sighting)
		default:
			s := all.subject(sighting.Subject)
			v := s.version(sighting.Version)
			if v.ID = cmp.Or(v.ID, sighting.ID); sighting.ID != "" && v.ID != sighting.ID && wanted(s.Name) {
				foreign = append(foreign, s.ref(v).String())
			}
			s.credit(v, sighting)
		}
	}
	if len(foreign) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s has more than one id, and all their users are shown under one. It was deleted and registered again, or the metrics come from several registries; see --label.", slices.Min(foreign)))
	}
	if r.doubt != "" {
		r.Warnings = append(r.Warnings, "No version is called unused, because "+r.doubt+".")
	} else if seen.Source == "" {
		r.doubt = "no metrics were read"
	}
	r.Unattributed = all.attribute(r.loose)

	sorted := slices.SortedFunc(maps.Values(all), func(a, b *Subject) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range sorted {
		for _, v := range s.Versions {
			r.judge(s, v)
		}
	}
	all.link(sorted)
	r.Subjects = append(r.Subjects, slices.DeleteFunc(sorted, func(s *Subject) bool { return !wanted(s.Name) })...)
	return r
}

func (all subjects) subject(name string) *Subject {
	if all[name] == nil {
		all[name] = &Subject{Name: name}
	}
	return all[name]
}

// version returns a version, or nil.
func (all subjects) version(ref catalog.Ref) *Version {
	if s := all[ref.Subject]; s != nil {
		return s.Version(ref.Version)
	}
	return nil
}

// version returns a version, which it adds if need be.
func (s *Subject) version(number int) *Version {
	at, found := s.search(number)
	if !found {
		s.Versions = slices.Insert(s.Versions, at, &Version{Number: number})
	}
	return s.Versions[at]
}

// user returns a user of a version, which it adds if need be.
func (s *Subject) user(v *Version, workload string, role Role) *User {
	at, found := slices.BinarySearchFunc(v.Users, &User{Workload: workload, Role: role}, func(a, b *User) int {
		order := []Role{Writer, Reader, Either}
		return cmp.Or(slices.Index(order, a.Role)-slices.Index(order, b.Role), cmp.Compare(a.Workload, b.Workload))
	})
	if !found {
		u := &User{Workload: workload, Role: role, Inferred: true, pods: map[string]bool{}}
		if own, declared := s.consumers[workload]; role != Writer && declared {
			u.OwnVersion = strconv.Itoa(own)
		} else if role != Writer {
			u.OwnVersion = ownUnknown
		}
		v.Users = slices.Insert(v.Users, at, u)
	}
	return v.Users[at]
}

func (s *Subject) declare() {
	for role, workloads := range map[Role]map[string]int{Writer: s.producers, Reader: s.consumers} {
		for workload, number := range workloads {
			u := s.user(s.version(number), workload, role)
			u.Declared, u.Inferred = true, false
		}
	}
}

func (s *Subject) credit(v *Version, sighting Sighting) {
	s.sighted = true
	u := s.user(v, sighting.Workload, s.role(sighting))
	u.Via = sortedSet(append(u.Via, sighting.Via))
	if !u.pods[sighting.Pod] {
		u.pods[sighting.Pod] = true
		u.Pods++
		if sighting.Running {
			u.Running++
		}
	}
	if sighting.LastSeen.After(u.LastSeen) {
		u.LastSeen = sighting.LastSeen
	}
}

// role infers a role. A deserializer asks for the ID in a message, and a
// serializer for the ID of its schema. Both may ask for latest, and both fetch
// references by version, so there the bundle's word counts if it has one.
func (s *Subject) role(sighting Sighting) Role {
	_, produces := s.producers[sighting.Workload]
	_, consumes := s.consumers[sighting.Workload]
	switch {
	case sighting.Via == "id":
		return Reader
	case sighting.Via == "lookup" || sighting.Via == "register" || produces && !consumes:
		return Writer
	case consumes && !produces:
		return Reader
	case sighting.Via == "latest":
		return Writer
	}
	return Either
}

// attribute credits each ID to every version that has it, and returns the IDs that none has.
func (all subjects) attribute(loose []Sighting) []Unattributed {
	holders := map[schema.ID][]catalog.Ref{}
	for _, s := range all {
		for _, v := range s.Versions {
			holders[v.ID] = append(holders[v.ID], s.ref(v))
		}
	}
	delete(holders, "")
	left := []Unattributed{}
	for _, sighting := range loose {
		placed := false
		for _, ref := range holders[sighting.ID] {
			if s := all[ref.Subject]; sighting.mayBe(s.Name) {
				s.credit(s.Version(ref.Version), sighting)
				placed = true
			}
		}
		if placed {
			continue
		}
		id := Unattributed{ID: cmp.Or(sighting.ID, noID), Context: sighting.Subject}
		at, found := slices.BinarySearchFunc(left, id, func(a, b Unattributed) int { return cmp.Or(a.ID.Compare(b.ID), cmp.Compare(a.Context, b.Context)) })
		if !found {
			left = slices.Insert(left, at, id)
		}
		left[at].Workloads = sortedSet(append(left[at].Workloads, sighting.Workload))
	}
	return left
}

// judge sets a version's status from its own users.
func (r *Report) judge(s *Subject, v *Version) {
	if v.Users == nil {
		v.Users = []*User{}
	}
	switch {
	case slices.ContainsFunc(v.Users, func(u *User) bool { return u.Pods > 0 }):
		v.Status = InUse
	case len(v.Users) > 0:
		v.Status = Declared
	default:
		if v.Status, v.Reason = Unused, r.doubtOn(s, v); v.Reason != "" {
			v.Status = Unknown
		}
	}
}

// doubtOn returns why a version with no users may have some, if it may.
func (r *Report) doubtOn(s *Subject, v *Version) string {
	if r.doubt != "" {
		return r.doubt
	}
	for _, sighting := range r.loose {
		// A version whose ID is known has been credited with it already.
		if (v.ID == "" || sighting.ID == "") && sighting.mayBe(s.Name) &&
			!slices.ContainsFunc(s.Versions, func(other *Version) bool { return other.ID != "" && other.ID == sighting.ID }) {
			return r.unplaced(sighting.Workload, cmp.Or(sighting.ID, noID), sighting.Subject)
		}
	}
	if !s.sighted {
		return "no sidecar reports any use of this subject"
	}
	return ""
}

// link notes who refers to each version, and passes need and doubt along the references.
func (all subjects) link(sorted []*Subject) {
	var queue []catalog.Ref
	for _, s := range sorted {
		for _, v := range s.Versions {
			for _, ref := range v.References {
				if to := all.version(ref); to != nil {
					to.ReferencedBy = append(to.ReferencedBy, s.ref(v))
				}
			}
			queue = append(queue, s.ref(v))
		}
	}
	for i := 0; i < len(queue); i++ {
		from := all.version(queue[i])
		for _, ref := range from.References {
			switch to := all.version(ref); {
			case to == nil || to.Needed():
				continue
			case from.Needed() || from.Number == all[queue[i].Subject].Active:
				to.Status, to.Reason = Referenced, queue[i].String()+" refers to it"
			case from.Status == Unknown && to.Status == Unused:
				to.Status, to.Reason = Unknown, queue[i].String()+" refers to it, and may be in use"
			default:
				continue
			}
			queue = append(queue, ref)
		}
	}
}
