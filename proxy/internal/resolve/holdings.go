package resolve

import (
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// Holdings is all that a sidecar can answer from without the registry: the present
// release, the cache, and the facts that overrule them. It is safe for concurrent use.
type Holdings struct {
	api      API
	store    Store
	facts    *facts.Book
	parser   *Parser
	onChange func()
	searches bool // for near misses

	lackingSince int64 // when Release began to lack a bundle, or 0

	view    atomic.Pointer[View]
	clock   atomic.Int64
	changes atomic.Uint64 // counts the times that an answer may have changed
}

// NewHoldings reads the facts about a registry from a folder. Release must be
// called before View. onChange hears whenever an earlier answer may no longer hold.
func NewHoldings(api API, store Store, folder *cache.Cache, registry string, onChange func(), log *slog.Logger) *Holdings {
	h := &Holdings{api: api, store: store, parser: &Parser{prints: schema.NewPrints()}, onChange: onChange, searches: true}
	h.facts = facts.Open(folder, registry, h.tick, h.changed, log)
	return h
}

// View returns the holdings with the present release.
func (h *Holdings) View() *View { return h.view.Load() }

// Sync takes in the facts of another sidecar that shares the folder, and stores those that a full disk has refused.
func (h *Holdings) Sync() { h.facts.Record() }

func (h *Holdings) changed() {
	h.changes.Add(1)
	h.onChange()
}

// Release starts serving a set of bundles. incomplete means that some required bundle is not among them.
//
// The clock that made a bundle may be wrong, so a bundle counts as being from
// when this folder first served it: whatever we see after that overrules it.
func (h *Holdings) Release(set *bundle.Set, incomplete bool) {
	bundled := newBundled(set, h.api, h.facts, h.parser)
	if h.searches {
		bundled.nearMisses = newNearMisses()
	}
	isFirst := h.View() == nil
	var news, deleted []facts.Fact
	for _, b := range set.Bundles() {
		identity := b.Observed.UnixNano() // a reissue keeps it
		loaded := facts.Of(facts.Loaded, strconv.FormatInt(identity, 10), 0)
		if loaded.At = h.facts.At(facts.Loaded, loaded.Name); loaded.At == 0 {
			loaded.At = h.now()
			if isFirst && h.facts.Migrated() {
				loaded.At = max(1, min(identity, loaded.At)) // format 1 placed it so among its facts
			}
			news = append(news, loaded)
			if h.lackingSince != 0 && !b.Supersede {
				for held := range set.In(b) {
					// A delete that we saw while we waited for this bundle could not name the version's ID.
					if how := h.facts.BundledDeletion(placeOf(&held), h.lackingSince); how != facts.Live {
						deleted = append(deleted, facts.State(placeOf(&held), how, loaded.At))
					}
				}
			}
			if b.Supersede { // what was learned before came from another registry
				news = append(news, facts.Of(facts.Superseded, "", loaded.At), facts.Of(facts.CacheDoubted, "", loaded.At))
			}
		}
		bundled.loaded[identity] = loaded.At
	}
	h.facts.Keep(bundled.needs)
	h.facts.Record(deleted...)
	if !incomplete && len(set.Bundles()) > 0 {
		h.lackingSince = 0
	} else if h.lackingSince == 0 {
		h.lackingSince = h.now()
	}
	h.view.Store(&View{Bundled: bundled, Incomplete: incomplete, cached: cached{h.store, bundled}})
	h.facts.Record(news...)
	h.changed()
}

// now is the time of an event. It is later than every fact, so that a clock
// that was set back cannot put a fact before what it overrules.
func (h *Holdings) now() int64 {
	if latest := h.facts.Latest(); latest > h.clock.Load() {
		h.clock.Store(latest)
	}
	return h.tick()
}

// tick advances by at least two, which leaves room for "just before".
func (h *Holdings) tick() int64 {
	for {
		last := h.clock.Load()
		if now := max(time.Now().UnixNano(), last+2); h.clock.CompareAndSwap(last, now) {
			return now
		}
	}
}

// A Parser lets one piece of work at a time parse schemas. A parse can take
// a hundred times the memory of its text, so many at once would end the process.
type Parser struct {
	mu     sync.Mutex
	prints *schema.Prints
}

// Run does work that parses. The work must not call Run.
func (p *Parser) Run(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	work()
}

// same reports whether two definitions are one schema.
func (p *Parser) same(a, b query.Body) (same bool) {
	if a.Identical(b) {
		return true
	}
	p.Run(func() { same = schema.Same(a.Definition(), b.Definition()) })
	return same
}

// sameByID is same for a registry with no GUIDs, which may keep metadata with a version and
// not with its ID. Its answer then has that of any holder, or has none and no rules either.
func (p *Parser) sameByID(ours, theirs query.Body) (same bool) {
	p.Run(func() {
		was, is := ours.Definition(), theirs.Definition()
		if is.Metadata == nil && is.RuleSet == nil {
			was.RuleSet = nil
		}
		was.Metadata = is.Metadata
		same = schema.Same(was, is)
	})
	return same
}
