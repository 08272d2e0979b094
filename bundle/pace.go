package bundle

import (
	"context"
	"slices"
	"time"
)

// stint is about as long as a request should have to wait for a core.
const stint = 400 * time.Microsecond

// A pacer breaks a load into short stints with pauses between them, until its context ends. A load at
// full speed would hold a core that callers need, and with the collector use up a container's share of CPU time.
// A nil pacer never pauses.
type pacer struct {
	ctx    context.Context
	rested time.Time
}

// step is called between small pieces of work.
func (p *pacer) step() {
	if p != nil && time.Since(p.rested) > stint && p.ctx.Err() == nil {
		time.Sleep(stint)
		p.rested = time.Now()
	}
}

// pacer returns nil while callers may be waiting for a load: at the start, and if a source has lost or never had its bundles.
func (w *Watcher) pacer() *pacer {
	if w.running == nil || slices.ContainsFunc(w.sources, func(s *source) bool { return s.lacks() || damageOf(s.serving) != nil }) {
		return nil
	}
	return &pacer{w.running, time.Now()}
}
