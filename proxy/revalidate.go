package proxy

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
)

const (
	// maxTracked caps the cached answers that are revalidated. Bundled ones are capped by the usage series.
	maxTracked    = 10_000
	maxTrackedURI = 2048
	soon          = 4 * time.Second
)

// A revalidator says when each answer that was served is next compared with the
// registry. The times are random, so that many pods never ask together.
type revalidator struct {
	period time.Duration
	wake   signal

	mu       sync.Mutex
	tracked  map[string]tracked // by URI
	cached   int
	next     time.Time // when the loop will wake by itself
	alarmEnd time.Time // until then, whatever is served is compared at once
}

type tracked struct {
	due     time.Time
	bundled bool
	once    bool
}

func newRevalidator(period time.Duration) *revalidator {
	return &revalidator{period: period, wake: newSignal(), tracked: map[string]tracked{}}
}

// within returns a random time in the last three quarters of a span from now.
func within(span time.Duration) time.Time { return time.Now().Add(span - rand.N(span*3/4+1)) }

// track has a URI compared in each period from now on.
func (r *revalidator) track(uri string, bundled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, known := r.tracked[uri]
	if known && !t.once || !bundled && (r.cached >= maxTracked || len(uri) > maxTrackedURI) {
		return
	}
	if !bundled {
		r.cached++
	}
	if !known && time.Now().After(r.alarmEnd) {
		t.due = within(r.period)
	}
	r.set(uri, tracked{due: t.due, bundled: bundled})
}

// forgetCached stops comparing a URI that is not bundled, until it is served again. It reports whether it did.
func (r *revalidator) forgetCached(uri string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, known := r.tracked[uri]
	if !known || t.bundled || t.once {
		return false
	}
	r.cached--
	delete(r.tracked, uri)
	return true
}

// checkSoon has a URI compared within seconds.
func (r *revalidator) checkSoon(uri string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := within(min(r.period, soon))
	if t, known := r.tracked[uri]; !known || due.Before(t.due) {
		r.set(uri, tracked{due: due, bundled: t.bundled, once: t.once || !known})
	}
}

func (r *revalidator) set(uri string, t tracked) {
	if r.tracked[uri] = t; t.due.Before(r.next) {
		r.wake.raise()
	}
}

// hurry has everything compared now, at most once a minute.
func (r *revalidator) hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Until(r.alarmEnd) > r.period-min(r.period, time.Minute) {
		return
	}
	r.alarmEnd = time.Now().Add(r.period)
	for uri, t := range r.tracked {
		t.due = time.Time{}
		r.set(uri, t)
	}
}

// due returns the URIs whose time has come, the pause to leave between them, and when to look again.
func (r *revalidator) due() (uris []string, pause time.Duration, next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.next = now.Add(forever)
	for uri, t := range r.tracked {
		if !t.due.After(now) {
			uris, t.due = append(uris, uri), within(r.period)
			if r.tracked[uri] = t; t.once {
				delete(r.tracked, uri)
				continue
			}
		}
		if t.due.Before(r.next) {
			r.next = t.due
		}
	}
	return uris, min(100*time.Millisecond, r.period/time.Duration(4*len(r.tracked)+1)), r.next
}

// anyCached returns a tracked URI that is not bundled, or "".
func (r *revalidator) anyCached() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uri, t := range r.tracked {
		if !t.bundled && !t.once {
			return uri
		}
	}
	return ""
}

// failures counts the background calls that failed while the registry was up.
type failures[K comparable] map[K]int

// retry reports whether a call is worth making again soon. One route that always fails is not.
func (f failures[K]) retry(call K, failed, up bool) bool {
	if failed && up {
		f[call]++
	}
	if !failed || f[call] >= 3 {
		delete(f, call)
		return false
	}
	return true
}

