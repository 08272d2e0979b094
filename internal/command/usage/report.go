package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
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

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
