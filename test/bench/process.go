package main

import (
	"fmt"
	"os"
	"os/exec"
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
	log, err := os.CreateTemp(l.dir, "log-")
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
	private int64 // anonymous pages: those of the program's file are shared, and the kernel may drop them
	peak    int64 // of all resident pages, since Linux keeps no peak of the private ones
}

func (p *process) footprint() (f footprint, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return f, err
	}
	for _, proc := range all {
		if stat, err := proc.Stat(); err != nil || stat.PID != p.command.Process.Pid && stat.PPID != p.command.Process.Pid {
			continue
		}
		status, _ := proc.NewStatus() // a process that has just ended counts as nothing
		f.private += int64(status.RssAnon)
		f.peak += int64(status.VmHWM)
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
