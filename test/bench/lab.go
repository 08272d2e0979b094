package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/procfs"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// A lab is what the sections share: a folder, a key, a registry and two cores.
type lab struct {
	options
	ctx                  context.Context
	dir                  string
	serverCore, loadCore string
	allCores             string
	report               *report
	env                  []string // for the programs that are started now

	registry *registrytest.Registry
	calls    atomic.Int64   // to all its addresses
	versions []version      // all that the registry holds
	bundles  map[int]string // by their number of versions

	mu    sync.Mutex
	stops []func()
}

// ownFiles holds logs and cache folders. A sidecar watches the folder of its bundle, and no pod has other pods' logs there.
const ownFiles = "own"

// anyCore leaves a process to the scheduler.
const anyCore = ""

func newLab(ctx context.Context, o options, chosen []section) (*lab, error) {
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin") // where Debian puts both peers
	programs := []string{"taskset"}
	for _, s := range chosen {
		programs = append(programs, s.needs...)
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%w; on Debian: apt-get install nginx varnish time", err)
		}
	}
	cores, err := allowedCores()
	if err != nil {
		return nil, err
	}
	l := &lab{
		options: o, ctx: ctx, registry: registrytest.New(registrytest.Options{}), bundles: map[int]string{},
		// The first and the last are the likeliest pair not to share a physical core.
		serverCore: strconv.FormatUint(cores[len(cores)-1], 10), loadCore: strconv.FormatUint(cores[0], 10),
		allCores: strings.Trim(strings.ReplaceAll(fmt.Sprint(cores), " ", ","), "[]"),
		report:   &report{hardware: hardware()},
	}
	if l.dir, err = os.MkdirTemp("", "schemacar-bench-"); err != nil {
		return nil, err
	}
	_, err = l.output(l.binary, "keygen", "--out", l.path("release"))
	// Under root, nginx's worker runs as another user.
	if err = errors.Join(err, os.Chmod(l.dir, 0o711), os.Mkdir(l.path(ownFiles), 0o700)); err != nil {
		os.RemoveAll(l.dir)
		return nil, err
	}
	return l, nil
}

func allowedCores() ([]uint64, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, fmt.Errorf("it needs Linux: %w", err)
	}
	status, err := self.NewStatus()
	if err == nil && len(status.CpusAllowedList) < 2 {
		err = errors.New("it needs two cores, one for the server and one for the load")
	}
	return status.CpusAllowedList, err
}

func hardware() string {
	model := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			model = cpus[0].ModelName
		}
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return fmt.Sprintf("%s, %d cores, Linux %s, %s", model, runtime.NumCPU(), strings.TrimSpace(string(kernel)), runtime.Version())
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// command leaves out the variables that would change a sidecar's defaults.
func (l *lab) command(core string, args ...string) *exec.Cmd {
	if core != anyCore {
		args = append([]string{"taskset", "-c", core}, args...)
	}
	command := exec.CommandContext(l.ctx, args[0], args[1:]...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SCHEMACAR_") || strings.HasPrefix(variable, "GO")
	})
	command.Env = append(command.Env, l.env...)
	return command
}

// output runs a program to its end.
func (l *lab) output(args ...string) (string, error) {
	text, err := l.command(anyCore, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, text)
	}
	return string(text), err
}

// atEnd has something stopped when the section ends.
func (l *lab) atEnd(stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stops = append(l.stops, stop)
}

func (l *lab) stopAll() {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
	l.stops = nil
	client.CloseIdleConnections()
}
