package proxy

import (
	"runtime/metrics"
	"time"

	"github.com/schemacar/schemacar/internal/footprint"
)

const (
	// calm is how long a sidecar must have had nothing but hits for a burst to count as over.
	calm = 500 * time.Millisecond
	// worthFreeing is how much must have been allocated since the last time.
	worthFreeing = 2 << 20
)

// tidy shrinks the process after its start, a new release or a burst of misses.
// Hits allocate nothing, so without it no collection would come.
func (s *sidecar) tidy() {
	allocated, freedAt := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}, uint64(0)
	for s.sleep(forever, s.busy) {
		if !s.sleep(calm, nil) || len(s.busy) > 0 && freedAt > 0 { // the start is tidied even if no calm follows it
			continue
		}
		if metrics.Read(allocated); allocated[0].Value.Uint64()-freedAt > worthFreeing {
			footprint.Shrink()
			freedAt = allocated[0].Value.Uint64()
		}
	}
}