func (s *sidecar) revalidate() {
	failing := failures[string]{}
	for {
		for _, ambiguous := range s.view.Load().drift() {
			s.revalidator.checkSoon(idRequest(ambiguous.Context, ambiguous.ID, "").uri)
		}
		uris, pause, next := s.revalidator.due()
		for _, uri := range uris {
			if !s.pace(pause) {
				return
			}
			r := s.inBackground(get(uri))
			if a := s.ask(r); failing.retry(uri, a.failure != nil, s.upstream.Up()) {
				s.revalidator.checkSoon(uri)
			} else if a.status == http.StatusNotFound && r.route == routeVersion {
				s.explainAbsence(uri)
			}
		}
		if len(uris) == 0 && !s.sleep(time.Until(next), s.revalidator.wake) {
			return
		}
	}
}

// pace waits before a background call, and through any outage. It reports whether the sidecar still runs.
func (s *sidecar) pace(pause time.Duration) bool {
	running := s.sleep(pause, nil)
	for running && !s.upstream.Up() {
		running = s.sleep(time.Second/2+rand.N(time.Second), nil)
	}
	return running
}

// explainAbsence finds out why the registry lacks a version that we still serve.
// A subject that is gone without a trace looks just like a registry that was
// rebuilt and is being filled again, so its versions stay readable as references.
// A registry with no subjects at all has lost its data, and deleted nothing.
func (s *sidecar) explainAbsence(uri string) {
	v, r := s.view.Load(), s.inBackground(get(uri))
	held, served := s.local(v, r)
	if !served { // a soft delete that we know of may have become a hard one
		held, served = s.local(v, versionRequest(r.subject, r.version, r.format, true))
		r.deleted = r.deleted || served
	}
	// What we no longer hold by number may still be in the cached answer to a lookup, so it is explained once.
	if !served && !s.revalidator.forgetCached(uri) {
		return
	}
	subject := cmp.Or(held.about.Subject, r.subject)
	asked, how := s.now(), soft
	path, _, _ := strings.Cut(r.uri, "?")
	switch a := s.ask(s.inBackground(get(path + "?deleted=true"))); {
	case a.reason == reasonUnknownVersion:
		how = hard
	case r.deleted || !a.ok() && a.reason != reasonUnknownSubject:
		return
	case a.ok():
		if again := s.forward(r); again.status != http.StatusNotFound {
			return // the first answer came from a node that lags
		}
	default:
		if subjects := s.forward(s.inBackground(get("/subjects?deleted=true&limit=1"))); !subjects.ok() || len(holdersIn(r.context, subjects.body)) == 0 {
			return
		}
	}
	s.log.Warn("a version that was served is deleted in the registry", "subject", subject, "version", r.version)
	s.record(deletedFacts(subject, r.version, how, asked-1)...)
}

// trackBundled has a bundled version that is in use compared with the registry.
func (s *sidecar) trackBundled(use metrics.Use) {
	if s.upstream == nil || !s.view.Load().holds(use) {
		return
	}
	context, _ := schema.SplitSubject(use.Subject)
	s.revalidator.track(idRequest(context, use.ID, "").uri, true)
	if use.Via != string(routeID) {
		s.revalidator.track(registry.VersionURI(use.Subject, use.Version), true)
	}
}

// spotCheck compares one bundled ID and one cached answer soon. A registry that
// was rebuilt, or is not the one meant, differs in nearly every ID.
func (s *sidecar) spotCheck() {
	if s.upstream == nil {
		return
	}
	if uri := s.revalidator.anyCached(); uri != "" {
		s.revalidator.checkSoon(uri)
	}
	bundles := slices.Clone(s.view.Load().set.Bundles())
	rand.Shuffle(len(bundles), func(i, j int) { bundles[i], bundles[j] = bundles[j], bundles[i] })
	for _, b := range bundles {
		if len(b.Versions) > 0 {
			held := b.Versions[rand.N(len(b.Versions))]
			context, _ := schema.SplitSubject(held.Subject)
			s.revalidator.checkSoon(idRequest(context, held.ID, "").uri)
			return
		}
	}
}
