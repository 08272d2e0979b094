package bundle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/sethvargo/go-retry"

	"github.com/schemacar/schemacar/schema"
)

const (
	debounce = 40 * time.Millisecond // lets a writer finish, and makes one load of a burst of events
	// soon is the longest pause between looks at files, or at a remote source that has nothing to serve.
	soon = 5 * time.Second
	// startWait is how long a sidecar that has an upstream waits for a download before it starts without.
	startWait = 15 * time.Second
)

// WatchConfig says which bundles a sidecar serves, and whom it tells of them.
type WatchConfig struct {
	Sources     []string         // files, folders, oci:// references and https:// URLs
	Optional    []string         // likewise, but the sidecar can do without them, so they may hold no pin or state
	Trust       []string         // files and folders of public keys
	Registry    string           // empty takes the name from the bundles at start
	API         schema.API       // that every bundle must be of
	MaxSize     int64            // as in Policy
	MinSequence map[string]int64 // by a bundle's name
	CacheDir    string           // for the last good copies and the working copies; empty keeps only the latter, in the temporary folder
	CAFile      CAFile           // for the remote sources
	// Poll is how often a remote source is asked for. Files are looked at every five
	// seconds, or this often if that is sooner, in case no event tells of a change.
	Poll time.Duration
	// HasUpstream allows a start with no bundle, while the remote ones cannot be fetched.
	HasUpstream bool
	Log         *slog.Logger
	OnAttempt   func(error) // hears of each load of a changed source; nil is success
}

// A Watcher keeps one Set current. Whatever goes wrong with a source, the last
// good bundles of that source stay in the set, until their key is revoked.
type Watcher struct {
	config  WatchConfig
	sources []*source
	damaged chan struct{} // has a value when a bundle has failed a read
	status  atomic.Pointer[Status]
	warm    *time.Timer // runs while a new set stays in the page cache, since all that was in use is read again after a load

	mu       sync.Mutex // guards all that follows, and the sources
	trust    Trust
	keys     attempt
	history  history
	set      *Set
	onChange func(Status)
	running  context.Context // nil before Run
}

// Status is what a Watcher serves, and how its sources last fared.
type Status struct {
	Set      *Set
	Registry string
	// Incomplete means that pins and states may be unknown: a source has nothing to serve, or has
	// lost a bundle with its key. An optional source counts only if there is no upstream.
	Incomplete bool
	Sources    []SourceStatus // the bundle sources, and last the trusted keys
}

