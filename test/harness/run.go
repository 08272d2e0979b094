package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
)

// With says how the binary is started. The zero value is what Run, MustRun and Serve use.
type With struct {
	Dir   string
	Stdin string
	Env   []string // NAME=value, added to the tests' own
	// MemoryMiB, if set, makes the process fail when its data grows past this. It
	// then runs without the race detector, which maps far more than it uses.
	MemoryMiB int
	// Concurrent gives the race detector to a command that by default runs without it.
	Concurrent bool
}

// A Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs schemacar to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return With{}.Run(t, args...)
}

// MustRun is Run for a command that has to succeed.
func MustRun(t testing.TB, args ...string) Result {
	t.Helper()
	return With{}.MustRun(t, args...)
}

// Run runs schemacar to its end.
func (w With) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return w.run(t, w.binary(t, args), args...)
}

// MustRun is Run for a command that has to succeed.
func (w With) MustRun(t testing.TB, args ...string) Result {
	t.Helper()
	result := w.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("schemacar %s: exit status %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result
}

func (w With) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if w.MemoryMiB != 0 {
		// The stack of each thread counts, so their number must not follow the machine's cores.
		capped := fmt.Sprintf(`ulimit -d %d && GOMAXPROCS=2 exec "$0" "$@"`, w.MemoryMiB<<10)
		program, args = "sh", append([]string{"-c", capped, program}, args...)
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stdin = w.Dir, strings.NewReader(w.Stdin)
	command.Env = slices.Concat(
		slices.DeleteFunc(command.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SCHEMACAR_") }),
		[]string{
			"PATH=" + binFolder + string(filepath.ListSeparator) + os.Getenv("PATH"),
			"GORACE=atexit_sleep_ms=0", // by default the race detector adds a second to every exit
		},
		w.Env,
	)
	return command
}

// run also ends whatever the program has left running in the background.
func (w With) run(t testing.TB, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := w.command(ctx, program, args...)
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, 5*time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := command.Run()
	if command.Process != nil {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // usually the group is empty
	}
	if command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	failOnRace(t, stderr.String())
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func failOnRace(t testing.TB, stderr string) {
	t.Helper()
	if _, report, found := strings.Cut(stderr, "WARNING: DATA RACE"); found {
		t.Errorf("schemacar has a data race:%s", report)
	}
}

// A KeyPair is the paths for --key and for --trust.
type KeyPair struct{ Private, Public string }

// Keys makes a new key pair.
func Keys(t testing.TB) KeyPair {
	t.Helper()
	name := filepath.Join(t.TempDir(), "release")
	private, public, err := bundle.GenerateKey() // as keygen does, without the cost of a process
	if err = errors.Join(err, os.WriteFile(name+".key", private, 0o600), os.WriteFile(name+".pub", public, 0o644)); err != nil {
		t.Fatal(err)
	}
	return KeyPair{name + ".key", name + ".pub"}
}

// Pull makes a bundle of the registry at url, alone in a new folder, and returns its path.
func Pull(t testing.TB, url string, keys KeyPair, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	// It only sets a test up, so it does without the race detector.
	result := With{}.run(t, binary(t, false), append([]string{"bundle", "pull", "--upstream", url, "--key", keys.Private, "--out", path}, args...)...)
	if result.Code != 0 {
		t.Fatalf("the pull's exit status is %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return path
}
