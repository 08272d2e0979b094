package bundle

// Afresh is what a Watcher would make of its sources if it started now, with no last good copies.
type Afresh struct {
	Bundles    []*Bundle
	Incomplete bool // as in Status
	// Fatal names the sources that would end its start, and Skipped those that it would start without.
	Fatal, Skipped []string
	// Remote names the sources that it would have to download Bundles from.
	Remote []string
}

// Afresh goes by the last attempt at each source.
func (w *Watcher) Afresh() (a Afresh) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keys.err != nil {
		a.Fatal = append(a.Fatal, "the trusted keys")
	}
	for _, s := range w.sources {
		switch {
		case s.err == nil && !s.lacks():
			for _, b := range s.serving {
				a.Bundles = append(a.Bundles, b.Bundle)
			}
			if s.wake != nil {
				a.Remote = append(a.Remote, s.name)
			}
		case s.optional || isUnfetched(s.err):
			a.Skipped, a.Incomplete = append(a.Skipped, s.name), a.Incomplete || !s.optional || !w.config.HasUpstream
		default:
			a.Fatal, a.Incomplete = append(a.Fatal, s.name), true
		}
	}
	return a
}
