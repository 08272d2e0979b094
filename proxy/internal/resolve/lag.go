package resolve

import "github.com/schemacar/schemacar/proxy/internal/query"

// Pinned returns the version that a subject is pinned to, and the registry's latest as last seen. Both are 0 if there is no pin.
func (v *View) Pinned(subject string) (pin, latest int) {
	record := v.Set.Subject(subject)
	if record == nil || record.Active == 0 {
		return 0, 0
	}
	if list, ok := v.Find(query.Of(query.Versions, subject)); ok {
		return record.Active, highestIn(list)
	}
	return record.Active, max(record.Latest, v.cached.Subject(subject).Highest)
}
