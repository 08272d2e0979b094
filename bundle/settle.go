package bundle

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// restore makes a first set of the last good copies. They are what a restarted
// sidecar was serving, so what its sources now offer is judged against them.
func (w *Watcher) restore() {
	for _, s := range w.sources {
		for _, offered := range s.offer {
			w.config.Registry = cmp.Or(w.config.Registry, offered.Registry)
		}
	}
	copies := map[*source][]verified{}
	for _, s := range w.sources {
		copies[s], s.serving = s.serving, nil
	}
	for _, s := range w.sources {
		if len(copies[s]) == 0 {
			continue
		}
		if err := w.admit(map[*source][]verified{s: copies[s]}); err != nil {
			w.config.Log.Warn("the last good copy of a bundle is not used", "source", s.name, "error", err)
		}
	}
}

// settle drops what the keys no longer vouch for, takes the offers that fit,
// and publishes the result in one step.
func (w *Watcher) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.status.Load()
	w.revoke()
	offers := map[*source][]verified{}
	for _, s := range w.sources {
		if s.offer != nil {
			offers[s] = s.offer
		}
	}
	// Some releases fit only together. Failing that, one must not hold up another.
	together := len(offers) > 1 && w.admit(offers) == nil
	for _, s := range w.sources {
		if s.offer == nil {
			continue
		}
		var err error
		if !together {
			err = w.admit(map[*source][]verified{s: s.offer})
		}
		if err != nil && !s.optional && w.displaceOptional(s) {
			err = nil
		}
		w.conclude(s, err)
	}

	next := Status{Set: w.set, Registry: w.config.Registry}
	for _, s := range w.sources {
		needed := !s.optional || !w.config.HasUpstream
		next.Incomplete = next.Incomplete || needed && s.lacks()
		status := s.status(s.name)
		if damage := damageOf(s.serving); damage != nil && status.Error == "" {
			status.Error = damage.Error()
		}
		next.Sources = append(next.Sources, status)
	}
	if len(w.sources) > 0 {
		next.Sources = append(next.Sources, w.keys.status("keys: "+strings.Join(w.config.Trust, ", ")))
	}
	// The copies come first, so that what has been served once outlives a kill.
	for _, s := range w.sources {
		if !s.lacks() { // after a restart, a part would pass for the whole
			s.copies.save(s.serving, w.config.Log)
		}
	}
	if last != nil && (last.Set != next.Set || last.Incomplete != next.Incomplete) {
		w.onChange(next)
	}
	if w.status.Store(&next); last == nil || last.Set != next.Set {
		w.warm.Reset(w.lookEvery())
	}
	w.warnOfExpiry()
}

// displaceOptional admits a source's offer in place of the optional bundles, if it then fits: an
// outdated mirror must not hold up a release. They are read again, and those that still fit come back.
func (w *Watcher) displaceOptional(s *source) bool {
	offers := map[*source][]verified{s: s.offer}
	for _, other := range w.sources {
		if other.optional && len(other.serving) > 0 {
			offers[other] = nil
		}
	}
	if len(offers) == 1 || w.admit(offers) != nil {
		return false
	}
	delete(offers, s)
	for other := range offers {
		other.reread()
	}
	return true
}

func (w *Watcher) conclude(s *source, err error) {
	if err == nil {
		s.record(s.stamp, nil)
		s.offer, s.revoked, s.refusedOffer = nil, false, nil
		w.config.OnAttempt(nil)
		for _, b := range s.serving {
			w.config.Log.Info("bundle loaded", "source", s.name, "name", b.Name, "sequence", b.Sequence, "digest", b.Digest, "signer", b.Signer, "versions", b.VersionCount(), "keptIn", b.index.spool.place())
		}
		return
	}
	if s.refusedOffer != &s.offer[0] {
		w.refuse(s, err)
	}
	// The offer stands while a change in another source could make it fit.
	if s.refusedOffer = &s.offer[0]; len(w.sources) == 1 {
		s.offer, s.refusedOffer = nil, nil
	}
}

// admit replaces the bundles of some sources, all or nothing.
func (w *Watcher) admit(offers map[*source][]verified) error {
	var all, fresh []*Bundle
	for _, s := range w.sources {
		offer, offered := offers[s]
		if !offered {
			offer = s.serving
		}
		for _, b := range offer {
			if all = append(all, b.Bundle); !slices.Contains(w.set.bundles, b.Bundle) {
				fresh = append(fresh, b.Bundle)
			}
		}
	}
	if len(fresh) > 0 || len(all) != len(w.set.bundles) {
		for _, b := range fresh {
			if _, err := b.envelope.verify(w.trust); err != nil {
				return err
			}
			if err := cmp.Or(b.CheckAPI(w.config.API), b.checkRegistry(w.config.Registry), w.history.allows(b, w.set)); err != nil {
				return err
			}
		}
		set, err := join(all, w.pacer())
		if err != nil {
			return err
		}
		if dropped := w.history.advance(w.set, set); len(dropped) > 0 {
			w.config.Log.Warn("this release drops ids; a new pod cannot read messages written under them in an outage", "count", len(dropped), "ids", dropped[:min(len(dropped), 20)])
		}
		for name := range w.config.MinSequence {
			if !slices.ContainsFunc(all, func(b *Bundle) bool { return b.Name == name }) {
				w.config.Log.Warn("--min-sequence names no bundle that is loaded, so it protects nothing; `schemacar bundle inspect` shows a bundle's name", "name", name)
			}
		}
		w.set = set
		for _, b := range all {
			w.config.Registry = b.Registry
		}
	}
	for s, offer := range offers {
		s.serving = offer
	}
	return nil
}

// revoke verifies what is served against the keys, if those have changed.
func (w *Watcher) revoke() {
	if !w.history.rekey(w.trust) {
		return
	}
	var kept []*Bundle
	for _, s := range w.sources {
		var serving []verified
		for _, b := range s.serving {
			signer, err := b.envelope.verify(w.trust)
			if err != nil {
				w.config.Log.Error("bundle dropped: no trusted key has signed it any more", "source", s.name, "name", b.Name, "sequence", b.Sequence)
				s.revoked = true
				continue
			}
			if signer != b.Signer {
				resigned := *b.Bundle
				resigned.Signer, b.Bundle = signer, &resigned
			}
			serving, kept = append(serving, b), append(kept, b.Bundle)
		}
		s.serving = serving
	}
	if len(kept) == len(w.set.bundles) && !slices.ContainsFunc(kept, func(b *Bundle) bool { return !slices.Contains(w.set.bundles, b) }) {
		return
	}
	var err error
	if w.set, err = NewSet(kept...); err != nil { // they agreed before, so one cannot be read
		w.set, _ = NewSet()
		for _, s := range w.sources {
			s.serving = nil
			s.reread()
		}
	}
}

func (w *Watcher) warnOfExpiry() {
	for _, s := range w.sources {
		for i := range s.serving {
			if b := &s.serving[i]; !b.warned && !b.Expires.IsZero() && time.Now().After(b.Expires) {
				b.warned = true
				w.config.Log.Warn("bundle has expired, and is still served", "name", b.Name, "expired", b.Expires)
			}
		}
	}
}