// A SourceStatus is the last attempt to load one source.
type SourceStatus struct {
	Source      string    `json:"source"`
	LastAttempt time.Time `json:"lastAttempt,omitzero"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	Error       string    `json:"error,omitempty"`
}

// NewWatcher loads the first set. It fails if a source has nothing to serve,
// unless it is optional, or cannot be fetched yet and something else can answer.
func NewWatcher(ctx context.Context, config WatchConfig) (*Watcher, error) {
	w := &Watcher{config: config, damaged: make(chan struct{}, 1), history: newHistory(config.MinSequence, config.CacheDir), onChange: func(Status) {}}
	w.set, _ = NewSet()
	w.warm = time.NewTimer(w.lookEvery())
	if w.refreshKeys(); w.keys.err != nil {
		return nil, w.keys.err
	}
	var err error
	if w.sources, err = newSources(config); err != nil {
		return nil, err
	}
	if config.HasUpstream {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startWait)
		defer cancel()
	}
	var reading sync.WaitGroup
	for _, s := range w.sources {
		s.serving = s.copies.load(w.loader(), config.Log)
		reading.Go(func() { w.refresh(ctx, s) })
	}
	reading.Wait()
	w.restore()
	w.settle()
	for _, s := range w.sources {
		canWait := s.optional || isUnfetched(s.err) && (config.HasUpstream || len(w.set.bundles) > 0)
		if len(s.serving) == 0 && !canWait {
			return nil, fmt.Errorf("bundle %s cannot be served, and there is no last good copy: %w", s.name, s.err)
		}
	}
	return w, nil
}

// Status returns the present state. It never waits for a load.
func (w *Watcher) Status() Status { return *w.status.Load() }

func (w *Watcher) loader() loader {
	return loader{Policy{Trust: w.trust, Registry: w.config.Registry, MaxSize: w.config.MaxSize}, w.config.CacheDir, w.config.CacheDir != "", w.damaged, w.pacer()}
}

// Run follows the sources and the keys until ctx ends, and tells onChange of
// each new set. A signal on reload makes it read everything again.
func (w *Watcher) Run(ctx context.Context, reload <-chan os.Signal, onChange func(Status)) {
	if len(w.sources) == 0 {
		return
	}
	w.onChange, w.running = onChange, ctx
	var background sync.WaitGroup
	defer background.Wait()
	for _, s := range w.sources {
		if s.wake != nil {
			background.Go(func() { w.followRemote(ctx, s) })
		}
	}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		w.config.Log.Warn("cannot watch files, so changes are found by polling alone", "error", err)
		events = &fsnotify.Watcher{}
	} else {
		defer events.Close()
	}
	poll := time.NewTicker(w.lookEvery())
	defer poll.Stop()
	for force := false; ; {
		// A folder that was replaced has lost its watch, so each pass adds them all.
		for _, folder := range foldersOf(slices.Concat(w.config.Trust, w.config.Sources, w.config.Optional)) {
			if err == nil {
				_ = events.Add(folder) // polling covers a folder that cannot be watched
			}
		}
		w.refreshLocal(ctx, force)
		force = false
		select {
		case <-ctx.Done():
			return
		case <-reload:
			force = true
		case <-poll.C:
		case <-w.warm.C:
			background.Go(w.uncache)
		case <-w.damaged:
		case <-events.Errors:
		case <-events.Events:
			drain(events.Events, time.After(debounce))
		}
	}
}

func (w *Watcher) lookEvery() time.Duration { return min(w.config.Poll, soon) }

func (w *Watcher) uncache() {
	for _, x := range w.Status().Set.indexes {
		x.spool.uncache()
	}
}

func drain(events <-chan fsnotify.Event, until <-chan time.Time) {
	for {
		select {
		case <-events:
		case <-until:
			return
		}
	}
}

// refreshLocal reads the keys and then the files before it changes the set, so
// that a key and a bundle which are replaced together leave no gap.
func (w *Watcher) refreshLocal(ctx context.Context, force bool) {
	w.mu.Lock()
	if force {
		w.keys.stamp = ""
	}
	if w.refreshKeys() || force {
		for _, s := range w.sources {
			s.reread()
		}
	}
	w.mu.Unlock()
	for _, s := range w.sources {
		w.heal(s)
		if s.wake == nil {
			w.refresh(ctx, s)
		}
	}
	w.settle()
}

// heal replaces a source's damaged bundles with its last good copies, or else has the source read again.
func (w *Watcher) heal(s *source) {
	w.mu.Lock()
	with, damage := w.loader(), damageOf(slices.Concat(s.serving, s.offer))
	w.mu.Unlock()
	if damage == nil {
		return
	}
	w.config.Log.Error("a bundle must be loaded again", "source", s.name, "error", damage)
	copies := s.copies.load(with, w.config.Log)
	w.mu.Lock()
	defer w.mu.Unlock()
	areServed := slices.EqualFunc(copies, s.serving, func(a, b verified) bool { return a.fileDigest == b.fileDigest })
	if !areServed || w.admit(map[*source][]verified{s: copies}) != nil || s.offer != nil {
		s.reread()
	}
}

// refreshKeys reports whether the trusted keys, or their files, have changed.
func (w *Watcher) refreshKeys() bool {
	stamp, last, before := stampOf(w.config.Trust, keyEndings), w.keys.stamp, w.trust.ids()
	if stamp == last && w.keys.err == nil {
		return false
	}
	var err error
	w.trust, err = w.trust.reread(w.config.Trust)
	if w.keys.record(stamp, err) && w.status.Load() != nil {
		w.config.Log.Error("cannot read a file of trusted keys, so the keys that it last held stay; to revoke those, mend it or take it out of its folder", "error", err)
	}
	return stamp != last || !slices.Equal(before, w.trust.ids())
}

// followRemote polls one remote source, apart from the others so that a slow one holds nothing up.
func (w *Watcher) followRemote(ctx context.Context, s *source) {
	for failures := uint64(0); ; failures++ {
		w.mu.Lock()
		pause, limit := retry.NewExponential(time.Second), w.config.Poll
		if !isUnfetched(s.err) {
			pause, failures = retry.NewConstant(limit), 0
		} else if s.lacks() {
			limit = min(limit, soon)
		}
		w.mu.Unlock()
		delay, _ := retry.WithJitterPercent(50, retry.WithCappedDuration(limit, pause))(failures)
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-time.After(delay):
		}
		w.refresh(ctx, s)
		w.settle()
	}
}

// refresh reads and verifies a source that has changed, and leaves its bundles
// on offer for settle. It holds no lock while it reads.
func (w *Watcher) refresh(ctx context.Context, s *source) {
	w.mu.Lock()
	with, last, known := w.loader(), s.stamp, slices.Clone(s.serving)
	w.mu.Unlock()
	stamp, files, err := s.list(ctx, last)
	if err == nil && stamp == last {
		return
	}
	var offer []verified
	if err == nil {
		offer, err = with.verifyAll(files, known)
	}
	if s.optional && slices.ContainsFunc(offer, verified.steers) {
		offer, err = nil, errors.New("it has pins or states, which a pod that starts without it would ignore; give it with --bundle, not --optional-bundle")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if isPassing(err) || !slices.Equal(with.Trust.ids(), w.trust.ids()) {
		stamp = "" // try again, though the source stays the same
	}
	s.offer, s.stamp = offer, stamp
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		w.refuse(s, err)
	} else if err != nil {
		s.err = err
	}
}

func (w *Watcher) refuse(s *source, err error) {
	repeated := s.stamp == "" && isPassing(err)
	if s.record(s.stamp, err) || !repeated {
		w.config.Log.Error("bundle refused", "source", s.name, "error", err, "lastGoodServes", len(s.serving) > 0)
		w.config.OnAttempt(err)
	}
}

// An attempt is the last try to read something that may change.
type attempt struct {
	stamp       string // differs whenever what was read does
	at, success time.Time
	err         error
}

// record reports whether err is a failure, and another than the last.
func (a *attempt) record(stamp string, err error) (news bool) {
	news = err != nil && (a.err == nil || a.err.Error() != err.Error())
	a.stamp, a.at, a.err = stamp, time.Now().UTC(), err
	if err == nil {
		a.success = a.at
	}
	return news
}

func (a *attempt) status(source string) SourceStatus {
	status := SourceStatus{Source: source, LastAttempt: a.at, LastSuccess: a.success}
	if a.err != nil {
		status.Error = a.err.Error()
	}
	return status
}
