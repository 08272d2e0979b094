package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	connections = 32
	// roundTime is short because a shared machine's speed drifts: servers are compared within a round.
	roundTime = 150 * time.Millisecond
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

	rounds []round
}

type round struct {
	requests         int64
	rate             float64 // a second
	p99              time.Duration
	cpu              time.Duration // the server's, for one request
	serverBusy, load float64       // the share of a core that the server and wrk used
	footprint        footprint     // at its end
}

func (c *contender) rate() float64 { return median(c.rounds, func(r round) float64 { return r.rate }) }

func (c *contender) cpu() time.Duration {
	return median(c.rounds, func(r round) time.Duration { return r.cpu })
}

func (c *contender) p99() time.Duration {
	return median(c.rounds, func(r round) time.Duration { return r.p99 })
}

func (c *contender) busy() (server, load float64) {
	return median(c.rounds, func(r round) float64 { return r.serverBusy }), median(c.rounds, func(r round) float64 { return r.load })
}

// limit names what held the rate down. If neither core was full, something else wanted them.
func (c *contender) limit() string {
	const full = 0.95
	switch server, load := c.busy(); {
	case server >= full:
		return "server"
	case load >= full:
		return "wrk"
	}
	return "neither"
}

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

// wrkScript sends requests that were built ahead, and looks at no answer, so
// that wrk spends little more than its system calls.
const wrkScript = `
local requests, count, at = {}, 0, 0
function init(args)
	for line in io.lines(args[1]) do
		local method, uri, body = line:match("^(%S+) (%S+) (.*)$")
		count = count + 1
		if body == "" then
			requests[count] = wrk.format(method, uri)
		else
			requests[count] = wrk.format(method, uri, {["Content-Type"] = args[2]}, body)
		end
	end
	io.stderr:write("ready\n")
end
function request()
	at = at % count + 1
	return requests[at]
end
function done(summary, latency)
	local e = summary.errors
	print(string.format("result %d %d %d %d %d", summary.requests, summary.duration, summary.bytes,
		latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
`

// race times the contenders in turn, round after round. Their answers are checked
// before and after, and what happened in between is confirmed by counters.
func (l *lab) race(contenders ...*contender) error {
	if err := os.WriteFile(l.path("load.lua"), []byte(wrkScript), 0o600); err != nil {
		return err
	}
	each := func(step func(*contender) error) error {
		for _, c := range contenders {
			if err := step(c); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}
	verify := func(c *contender) error { return l.verify(c.url, c.source, c.requests[:min(len(c.requests), 1000)]...) }
	if err := cmp.Or(each(verify), each(l.writeRequests)); err != nil {
		return err
	}
	runtime.GC() // so that this process stays idle
	for range l.rounds {
		if err := each(l.load); err != nil {
			return err
		}
		contenders = slices.Concat(contenders[1:], contenders[:1]) // none always goes first
	}
	return cmp.Or(each(func(c *contender) error {
		var timed int64
		for _, r := range c.rounds {
			timed += r.requests
		}
		return c.confirm(timed)
	}), each(verify))
}

func (l *lab) writeRequests(c *contender) error {
	var lines strings.Builder
	for _, r := range c.requests {
		fmt.Fprintln(&lines, r.method(), r.uri, r.body)
	}
	return os.WriteFile(l.path(c.name+".requests"), []byte(lines.String()), 0o600)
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
	before, err := c.server.footprint()
	if err != nil {
		return err
	}
	wrk := l.command(l.loadCore, "wrk", "-t", "1", "-c", strconv.Itoa(connections), "-d", "10",
		"-s", l.path("load.lua"), c.url, "--", l.path(c.name+".requests"), contentType)
	began := time.Now()
	output, err := interruptAfterARound(wrk)
	if err != nil {
		return fmt.Errorf("wrk: %w\n%s", err, output)
	}
	r := round{load: ratio(wrk.ProcessState.UserTime()+wrk.ProcessState.SystemTime(), time.Since(began))}
	var micros, bytes, p99, failures int64
	_, result, _ := strings.Cut(output, "\nresult ")
	if _, err := fmt.Sscan(result, &r.requests, &micros, &bytes, &p99, &failures); err != nil || failures > 0 || r.requests == 0 || bytes < r.requests*schemaSize {
		return fmt.Errorf("wrk did not get a schema for every request:\n%s", output)
	}
	if r.footprint, err = c.server.footprint(); err != nil {
		return err
	}
	took, used := time.Duration(micros)*time.Microsecond, r.footprint.cpu-before.cpu
	r.rate, r.p99 = float64(r.requests)/took.Seconds(), time.Duration(p99)*time.Microsecond
	r.cpu, r.serverBusy = used/time.Duration(r.requests), ratio(used, took)
	c.rounds = append(c.rounds, r)
	return nil
}

// interruptAfterARound runs wrk, which can only be told whole seconds. It stops at its next tenth of a second.
func interruptAfterARound(wrk *exec.Cmd) (string, error) {
	var output strings.Builder
	wrk.Stdout = &output
	stderr, err := wrk.StderrPipe()
	if err = cmp.Or(err, wrk.Start()); err != nil {
		return "", err
	}
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); line != "ready\n" {
		return line, cmp.Or(wrk.Wait(), errors.New("it did not start"))
	}
	time.Sleep(roundTime)
	err = cmp.Or(wrk.Process.Signal(os.Interrupt), wrk.Wait())
	return output.String(), err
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
	if c.limit() == "server" && base.limit() == "server" {
		decisive, format = byRate, "**%s by rate**, %s by CPU time"
	}
	r.judge(work, fmt.Sprintf("at least %.2f times %s", least, base.name), fmt.Sprintf(format, byRate, byCPU), decisive.median >= least)
}

func (r *report) describeRace(title string, contenders ...*contender) {
	t := r.detail(title, "Server", "Requests a second", "Mean of the rounds", "Slowest and fastest round", "CPU a request", "p99", "Server busy", "wrk busy", "Limited by", "Private memory")
	for _, c := range contenders {
		server, load := c.busy()
		rates := sorted(c.rounds, func(r round) float64 { return r.rate })
		var sum float64
		for _, rate := range rates {
			sum += rate
		}
		t.add(c.name, count(c.rate()), count(sum/float64(len(rates))), count(rates[0])+", "+count(rates[len(rates)-1]), micros(c.cpu()), micros(c.p99()),
			percent(server), percent(load), c.limit(), mebibytes(c.largest().private))
	}
}
