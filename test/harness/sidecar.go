package harness

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// A Sidecar is a running "schemacar serve". It is killed when its test ends, and
// its log is shown if that test failed. Get, Post and Do call its API.
type Sidecar struct {
	Client
	Admin string // the admin listener's URL

	command *exec.Cmd
	log     logBuffer
	exited  chan struct{}
}

// Serve starts a sidecar and waits until it listens. Both listeners get free
// ports unless args give them.
func Serve(t testing.TB, args ...string) *Sidecar {
	t.Helper()
	return With{}.Serve(t, args...)
}

// Serve starts a sidecar and waits until it listens. Both listeners get free
// ports unless args or Env give them.
func (w With) Serve(t testing.TB, args ...string) *Sidecar {
	t.Helper()
	args = append([]string{"serve"}, args...)
	for flag, variable := range map[string]string{"--listen": "SCHEMACAR_LISTEN", "--admin-listen": "SCHEMACAR_ADMIN_LISTEN"} {
		if !slices.ContainsFunc(slices.Concat(args, w.Env), func(given string) bool {
			name, _, _ := strings.Cut(given, "=")
			return name == flag || name == variable
		}) {
			args = append(args, flag, "127.0.0.1:0")
		}
	}
	return w.start(t, args)
}

// Publish starts "bundle publish", which args must give an --every, and waits until its
// admin listener is there. It has no API to call, and is otherwise like a sidecar.
func (w With) Publish(t testing.TB, args ...string) *Sidecar {
	t.Helper()
	return w.start(t, append([]string{"bundle", "publish", "--admin-listen", "127.0.0.1:0"}, args...))
}

func (w With) start(t testing.TB, args []string) *Sidecar {
	t.Helper()
	s := &Sidecar{command: w.command(context.Background(), w.binary(t, args), args...), exited: make(chan struct{})}
	s.command.Stderr = &s.log
	if err := s.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = s.command.Wait() // Wait reads the status from ProcessState
		close(s.exited)
	}()
	s.t = t
	t.Cleanup(func() {
		s.Kill()
		failOnRace(t, s.Log())
		if t.Failed() {
			log := s.Log()
			t.Logf("the log of schemacar %s ends:\n%s", strings.Join(args, " "), log[max(len(log)-8000, 0):])
		}
	})
	Eventually(t, "the sidecar listens", func() bool {
		select {
		case <-s.exited:
			t.Fatalf("the sidecar ended at start with exit status %d", s.Wait())
		default:
		}
		for line := range strings.Lines(s.Log()) {
			var entry struct{ Msg, Listen, Admin string }
			if json.Unmarshal([]byte(line), &entry) == nil && (entry.Msg == "serving" || entry.Msg == "publishing") {
				s.Client, s.Admin = NewClient(t, "http://"+entry.Listen), "http://"+entry.Admin
				return true
			}
		}
		return false
	})
	return s
}

// Log returns all that the sidecar has written to stderr.
func (s *Sidecar) Log() string { return s.log.String() }

// PID returns the process's ID.
func (s *Sidecar) PID() int { return s.command.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (s *Sidecar) Signal(signal os.Signal) { _ = s.command.Process.Signal(signal) }

// Wait returns the exit status once the process has ended, or -1 if a signal ended it.
func (s *Sidecar) Wait() int {
	s.t.Helper()
	Eventually(s.t, "the sidecar ends", func() bool {
		select {
		case <-s.exited:
			return true
		default:
			return false
		}
	})
	return s.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit status.
func (s *Sidecar) Stop() int {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// Kill ends the process as a crash would.
func (s *Sidecar) Kill() {
	s.Signal(syscall.SIGKILL)
	<-s.exited
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
