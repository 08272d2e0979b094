//go:build external && linux

package faults

import (
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// A cause is something that the simulation has done or measured, and that
// lowers what a sidecar can know. What a sidecar says of itself is never one.
type cause string

const (
	badWeather  cause = "bad weather"
	stall       cause = "a stalled machine"
	laggingNode cause = "a lagging node"
	dataLoss    cause = "lost data"
)

func refusalOf(credentials string) cause { return cause("refused credentials of " + credentials) }

// deleteIn holds while a DELETE is under way, and after its answer was lost: a sidecar counts that as done.
func deleteIn(subject string) cause { return cause("a DELETE in " + subject) }

const (
	// grace is the time that a sidecar has to notice a recovery: its last call
	// to time out, 1.5 seconds until it probes, and a little for the probe.
	grace = timeout + 1800*time.Millisecond
	// throttledGrace is that after a 429: a Retry-After of one second, a pause of up to sixteen, and the probe.
	throttledGrace = timeout + 17300*time.Millisecond
	// stallAfter is the delay from which a sidecar may have taken a healthy registry for a slow one.
	stallAfter = confirmWait * 3 / 8
)

// A spell is the time for which a cause held, with its grace.
type spell struct {
	cause        cause
	began, ended time.Time // ended is zero until that is known
}

// A diary holds the spells, and finds the stalls.
type diary struct {
	mu     sync.Mutex
	spells []*spell
	beats  map[*sidecar]time.Time // when each living sidecar last answered /healthz
}

// begin returns the function that ends the spell. Only its first call counts.
func (d *diary) begin(c cause, grace time.Duration) (end func()) {
	own := &spell{cause: c, began: time.Now()}
	d.add(own)
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		own.ended = time.Now().Add(grace)
	})
}

func (d *diary) add(next *spell) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spells = slices.DeleteFunc(d.spells, func(old *spell) bool { return !old.ended.IsZero() && time.Since(old.ended) > time.Minute })
	d.spells = append(d.spells, next)
}

// timed notes a stall if something that takes no time on an idle machine has taken long.
func (d *diary) timed(began time.Time) {
	if time.Since(began) > stallAfter {
		d.add(&spell{stall, began, time.Now().Add(grace)})
	}
}

// since returns the causes that have held at some time from a moment on, and when each began.
func (d *diary) since(moment time.Time) map[cause]time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := map[cause]time.Time{}
	for _, own := range slices.Backward(d.spells) {
		if own.ended.IsZero() || own.ended.After(moment) {
			found[own.cause] = own.began
		}
	}
	for _, beat := range d.beats {
		if time.Since(beat) > stallAfter { // one that is not over yet
			found[stall] = beat
		}
	}
	return found
}

// holds reports whether any of the causes has held at some time from a moment on.
func (d *diary) holds(moment time.Time, causes ...cause) bool {
	found := d.since(moment)
	return slices.ContainsFunc(causes, func(c cause) bool { return !found[c].IsZero() })
}

// lasts reports whether a cause holds, and its grace has not begun.
func (d *diary) lasts(c cause) bool { return d.holds(time.Now().Add(time.Hour), c) }

// watch asks for /healthz until the process ends. That takes both processes
// and none of the sidecar's logic, so a late answer shows a stalled machine.
func (d *diary) watch(c *sidecar, admin string) {
	client := &fasthttp.Client{}
	defer client.CloseIdleConnections()
	for alive := true; alive; time.Sleep(stallAfter / 6) {
		began := time.Now()
		d.mu.Lock()
		if last, ok := d.beats[c]; ok {
			began = last
		}
		d.beats[c] = began
		d.mu.Unlock()
		_, _, err := client.Get(nil, admin+"/healthz")
		d.timed(began)
		d.mu.Lock()
		d.beats[c] = time.Now()
		if alive = err == nil; !alive {
			delete(d.beats, c)
		}
		d.mu.Unlock()
	}
}
