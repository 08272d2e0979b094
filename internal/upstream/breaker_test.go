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
		"by an answer": fine, "by a refusal": unauthorized, "by a 404 for a route that it lacks": answer(404, ""),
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
