package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"
)

func TestTheBreakerOpensAndFindsTheRecovery(t *testing.T) {
	for name, recovered := range map[string]http.HandlerFunc{
		"by an answer": fine, "by a refusal": unauthorized,
		"by another route": func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI == healthURI {
				http.NotFound(w, r)
			} else {
				fine(w, r)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, changes := play(t, unavailable), make(chan error, 10)
			breaker := NewBreaker(connect(t, Config{}, registry.url), func(outage error) { changes <- outage })
			equal(t, "up before any call", breaker.Up(), true)
			for range tripAfter + 5 {
				_, err := breaker.Do(t.Context(), Request{URI: "/subjects"})
				wantOutage(t, err, "503")
			}
			equal(t, "calls, each with its look for life", len(registry.requests()), 2*tripAfter)
			equal(t, "up", breaker.Up(), false)
			wantOutage(t, <-changes, "503")

			// The first probe fails, and the second finds it.
			registry.switchTo(func(w http.ResponseWriter, r *http.Request) { registry.switchTo(recovered); unavailable(w, r) })
			var watching sync.WaitGroup
			watching.Go(func() { breaker.Watch(t.Context()) })
			t.Cleanup(watching.Wait)
			select {
			case outage := <-changes:
				equal(t, "the next change", outage, nil)
			case <-time.After(patient):
				t.Fatal("the recovery was not found")
			}
			probes := registry.requests()[2*tripAfter:]
			equal(t, "calls", len(probes), map[bool]int{false: 2, true: 3}[registry.last().RequestURI == otherHealthURI])
			equal(t, "probe", probes[1].RequestURI, healthURI)
			registry.switchTo(fine)
			if response, err := breaker.Do(t.Context(), Request{URI: "/subjects"}); err != nil || response.Status != http.StatusOK || !breaker.Up() {
				t.Errorf("after the recovery: %d, %v", response.Status, err)
			}
		})
	}
}

func TestAGatewaysNotFoundIsNoRecoveryAndLetsCallersTry(t *testing.T) {
	registry := play(t, unavailable)
	breaker := NewBreaker(connect(t, Config{}, registry.url), func(error) {})
	for range tripAfter {
		_, _ = breaker.Do(t.Context(), Request{URI: "/schemas/ids/1"})
	}
	probes := make(chan struct{}, 100)
	registry.switchTo(func(w http.ResponseWriter, r *http.Request) {
		switch r.RequestURI {
		case "/schemas/ids/1":
			fine(w, r)
			return
		case healthURI:
			probes <- struct{}{}
		}
		http.NotFound(w, r)
	})
	var watching sync.WaitGroup
	watching.Go(func() { breaker.Watch(t.Context()) })
	t.Cleanup(watching.Wait)
	for range 2 { // the second shows that the first has ended
		select {
		case <-probes:
		case <-time.After(patient):
			t.Fatal("the probes have stopped")
		}
	}
	equal(t, "up", breaker.Up(), false)
	if _, err := breaker.Do(t.Context(), Request{URI: "/schemas/ids/1"}); err != nil {
		t.Error(err)
	}
}

func TestWhatIsNoOutageLeavesTheBreakerClosed(t *testing.T) {
	registry := play(t, fine)
	breaker := NewBreaker(connect(t, Config{MaxAnswer: 64}, registry.url), func(err error) { t.Errorf("heard of %v", err) })
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range tripAfter {
		_, err := breaker.Do(cancelled, Request{URI: "/subjects"})
		wantOutage(t, err, "cancelled")
	}
	registry.switchTo(answer(200, string(make([]byte, 65))))
	for range tripAfter {
		if _, err := breaker.Do(t.Context(), Request{URI: "/subjects"}); !errors.Is(err, ErrTooLarge) {
			t.Fatal(err)
		}
	}
	registry.switchTo(unauthorized)
	for range tripAfter + 1 {
		if _, err := breaker.Do(t.Context(), Request{URI: "/subjects"}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACallThatYieldsEndsAtA429(t *testing.T) {
	first, second := play(t, throttling), play(t, fine)
	breaker := NewBreaker(connect(t, Config{Attempts: 4}, first.url, second.url), func(err error) { t.Errorf("heard of %v", err) })
	for range tripAfter + 1 {
		_, err := breaker.Do(t.Context(), Request{URI: "/subjects", Yields: true})
		equal(t, "throttled", throttled(err), true)
	}
	equal(t, "calls", calls(first, second), "4 0")
}

func TestProbe(t *testing.T) {
	for name, c := range map[string]struct {
		handler   http.HandlerFunc
		up, fails bool
	}{
		"an answer": {fine, true, false}, "a refusal": {unauthorized, true, false}, "429": {throttling, true, true}, "503": {unavailable, false, true},
	} {
		registry, heard := play(t, c.handler), false
		breaker := NewBreaker(connect(t, Config{Attempts: 4}, registry.url), func(error) { heard = true })
		equal(t, name+": fails", breaker.Probe(t.Context()) != nil, c.fails)
		equal(t, name+": up", breaker.Up(), c.up)
		equal(t, name+": heard", heard, !c.up)
		equal(t, name+": calls", calls(registry), "1")
	}
}

func TestCallsReturnToTheFirstNodeOnceItAnswers(t *testing.T) {
	first, second := play(t, unavailable, fine), play(t, answer(200, `["second"]`))
	breaker := NewBreaker(connect(t, Config{}, first.url, second.url), func(err error) { t.Errorf("heard of %v", err) })
	var watching sync.WaitGroup
	watching.Go(func() { breaker.Watch(t.Context()) })
	t.Cleanup(watching.Wait)
	for began := time.Now(); time.Since(began) < patient; time.Sleep(20 * time.Millisecond) {
		if response, _ := breaker.Do(t.Context(), Request{URI: "/subjects"}); string(response.Body) == `["orders"]` {
			equal(t, "what found it", first.requests()[1].RequestURI, healthURI)
			return
		}
	}
	t.Error("the calls stayed with the second node")
}
