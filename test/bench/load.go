package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"
)

const (
	// roundTime is short because a shared machine's speed drifts: servers are compared within a round.
	roundTime = 20 * time.Millisecond
	// warmTime comes before each round. A Go server that wakes up is slower for so long, the bare one most of all.
	warmTime = 30 * time.Millisecond
)

// A contender is a server with the requests that it is timed on.
type contender struct {
	name     string
	server   *process
	url      string
	source   string // that its answers name; empty for a peer
	requests []request
	// confirm fails unless the timed requests, of which there were so many, were all hits, and confirmed by the registry.
	confirm func(timed int64) error

	caller *caller
	rounds []round
}

type round struct {
	requests  int64
	rate      float64 // a second
	p99       time.Duration
	cpu       time.Duration // the server's, for one request
	busy      float64
	footprint footprint // at its end
}

func (c *contender) rate() float64 { return median(c.rounds, func(r round) float64 { return r.rate }) }

func (c *contender) cpu() time.Duration {
	return median(c.rounds, func(r round) time.Duration { return r.cpu })
}

func (c *contender) p99() time.Duration {
	return median(c.rounds, func(r round) time.Duration { return r.p99 })
}

// busy returns the share of its core that the server used. Unless that is full, something else has set the rate.
func (c *contender) busy() float64 { return median(c.rounds, func(r round) float64 { return r.busy }) }

// largest returns the footprint of the round that ended with the most memory.
func (c *contender) largest() footprint {
	return slices.MaxFunc(c.rounds, func(a, b round) int { return cmp.Compare(a.footprint.private, b.footprint.private) }).footprint
}

// sidecarContender has a sidecar timed on requests of one route, all to be answered from one source.
func (l *lab) sidecarContender(name string, s *sidecar, route, source string, requests []request) *contender {
	return &contender{name: name, server: s.process, url: s.url, source: source, requests: requests, confirm: func(timed int64) error {
		hits, err := l.metric(s, "schemacar_requests_total", `code="200"`, `route="`+route+`"`, `source="`+source+`"`)
		if err == nil && int64(hits) < timed {
			err = fmt.Errorf("its metrics count %.0f answers from %s, but %d were timed", hits, source, timed)
		}
		if err != nil {
			return err
		}
		unconfirmed, err := l.metric(s, "schemacar_unconfirmed_total")
		if unconfirmed > 0 {
			return fmt.Errorf("it gave %.0f answers unconfirmed, so it took the registry for slow or down", unconfirmed)
		}
		return err
	}}
}

// race times the contenders in turn, round after round, and then has their counters confirm what was timed.
func (l *lab) race(contenders ...*contender) error {
	each := func(step func(*contender) error) error {
		for _, c := range contenders {
			if err := step(c); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}
	if err := each(func(c *contender) (err error) {
		c.caller, err = l.newCaller(c.url, c.source, c.requests)
		return err
	}); err != nil {
		return err
	}
	runtime.GC() // so that this process stays idle
	if err := l.confine(l.loadCore); err != nil {
		return err
	}
	contenders = slices.Clone(contenders)
	order := rand.New(rand.NewPCG(1, 1)) // none always follows the same other
	for range l.rounds {
		order.Shuffle(len(contenders), func(i, j int) { contenders[i], contenders[j] = contenders[j], contenders[i] })
		if err := cmp.Or(l.ctx.Err(), each(l.load)); err != nil {
			return err
		}
	}
	return cmp.Or(l.confine(l.allCores), each(func(c *contender) error {
		var timed int64
		for _, r := range c.rounds {
			timed += r.requests
		}
		return c.confirm(timed)
	}))
}

// confine keeps this process on some cores.
func (l *lab) confine(cores string) error {
	_, err := l.output("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(os.Getpid()))
	return err
}

// load adds a round of hits to a contender. Once in every --ttl a sidecar confirms what it holds, and such a round is run again.
func (l *lab) load(c *contender) error {
	for range 50 {
		calls := l.calls.Load()
		if err := l.addRound(c); err != nil || calls == l.calls.Load() || c.source == "" {
			return err
		}
		c.rounds = c.rounds[:len(c.rounds)-1]
	}
	return errors.New("it never stops calling the registry")
}

func (l *lab) addRound(c *contender) error {
	if _, err := c.caller.run(warmTime); err != nil {
		return err
	}
	before, err := c.server.footprint()
	if err != nil {
		return err
	}
	began := time.Now()
	answers, err := c.caller.run(roundTime)
	if err != nil {
		return err
	}
	took := time.Since(began)
	r := round{requests: int64(len(answers)), rate: float64(len(answers)) / took.Seconds(), p99: percentile(answers, 99)}
	if r.footprint, err = c.server.footprint(); err != nil {
		return err
	}
	used := r.footprint.cpu - before.cpu
	r.cpu, r.busy = used/time.Duration(r.requests), ratio(used, took)
	c.rounds = append(c.rounds, r)
	return nil
}

// compare judges a contender's speed as a share of another's, round by round.
// Unless both were held down by their own core, rates tell little, and CPU time decides.
func (r *report) compare(work string, c, base *contender, least float64) {
	var pairs [][2]round
	for i := range c.rounds {
		pairs = append(pairs, [2]round{c.rounds[i], base.rounds[i]})
	}
	byRate := estimateOf(sorted(pairs, func(p [2]round) float64 { return p[0].rate / p[1].rate }))
	byCPU := estimateOf(sorted(pairs, func(p [2]round) float64 { return ratio(p[1].cpu, p[0].cpu) }))
	decisive, format := byCPU, "%s by rate, **%s by CPU time**"
	if min(c.busy(), base.busy()) >= 0.95 {
		decisive, format = byRate, "**%s by rate**, %s by CPU time"
	}
	r.judge(work, fmt.Sprintf("at least %.2f times %s", least, base.name), fmt.Sprintf(format, byRate, byCPU), decisive.median >= least)
}

func (r *report) describeRace(title string, contenders ...*contender) {
	t := r.detail(title, "Server", "Requests a second", "Mean of the rounds", "Slowest and fastest round", "CPU a request", "p99", "Server busy", "Private memory")
	for _, c := range contenders {
		rates := sorted(c.rounds, func(r round) float64 { return r.rate })
		var sum float64
		for _, rate := range rates {
			sum += rate
		}
		t.add(c.name, count(c.rate()), count(sum/float64(len(rates))), count(rates[0])+", "+count(rates[len(rates)-1]), micros(c.cpu()), micros(c.p99()),
			percent(c.busy()), mebibytes(c.largest().private))
	}
}
