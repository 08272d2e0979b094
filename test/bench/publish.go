package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

const mirroredVersions = 10_000

// A countingWriter adds up the bytes of the registry's answers.
type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

// measurePublish runs single rounds. Each starts a process, which also reads the registry's settings, so a running publisher asks less.
func measurePublish(l *lab) error {
	registry := registrytest.New(registrytest.Options{})
	for i := range mirroredVersions {
		registry.Import(version{Subject: fmt.Sprintf("topic-%05d-value", i/versionsPerSubject), Definition: schema.Definition{Text: schemaText(i + 1)}})
	}
	var sent atomic.Int64
	o := l.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { registry.ServeHTTP(countingWriter{w, &sent}, r) }))
	t := l.report.detail(fmt.Sprintf("A mirror of %s versions", count(mirroredVersions)), "Round", "Calls", "Read", "Time")
	var failure error
	round := func(what string, flags ...string) (calls, bytes int64) {
		began := time.Now()
		if _, err := l.output(append([]string{l.binary, "bundle", "publish", "--upstream", o.url, "--rate", "1000000", "--key", l.path("release.key"), "--to", l.path("mirror.tar.gz")}, flags...)...); err != nil {
			failure = err
		}
		calls, bytes = o.requests.Swap(0), sent.Swap(0)
		t.add(what, count(calls), megabytes(bytes), seconds(time.Since(began)))
		return calls, bytes
	}
	round("The first")
	idle, read := round("Nothing has changed")
	registry.Import(version{Subject: "topic-00500-value", Definition: schema.Definition{Text: schemaText(mirroredVersions + 1)}})
	newVersion, _ := round("One new version")
	registry.Import(version{Subject: "topic-new-value", Definition: schema.Definition{Text: schemaText(mirroredVersions + 2)}})
	newSubject, _ := round("One new subject")
	round("With a whole sweep", "--sweep", "0s")
	if failure != nil {
		return failure
	}
	l.report.judge("A round of `publish` that finds nothing", "at most 25 calls and 5 MB", fmt.Sprintf("%d calls, %s", idle, megabytes(read)), idle <= 25 && read <= 5e6)
	added := max(newVersion, newSubject) - idle
	l.report.judge("One new version in such a round", "at most 15 more calls", fmt.Sprintf("%d, or %d in a new subject", newVersion-idle, newSubject-idle), added <= 15)
	return nil
}

// measurePublisherMemory runs single rounds on a large registry, with the manifests' GOMEMLIMIT.
func measurePublisherMemory(l *lab) error {
	const versions, limit = 100_000, 1 << 30
	l.corpus(versions)
	registry := l.registry.Clone()
	url, peak := l.listen(registry).url, int64(0)
	t := l.report.detail(fmt.Sprintf("The publisher of %s versions", count(versions)), "Round", "CPU time", "Peak memory")
	for i, round := range []struct{ what, sweep string }{{"The first", "1h"}, {"One new version", "1h"}, {"With a whole sweep", "0s"}} {
		registry.Import(version{Subject: "topic-new-value", Definition: schema.Definition{Text: schemaText(versions + 1 + i)}})
		c, err := l.costOf("env", "GOMEMLIMIT=800MiB", l.binary, "bundle", "publish", "--upstream", url, "--rate", "1000000",
			"--key", l.path("release.key"), "--to", l.path("large-mirror.tar.gz"), "--sweep", round.sweep)
		if err != nil {
			return err
		}
		t.add(round.what, seconds(c.cpu), mebibytes(c.peak))
		peak = max(peak, c.peak)
	}
	l.report.judge(fmt.Sprintf("Peak memory of `publish`, %s versions", count(versions)), "within the manifests' limit of 1 GiB", mebibytes(peak), peak <= limit)
	return nil
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
