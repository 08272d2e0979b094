package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// patience bounds each wait for something that should be quick.
const patience = 2 * time.Minute

// A process is a server that runs until its section ends.
type process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
}

func (l *lab) start(core string, args ...string) (*process, error) {
	log, err := os.CreateTemp(l.path(ownFiles), "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{command: l.command(core, args...), logFile: log.Name(), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = log, log
	p.command.Cancel = p.terminate // a killed peer would leave its worker behind
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // an early end shows as a failed request
		close(p.exited)
	}()
	l.atEnd(p.stop)
	return p, nil
}

func (p *process) terminate() error { return p.command.Process.Signal(syscall.SIGTERM) }

func (p *process) stop() {
	_ = p.terminate() // it may have ended already
	<-p.exited
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// await polls, at pauses short enough to time a start to within 2%.
func (p *process) await(ready func() bool) error {
	for began := time.Now(); time.Since(began) < patience; {
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended at start:\n%s", p.command, p.log())
		case <-time.After(max(time.Since(began)/50, 200*time.Microsecond)):
		}
		if ready() {
			return nil
		}
	}
	return fmt.Errorf("%s did not get ready:\n%s", p.command, p.log())
}

// A footprint is what a process and its children have used.
type footprint struct {
	cpu     time.Duration
	private int64 // anonymous pages, and open files that live in memory. The pages of the program's file are shared
	peak    int64 // of all resident pages, since Linux keeps no peak of the private ones
}

func (p *process) footprint() (f footprint, err error) {
	pid := p.command.Process.Pid
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)) // the peers' workers
	for _, id := range append(strings.Fields(string(children)), strconv.Itoa(pid)) {
		number, _ := strconv.Atoi(id)
		proc, err := procfs.NewProc(number)
		if err != nil {
			continue
		}
		status, _ := proc.NewStatus() // a process that has just ended counts as nothing
		files := filesInMemory(proc.PID)
		f.private += int64(status.RssAnon) + files
		f.peak += int64(status.VmHWM) + files
		threads, _ := procfs.AllThreads(proc.PID)
		for _, thread := range threads {
			scheduled, _ := thread.Schedstat()
			f.cpu += time.Duration(scheduled.RunningNanoseconds)
		}
	}
	if f.cpu == 0 || f.private == 0 {
		return f, fmt.Errorf("/proc shows no CPU time or memory for %s:\n%s", p.command, p.log())
	}
	return f, nil
}

func filesInMemory(pid int) (bytes int64) {
	const tmpfs = 0x01021994
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, file := range open {
		var system syscall.Statfs_t
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && syscall.Statfs(file, &system) == nil && system.Type == tmpfs {
			bytes += info.Size()
		}
	}
	return bytes
}
