package audit

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	maxJobs = 40_000
	// A job that fails while the registry is up is tried again, but not for ever: it may be one route that fails.
	maxTries   = 3
	retryAfter = 5 * time.Second
)

// A Queue makes background calls one at a time, each at its own time, with pauses that leave the registry to the callers.
type Queue[K comparable] struct {
	// Hold returns for how much longer no call should be made, and whether that is because the registry is down.
	Hold func() (wait time.Duration, down bool)
	// Pause returns the time to leave before a call, with this many jobs waiting.
	Pause func(waiting int) time.Duration

	mu   sync.Mutex
	jobs map[K]*job
	wake chan struct{}
}

type job struct {
	due   time.Time
	run   func() (done bool)
	tries int
}

// NewQueue returns an empty queue, whose Hold and Pause must be set before Run.
func NewQueue[K comparable]() *Queue[K] {
	return &Queue[K]{jobs: map[K]*job{}, wake: make(chan struct{}, 1)}
}

// Add has a job run at a random time in the last two thirds of a span from now, so that many pods
// never ask together. If a job with its key is waiting, that one runs instead, and no later than that.
func (q *Queue[K]) Add(key K, span time.Duration, run func() (done bool)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting := q.jobs[key]; waiting == nil && len(q.jobs) < maxJobs || waiting != nil && time.Until(waiting.due) > span {
		q.put(key, &job{due: time.Now().Add(span - rand.N(span*2/3+1)), run: run})
	}
}

func (q *Queue[K]) put(key K, j *job) {
	q.jobs[key] = j
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Run returns when ctx ends.
func (q *Queue[K]) Run(ctx context.Context) {
	for ctx.Err() == nil {
		due, next, waiting := q.due()
		if len(due) == 0 {
			sleep(ctx, time.Until(next), q.wake)
		}
		for _, key := range due {
			if !q.pace(ctx, waiting) {
				return
			}
			q.do(key)
		}
	}
}

// due returns the keys whose time has come, and when the next one's does.
func (q *Queue[K]) due() (keys []K, next time.Time, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	next = now.Add(time.Hour)
	for key, j := range q.jobs {
		if !j.due.After(now) {
			keys = append(keys, key)
		} else if j.due.Before(next) {
			next = j.due
		}
	}
	return keys, next, len(q.jobs)
}

func (q *Queue[K]) pace(ctx context.Context, waiting int) bool {
	for wait := q.Pause(waiting); ctx.Err() == nil; {
		sleep(ctx, wait, nil)
		if wait, _ = q.Hold(); wait <= 0 {
			break
		}
	}
	return ctx.Err() == nil
}

func (q *Queue[K]) do(key K) {
	q.mu.Lock()
	j := q.jobs[key]
	delete(q.jobs, key)
	q.mu.Unlock()
	if j.run() {
		return
	}
	if _, down := q.Hold(); !down {
		j.tries, j.due = j.tries+1, time.Now().Add(retryAfter)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.tries < maxTries && q.jobs[key] == nil {
		q.put(key, j)
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}
