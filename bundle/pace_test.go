package bundle

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestALoadPausesOnlyWhileNobodyWaitsForIt(t *testing.T) {
	whole, damaged := &source{serving: []verified{{Bundle: &Bundle{index: &index{}}}}}, &spool{}
	_ = damaged.fail(context.Canceled)
	ended, end := context.WithCancel(context.Background())
	end()
	for name, test := range map[string]struct {
		running context.Context
		other   *source
		pause   time.Duration
	}{
		"while all is served":   {context.Background(), whole, stint},
		"at the start":          {nil, whole, 0},
		"at the end":            {ended, whole, 0},
		"with an empty source":  {context.Background(), &source{}, 0},
		"with a revoked source": {context.Background(), &source{serving: whole.serving, revoked: true}, 0},
		"with a damaged source": {context.Background(), &source{serving: []verified{{Bundle: &Bundle{index: &index{spool: damaged}}}}}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			pace := (&Watcher{running: test.running, sources: []*source{whole, test.other}}).pacer()
			time.Sleep(2 * stint)
			began := time.Now()
			pace.step()
			pace.step() // which is in the next stint
			if got := time.Since(began); got != test.pause {
				t.Errorf("%s it pauses for %v, want %v", name, got, test.pause)
			}
		})
	}
}
