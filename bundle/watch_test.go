package bundle

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestANewSetStaysInThePageCacheForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Watcher{config: WatchConfig{Poll: time.Hour}, set: must(NewSet()), warm: time.NewTimer(soon), onChange: func(Status) {}}
		w.settle()
		time.Sleep(2 * soon) // as a long load does
		w.set = must(NewSet())
		w.settle()
		loaded := time.Now()
		time.Sleep(soon / 2)
		w.settle() // with no change
		if <-w.warm.C; time.Since(loaded) != soon {
			t.Errorf("its pages are dropped after %v, want %v", time.Since(loaded), soon)
		}
	})
}
