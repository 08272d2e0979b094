package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/schema"
)

// Caveat is what no metric can show. Every report says it.
const Caveat = "Messages still stored in topics are not seen, nor are clients that have no sidecar."

// A Report is who uses which version.
type Report struct {
	Source   string     `json:"source,omitempty"` // empty if no metrics were read
	At       time.Time  `json:"at,omitzero"`
	Since    string     `json:"since,omitempty"`
	Sidecars int        `json:"sidecars"`
	Subjects []*Subject `json:"subjects"` // sorted
	// Unattributed holds the IDs in use that belong to no version that is known here.
	Unattributed []Unattributed `json:"unattributed"`
	Warnings     []string       `json:"warnings"`
	Caveat       string         `json:"caveat"`

	all        subjects // with those that were not asked for, which may refer to the others
	hasCatalog bool
	doubt      string     // why no version of any subject can be called unused
	loose      []Sighting // every one that has no version
}

// noID stands in a report for an ID that the sidecar does not know either.
const noID schema.ID = "0"

// An Unattributed ID is one that a sidecar served without learning its version.
type Unattributed struct {
	ID        schema.ID `json:"id"`
	Context   string    `json:"context,omitempty"`
	Workloads []string  `json:"workloads"`
}

// A Subject is a contract with its users.
type Subject struct {
	Name     string     `json:"subject"`
	Owner    string     `json:"owner,omitempty"`
	Active   int        `json:"active,omitempty"`
	Versions []*Version `json:"versions"` // in ascending order

	producers, consumers map[string]int
	sighted              bool
}

// Status is what is known of a version's use.
type Status string

// The statuses. A version has the first that applies.
const (
	InUse      Status = "in use"     // a sidecar served it
	Declared   Status = "declared"   // a bundle names a workload that is built against it
	Referenced Status = "referenced" // a version that is needed refers to it
	Unknown    Status = "unknown"    // nobody was seen, but somebody may have been missed
	Unused     Status = "unused"
)

// A Version is one version with its users.
type Version struct {
	Number int       `json:"version"`
	ID     schema.ID `json:"id,omitempty"`
	// Type is empty if the bundles or the registry do not list the version.
	Type         schema.Type   `json:"type,omitempty"`
	State        bundle.State  `json:"state,omitempty"`
	Deleted      bool          `json:"deleted,omitempty"`
	Note         string        `json:"note,omitempty"`
	References   []catalog.Ref `json:"references,omitempty"`
	ReferencedBy []catalog.Ref `json:"referencedBy,omitempty"`
	Status       Status        `json:"status"`
	Reason       string        `json:"reason,omitempty"` // for Referenced and Unknown
	Users        []*User       `json:"users"`            // writers first, then by name
}

// Needed reports whether somebody is known to depend on the version.
func (v *Version) Needed() bool {
	return v.Status == InUse || v.Status == Declared || v.Status == Referenced
}

// isWritable reports whether the catalog lists the version, and lets producers use it.
func (v *Version) isWritable() bool { return v.Type != "" && v.State == "" && !v.Deleted }

// isOver reports whether producers can no longer use the version.
func (v *Version) isOver() bool { return v.State == bundle.Retired || v.Deleted }

// Role is what a workload does with a version.
type Role string

// The roles.
const (
	Writer Role = "writer"
	Reader Role = "reader"
	Either Role = "unknown"
)

// A User is a workload in one role.
type User struct {
	Workload string `json:"workload"`
	Role     Role   `json:"role"`
	// Declared is set if a bundle gives the workload this role and version.
	// If not, the role is inferred from Via.
	Declared bool     `json:"declared"`
	Inferred bool     `json:"inferred"`
	Via      []string `json:"via,omitempty"` // empty if it was never seen
	// OwnVersion is the version that a reader is built against: a number, or "unknown".
	OwnVersion string    `json:"ownVersion,omitempty"`
	Pods       int       `json:"pods"`    // in the whole window
	Running    int       `json:"running"` // of those, now
	LastSeen   time.Time `json:"lastSeen,omitzero"`

	pods map[string]bool
}

// ownUnknown is the OwnVersion of a reader that no bundle declares.
const ownUnknown = "unknown"

// Subject returns the subject of that name, or nil.
func (r *Report) Subject(name string) *Subject {
	name = schema.Qualify(schema.DefaultContext, name)
	if at, found := slices.BinarySearchFunc(r.Subjects, name, func(s *Subject, name string) int { return cmp.Compare(s.Name, name) }); found {
		return r.Subjects[at]
	}
	return nil
}

// KeepOwners drops the subjects of other owners, whatever the letter case. It fails if an owner has none.
func (r *Report) KeepOwners(owners []string) error {
	var others []string
	owned := func(s *Subject, owner string) bool { return s.Owner != "" && strings.EqualFold(s.Owner, owner) }
	for _, s := range r.Subjects {
		if s.Owner != "" {
			others = append(others, s.Owner)
		}
	}
	for _, owner := range owners {
		if !slices.ContainsFunc(r.Subjects, func(s *Subject) bool { return owned(s, owner) }) {
			return fmt.Errorf("none of these subjects has the owner %q; they have %s", owner, cmp.Or(List(sortedSet(others)), "no owner: schemacar.yaml gives one"))
		}
	}
	r.Subjects = slices.DeleteFunc(r.Subjects, func(s *Subject) bool {
		return !slices.ContainsFunc(owners, func(owner string) bool { return owned(s, owner) })
	})
	return nil
}

// Unmatched returns the globs that fit none of the subjects.
func (r *Report) Unmatched(globs []string) []string {
	return slices.DeleteFunc(slices.Clone(globs), func(pattern string) bool {
		return slices.ContainsFunc(r.Subjects, func(s *Subject) bool { return glob.Match(strings.TrimPrefix(pattern, ":.:"), s.Name) })
	})
}

// InDoubt reports whether the metrics have a flaw that lets no version be called unused.
func (r *Report) InDoubt() bool { return r.doubt != "" }

// latest returns the version that latest means: the active one, or else the newest writable one, or 0.
func (s *Subject) latest() int {
	for _, v := range slices.Backward(s.Versions) {
		if v.isWritable() {
			return cmp.Or(s.Active, v.Number)
		}
	}
	return s.Active
}

// Version returns the version of that number, or nil.
func (s *Subject) Version(number int) *Version {
	if at, found := s.search(number); found {
		return s.Versions[at]
	}
	return nil
}

func (s *Subject) ref(v *Version) catalog.Ref { return catalog.Ref{Subject: s.Name, Version: v.Number} }

func (s *Subject) search(number int) (int, bool) {
	return slices.BinarySearchFunc(s.Versions, number, func(v *Version, number int) int { return v.Number - number })
}

// UndeclaredReaders returns the workloads that may read the subject, and whose own version is not known.
func (s *Subject) UndeclaredReaders() []string {
	var names []string
	for _, v := range s.Versions {
		names = append(names, v.Workloads(func(u *User) bool { return u.OwnVersion == ownUnknown })...)
	}
	return sortedSet(names)
}

// Workloads returns the names of the version's users that pass a test, sorted.
func (v *Version) Workloads(test func(*User) bool) []string {
	var names []string
	for _, u := range v.Users {
		if test(u) {
			names = append(names, u.Workload)
		}
	}
	return sortedSet(names)
}

func (v *Version) everybody() []string { return v.Workloads(func(*User) bool { return true }) }

func (v *Version) writers() []string {
	return v.Workloads(func(u *User) bool { return u.Role == Writer })
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
