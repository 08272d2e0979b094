package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type sidecar struct {
	*process
	url, admin string
	toReady    time.Duration
}

// serve starts a sidecar with the default settings, and waits until it is ready. upstream may be empty.
func (l *lab) serve(core, upstream string, flags ...string) (*sidecar, error) {
	if upstream != "" {
		flags = append(flags, "--upstream", upstream)
	}
	began := time.Now()
	p, err := l.start(core, append([]string{
		l.binary, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
		"--registry", registryName, "--trust", l.path("release.pub"),
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	s := &sidecar{process: p}
	err = p.await(func() bool {
		entry := gjson.Get(p.log(), `..#(msg=="serving")`)
		if !entry.Exists() {
			return false
		}
		s.url, s.admin = "http://"+entry.Get("listen").Str, "http://"+entry.Get("admin").Str
		got, err := request{uri: "/readyz"}.send(l.ctx, s.admin)
		return err == nil && got.status == http.StatusOK
	})
	s.toReady = time.Since(began)
	return s, err
}

// serveBundle starts a sidecar with a cache folder and a bundle of n versions.
func (l *lab) serveBundle(core, upstream string, n int) (*sidecar, error) {
	file, err := l.bundle(n)
	if err != nil {
		return nil, err
	}
	return l.serve(core, upstream, "--cache-dir", l.cacheDir(), "--bundle", file)
}

// cacheDir names a folder that does not exist yet.
func (l *lab) cacheDir() string { return l.path(ownFiles + "/cache-" + rand.Text()) }

// metric returns the sum of a metric's series that have all the labels, each given as `name="value"`.
func (l *lab) metric(s *sidecar, name string, labels ...string) (sum float64, err error) {
	scraped, err := request{uri: "/metrics"}.send(l.ctx, s.admin)
	if err != nil {
		return 0, err
	}
	found := false
	for line := range strings.Lines(scraped.body) {
		matches := strings.HasPrefix(line, name+"{")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("/metrics has no %s with %s", name, labels)
	}
	return sum, nil
}
