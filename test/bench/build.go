package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	largestBuild = 100_000
	// inLine is the most that a file may cost in a large or deep build, against a small or shallow one.
	inLine = 1.3
)

func measureBuild(l *lab) error {
	if err := l.buildTime(); err != nil {
		return err
	}
	return l.buildMemory()
}

func (l *lab) buildTime() error {
	t := l.report.detail("The CPU time of a first `build`, which finds every reference",
		"Format", "1,000 files", "10,000 files", "40 chains 15 deep", "10 chains 60 deep", "One chain 60 deep")
	var bySize, byDepth []string
	sizeMet, depthMet := true, true
	for _, f := range formats {
		cpu, err := l.leastCPU(f, []shape{{1000, 4, 3}, {10_000, 4, 1}, {600, 15, 5}, {600, 60, 5}, {60, 60, 3}})
		if err != nil {
			return err
		}
		t.add(f.name, millis(cpu[0]), millis(cpu[1]), millis(cpu[2]), millis(cpu[3]), millis(cpu[4]))
		size, depth := ratio(cpu[1], 10*cpu[0]), ratio(cpu[3], cpu[2])
		bySize, sizeMet = append(bySize, fmt.Sprintf("%s %.2f", f.name, size)), sizeMet && size <= inLine
		byDepth, depthMet = append(byDepth, fmt.Sprintf("%s %.2f", f.name, depth)), depthMet && depth <= inLine
	}
	target := fmt.Sprintf("at most %.1f times", inLine)
	l.report.judge("`build`: a file among 10,000, against one among 1,000", target, strings.Join(bySize, ", "), sizeMet)
	l.report.judge("`build`: a file in a chain 60 deep, against one 15 deep", target, strings.Join(byDepth, ", "), depthMet)
	return nil
}

type shape struct{ files, depth, runs int }

// leastCPU builds the shapes in turn, so that a busy moment hits them alike, and keeps each one's cheapest run.
func (l *lab) leastCPU(f format, shapes []shape) (least []time.Duration, err error) {
	dirs, least := make([]string, len(shapes)), make([]time.Duration, len(shapes))
	for i, s := range shapes {
		if dirs[i], err = l.chains(f, s.files, s.depth); err != nil {
			return nil, err
		}
	}
	for run := range slices.MaxFunc(shapes, func(a, b shape) int { return a.runs - b.runs }).runs {
		for i, s := range shapes {
			if run >= s.runs {
				continue
			}
			c, err := l.firstBuild(dirs[i])
			if err != nil {
				return nil, err
			}
			if run == 0 || c.cpu < least[i] {
				least[i] = c.cpu
			}
		}
	}
	return least, nil
}

func (l *lab) buildMemory() error {
	dir, err := l.corpusFiles(largestBuild)
	if err != nil {
		return err
	}
	first, err := l.firstBuild(dir)
	if err != nil {
		return err
	}
	again, err := l.build(dir)
	if err != nil {
		return err
	}
	payload, err := unpackedSize(l.path("built.tar.gz"))
	if err != nil {
		return err
	}
	t := l.report.detail(fmt.Sprintf("`build` of %s versions, whose payload is %s", count(largestBuild), mebibytes(payload)), "Build", "CPU time", "Peak memory")
	t.add("The first, which checks every version", seconds(first.cpu), mebibytes(first.peak))
	t.add("The next, with the lock", seconds(again.cpu), mebibytes(again.peak))
	peak := max(first.peak, again.peak)
	l.report.judge(fmt.Sprintf("Peak memory of `build`, %s versions", count(largestBuild)), "at most 3 times the payload",
		fmt.Sprintf("%s, %.2f times", mebibytes(peak), ratio(peak, payload)), peak <= 3*payload)
	return nil
}

// A cost is that of a whole process.
type cost struct {
	cpu  time.Duration
	peak int64 // of all resident pages
}

func (l *lab) firstBuild(dir string) (cost, error) {
	if err := os.Remove(filepath.Join(dir, "schemacar.lock")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cost{}, err
	}
	return l.build(dir)
}

func (l *lab) build(dir string) (cost, error) {
	return l.costOf(l.binary, "bundle", "build", dir, "--key", l.path("release.key"), "--out", l.path("built.tar.gz"))
}

// costOf runs a program under GNU time, since Linux would count the peak of a direct child from the benchmark's own.
func (l *lab) costOf(args ...string) (c cost, err error) {
	command := l.command(anyCore, append([]string{"time", "-f", "%M"}, args...)...)
	var stderr strings.Builder
	command.Stderr = &stderr
	if err = command.Run(); err == nil {
		_, err = fmt.Sscan(stderr.String()[strings.LastIndex(strings.TrimSpace(stderr.String()), "\n")+1:], &c.peak) // after the program's own log
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w\n%.2000s", command, err, stderr.String())
	}
	return cost{command.ProcessState.UserTime() + command.ProcessState.SystemTime(), c.peak << 10}, nil
}

// unpackedSize is that of a bundle's payload, and a few kilobytes more.
func unpackedSize(path string) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return 0, err
	}
	return io.Copy(io.Discard, unpacked)
}
