package schema

import (
	"crypto/sha256"
	"sync"
)

// maxPrints keeps a Prints at about 2 MiB.
const maxPrints = 1 << 14

// A print is the hash of a text, or of a form that is equal for all its spellings.
type fingerprint [sha256.Size]byte

// Prints remembers a fingerprint of each text that lookups have parsed, so that
// a held version is parsed once and not on each miss. Its size is bounded, and
// any number of goroutines may use it. A nil Prints remembers nothing.
type Prints struct {
	mu    sync.Mutex
	known map[fingerprint]fingerprint
}

// NewPrints returns an empty Prints.
func NewPrints() *Prints { return &Prints{known: map[fingerprint]fingerprint{}} }
