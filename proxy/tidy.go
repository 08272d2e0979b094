package proxy

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// calm is how long a sidecar must have had nothing but hits for a burst to count as over.
	calm = 500 * time.Millisecond
	// worthFreeing is how much must have been allocated, or have expired, since the last time.
	worthFreeing = 2 << 20
)

// A tidier gives memory back after the start, a new release or a burst of misses.
// Hits allocate nothing, so without it no collection would come.
type tidier chan struct{}

// note says that something other than a hit has happened.
func (t tidier) note() {
	select {
	case t <- struct{}{}:
	default:
	}
}

func (t tidier) run(ctx context.Context, memos *memos) {
	allocated, freedAt := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}, uint64(0)
	var expiry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t:
		case <-expiry:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(calm):
		}
		if len(t) > 0 && freedAt > 0 { // the start is tidied even if no calm follows it
			continue
		}
		expired, last := memos.expire()
		if expiry = nil; last > 0 {
			expiry = time.After(last)
		}
		metrics.Read(allocated)
		if now := allocated[0].Value.Uint64(); now-freedAt+uint64(expired) > worthFreeing {
			if last == 0 && expired > 0 { // nobody asks any more, and pools keep their buffers through one collection
				runtime.GC()
			}
			debug.FreeOSMemory()
			freedAt = now
		}
	}
}
