//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// checkEveryQuestion asks both sidecars everything, while the registry is well.
func (s *simulation) checkEveryQuestion() {
	s.calmDown()
	for _, c := range s.sidecars() {
		s.askAll(c, slices.DeleteFunc(slices.Clone(s.oracle.questions), func(q *question) bool { return q.kind == registration }))
	}
}

// perConnection names the gauges that a leak would raise, each with what a client and its calls to two nodes may add.
var perConnection = map[string]float64{"go_goroutines": 5, "process_open_fds": 3}

// checkLeaks compares the sidecar that was never killed with what it was at its
// start. Each client and each upstream call may leave one connection open for reuse, to each node.
func (s *simulation) checkLeaks(before map[string]float64) {
	for name := range perConnection {
		var now float64
		if !s.eventually(func() bool { now = s.steady.Metric(name); return now <= before[name]+perConnection[name]*clients }) || before[name] == 0 {
			s.broke(leak, "%s went from %v to %v", name, before[name], now)
		}
		s.t.Logf("%s: %v at the start, %v at the end", name, before[name], now)
	}
}

var usageSeries = regexp.MustCompile(`^schemacar_(?:schema|unbundled)_\w+\{(?:id="(\d*)",)?subject="([^"]*)"`)

// checkSeries asks for what does not exist, while the registry is well and while it is down.
func (s *simulation) checkSeries() {
	series := func() (names []string) {
		for line := range strings.Lines(s.steady.Metrics()) {
			if strings.HasPrefix(line, "schemacar_") {
				names = append(names, line[:strings.LastIndexByte(line, ' ')])
			}
		}
		return names
	}
	before := series()
	for i := range 200 {
		if i == 100 {
			s.refuseConnections()
		}
		id, path := 1_000_000+i, subjectPath(fmt.Sprint("unknown-", i))
		for _, uri := range []string{
			fmt.Sprint("/schemas/ids/", id), fmt.Sprint("/schemas/ids/", id, "?subject=unknown-", i), fmt.Sprint("/contexts/.unknown-", i, "/schemas/ids/1"),
			fmt.Sprintf("/schemas/guids/%032d", i), path + "/versions/1", path + "/versions/latest", path + "/versions", fmt.Sprint("/subjects/orders-value/versions/", id), path,
		} {
			q := question{uri: uri}
			if uri == path {
				q.body = harness.Body(schema.Definition{Text: `"int"`})
			}
			if response, ok := s.send(s.steady, alice, q.method(), uri, q.body); ok && response.Status == http.StatusOK {
				s.broke(wrongAnswer, "%s does not exist, and is answered with %s", &q, response.Body)
			}
		}
	}
	s.clearWeather()
	for _, name := range series() {
		// Meanwhile, an ID that was served earlier may have been credited to its subject.
		if labels := usageSeries.FindStringSubmatch(name); labels != nil && len(labels[1]) < len("1000000") && !strings.Contains(labels[2], "unknown") {
			continue
		}
		if !slices.Contains(before, name) {
			s.broke(newSeries, "%s", name)
		}
	}
}
