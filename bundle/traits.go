package bundle

import (
	"crypto/sha256"
	"encoding/base64"
	"reflect"
	"slices"
	"time"
)

// Traits is what a pull found out about the registry as a whole. What it could not find out is zero.
type Traits struct {
	// Cluster is the ID by which callers name this logical registry.
	Cluster string `json:"cluster,omitempty"`
	// Withholds says whether it gives the newer fields only to a caller that asks for them.
	Withholds *bool `json:"withholds,omitempty"`
	// NoAssociations says that it lacks that route, so no topic has any.
	NoAssociations bool `json:"noAssociations,omitempty"`
	// OwnRules says that it has neither an ID nor contexts, as Karapace, and so may tell schemas apart otherwise than Confluent.
	OwnRules bool `json:"ownRules,omitempty"`
	// Elsewhere has, sorted, the NameDigest of each name by which the registry may
	// leave the default context: its aliases, and the subjects of its other contexts.
	Elsewhere []string `json:"elsewhere,omitzero"`
	// Coverage is about this bundle alone, so a Set's says nothing.
	Coverage Coverage `json:"coverage,omitzero"`
	// HighestIDs has, for each context, the highest ID that was given out. Only a mirror has these three.
	HighestIDs map[string]int `json:"highestIds,omitempty"`
	// Swept is when all of a mirror was last compared with the registry, and Superseded when it was begun anew.
	Swept      time.Time `json:"swept,omitzero"`
	Superseded time.Time `json:"superseded,omitzero"`
	// Observed is copied from the bundle's header when it is read.
	Observed time.Time `json:"-"`
}

// traitsURI names the snapshot that holds the traits. It is no route, so no request reaches it.
const traitsURI = "traits"

func (t Traits) known() bool { return !reflect.ValueOf(t).IsZero() }

// NameDigest stands for the name of a subject that a pod has no business to see.
func NameDigest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// Traits returns those of the latest bundle that has any.
func (s *Set) Traits() *Traits { return &s.traits }

// StaysInDefault reports whether the registry was seen to have nothing under a name outside the default context.
func (s *Set) StaysInDefault(name string) bool {
	_, listed := slices.BinarySearch(s.traits.Elsewhere, NameDigest(name))
	return s.singleContext || s.traits.Elsewhere != nil && !listed
}
