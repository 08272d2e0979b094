//go:build external

package registry_test

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
)

var liveURL = flag.String("url", "", "the scratch registry that the tests named TestRegistry… write to")

// interrupted keeps catching the signals after the first, so that nothing cuts the clean-up
// short. SIGPIPE is among them because Ctrl-C also ends a program that reads our output.
var interrupted = sync.OnceValues(func() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
})

// live returns a new prefix in the user's registry.
func live(t *testing.T) *scratch {
	t.Helper()
	if *liveURL == "" {
		t.Fatal("name a scratch registry: make test-registry URL=https://registry.example.com")
	}
	stop, _ := interrupted()
	return open(t, target{*liveURL, os.Getenv, stop})
}

func TestRegistryAnswers(t *testing.T) { compareAnswers(t, live(t)) }
