package audit

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestQueue(t *testing.T) {
	const pause, minute = time.Second, time.Minute
	for _, c := range []struct {
		name        string
		spans       []time.Duration // of each Add, all under one key
		fails       int             // so many runs
		held        time.Duration
		down        bool
		runs        int
		first, last time.Duration // bound the time of the first run
	}{
		{name: "a job runs once, within its span", spans: []time.Duration{3 * minute}, runs: 1, first: minute, last: 3*minute + pause},
		{name: "a sooner one takes its place", spans: []time.Duration{time.Hour, 0}, runs: 1, first: pause, last: pause},
		{name: "a later one does not put it off", spans: []time.Duration{0, time.Hour}, runs: 1, first: pause, last: pause},
		{name: "it waits for a hold to end", spans: []time.Duration{0}, held: minute, runs: 1, first: minute, last: minute},
		{name: "one route that fails is given up", spans: []time.Duration{0}, fails: 10, runs: maxTries, first: pause, last: pause},
		{name: "an outage gives nothing up", spans: []time.Duration{0}, fails: 10, down: true, runs: 11, first: pause, last: pause},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, ran := time.Now(), make(chan time.Duration, 100)
				q := NewQueue[string]()
				q.Pause = func(int) time.Duration { return pause }
				q.Hold = func() (time.Duration, bool) { return c.held - time.Since(began), c.down }
				for _, span := range c.spans {
					q.Add("key", span, func() bool {
						ran <- time.Since(began)
						return len(ran) > c.fails
					})
				}
				go q.Run(t.Context())
				time.Sleep(24 * time.Hour)
				if len(ran) != c.runs {
					t.Fatalf("%d runs, want %d", len(ran), c.runs)
				}
				if first := <-ran; first < c.first || first > c.last {
					t.Errorf("it ran after %v, want %v to %v", first, c.first, c.last)
				}
			})
		})
	}
}

func TestQueueLeavesAPauseBetweenCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ran := make(chan bool, 10)
		q := NewQueue[int]()
		q.Pause = func(int) time.Duration { return time.Second }
		q.Hold = func() (time.Duration, bool) { return 0, false }
		for key := range cap(ran) {
			q.Add(key, 0, func() bool {
				ran <- true
				return true
			})
		}
		go q.Run(t.Context())
		time.Sleep(3500 * time.Millisecond)
		if len(ran) != 3 {
			t.Errorf("%d calls in three and a half pauses", len(ran))
		}
	})
}
