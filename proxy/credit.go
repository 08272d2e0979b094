package proxy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
)

// credit counts the use of the versions that an answer is about.
func (s *sidecar) credit(a *reply, via string, at time.Time) (tallies []*metrics.Tally) {
	uses := a.uses
	for _, held := range a.holders {
		uses = append(uses, metrics.Use{Subject: held.Subject, Version: held.Version, ID: held.ID, Via: via})
	}
	if len(uses) == 0 && a.about.ID != 0 {
		uses = []metrics.Use{{Subject: a.about.Subject, Version: a.about.Version, ID: a.about.ID, Via: via}}
	}
	for _, use := range uses {
		tally, first := s.metrics.Usage.Add(metrics.Total{Use: use, Lookups: 1, LastUsed: at})
		if tallies = append(tallies, tally); first {
			s.trackBundled(use)
			s.unsaved.raise()
		}
	}
	if a.claim != nil {
		s.attributions.add(*a.claim)
	}
	return tallies
}

// A claim is a lookup by ID or GUID whose versions only the registry can name.
type claim struct {
	use   metrics.Use // what it is counted as meanwhile
	hint  string      // leads the registry to the ID's context
	named string      // the subject in the request, if any
	guid  string
}

// findHolders decides which versions an answer by ID or GUID is credited to: those
// of the subject that the request names, else all that hold the ID. If the cache
// cannot say, the answer carries a claim, for attribute to settle in the background.
func (s *sidecar) findHolders(v *view, r *request, a *reply) {
	found, named := a.about, v.target(r.subject)
	if r.route.via() != string(routeID) || a.source == fromBundle || found.Version != 0 && found.Subject == named {
		return
	}
	c := claim{use: metrics.Use{Subject: found.Subject, Version: found.Version, ID: found.ID, Via: string(routeID)}, hint: r.subject, named: named}
	if found.Context != "" {
		c.hint = schema.Qualify(found.Context, "")
	}
	if found.Version == 0 {
		c.use.Subject = schema.Qualify(cmp.Or(found.Context, schema.DefaultContext), "")
	}
	if found.ID == 0 {
		c.guid = r.path.at[2]
	}
	a.uses = c.holders(func(list *request) string {
		e, _ := s.load(v, list.key())
		return e.body
	})
	if len(a.uses) == 0 {
		a.uses, a.claim = []metrics.Use{c.use}, &c
	}
}

// holders reads the registry's lists through a function that gives their JSON, or "".
func (c claim) holders(list func(*request) string) (uses []metrics.Use) {
	type hinted struct {
		id   int
		hint string
	}
	ids := []hinted{{c.use.ID, c.hint}}
	if c.guid != "" {
		ids = nil
		for _, item := range gjson.Parse(list(get("/schemas/guids/" + registry.Escape(c.guid) + "/ids"))).Array() {
			ids = append(ids, hinted{int(item.Get("id").Int()), schema.Qualify(cmp.Or(item.Get("context").Str, schema.DefaultContext), "")})
		}
	}
	for _, id := range ids {
		uri := registry.IDURI(id.id, "/versions", id.hint)
		body := list(get(uri))
		if body != "" && len(gjson.Parse(body).Array()) == 0 { // messages outlive a version's deletion
			body = list(get(registry.WithQuery(uri, "deleted=true")))
		}
		context, _ := schema.SplitSubject(id.hint)
		for _, holder := range holdersIn(context, body) {
			uses = append(uses, metrics.Use{Subject: holder.Subject, Version: holder.Version, ID: id.id, Via: c.use.Via})
		}
	}
	other := func(use metrics.Use) bool { return use.Subject != c.named }
	if own := slices.DeleteFunc(slices.Clone(uses), other); len(own) > 0 {
		return own
	}
	return uses
}

// attributions is the claims that have been made. One that the registry could
// not settle is not asked about again.
type attributions struct {
	mu      sync.Mutex
	made    map[claim]bool
	waiting []claim
	wake    signal
}

const maxClaims = 10_000

func newAttributions() *attributions { return &attributions{made: map[claim]bool{}, wake: newSignal()} }

func (a *attributions) add(c claim) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.made[c] && len(a.made) < maxClaims {
		a.made[c], a.waiting = true, append(a.waiting, c)
		a.wake.raise()
	}
}

func (a *attributions) next() (c claim, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ok = len(a.waiting) > 0; ok {
		c, a.waiting = a.waiting[0], a.waiting[1:]
	}
	return c, ok
}

// reopen lets a claim be made again.
func (a *attributions) reopen(c claim) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.made, c)
}

// afterThrottling is how long claims wait after a 429: in a rollout, other pods still need the quota to start.
const afterThrottling = time.Minute

// claimPause leaves the registry to the callers.
func (s *sidecar) claimPause() time.Duration {
	yield := min(afterThrottling, s.config.Revalidate) - time.Since(s.client.Throttled())
	return max(yield, 50*time.Millisecond) + rand.N(100*time.Millisecond)
}

// attribute settles claims, one by one.
func (s *sidecar) attribute() {
	failing := failures[claim]{}
	for s.sleep(forever, s.attributions.wake) {
		for c, ok := s.attributions.next(); ok && s.pace(s.claimPause()); c, ok = s.attributions.next() {
			failed := false
			uses := c.holders(func(list *request) string {
				a := s.ask(s.inBackground(list))
				if failed = failed || a.failure != nil; !a.ok() {
					return ""
				}
				return a.body
			})
			switch {
			case failing.retry(c, failed, s.upstream.Up()):
				s.attributions.reopen(c)
				s.attributions.add(c)
				s.sleep(5*time.Second, nil) // in case it is this one route that fails
			case !failed && len(uses) > 0:
				s.metrics.Usage.Attribute(c.use, uses, time.Now())
				s.view.Load().memo.forget(c)
				s.attributions.reopen(c)
				s.unsaved.raise()
			}
		}
	}
}
