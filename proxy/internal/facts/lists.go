package facts

import "slices"

// Unlisted says that the registry was seen to differ from the bundles in the subject Name, or with no Name
// anywhere. Value is the number of a version that they lack, -1 if they lack the subject, and else 0.
const Unlisted Kind = "unlisted"

// All returns the facts of some kinds, in no order.
func (b *Book) All(kinds ...Kind) (found []Fact) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, f := range b.all {
		if slices.Contains(kinds, f.Kind) && !b.void(f) {
			found = append(found, f)
		}
	}
	return found
}
