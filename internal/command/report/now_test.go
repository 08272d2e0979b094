package report

import (
	"testing"
	"time"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/command/usage"
)

// Only a Prometheus knows of pods that have ended, so these cases do not run the binary.
func TestWriterWhosePodsHaveEnded(t *testing.T) {
	t.Parallel()
	job := func(day int64, running int) []*usage.User {
		return []*usage.User{{Workload: "job", Role: usage.Writer, Pods: 1, Running: running, LastSeen: time.Unix(day*86400, 0)}}
	}
	safe, breaks := Cell{Verdict: compat.Safe}, Cell{Verdict: compat.Breaks, Findings: []compat.Finding{{}}}
	for name, tc := range map[string]struct {
		ofV1, ofV2 []*usage.User
		want       Health
	}{
		"may run again":             {nil, job(1, 0), AtRisk},
		"has gone back":             {job(2, 1), job(1, 0), Sound},
		"went back, and ended":      {job(2, 0), job(1, 0), Sound},
		"went forward, and ended":   {job(1, 0), job(2, 0), AtRisk},
		"is going back, pod by pod": {job(2, 1), job(2, 1), Broken},
	} {
		c := Contract{Compared: []int{1, 2}, Matrix: [][]Cell{{safe, breaks}, {safe, safe}}, Subject: &usage.Subject{Versions: []*usage.Version{
			{Number: 1, Users: append(tc.ofV1, &usage.User{Workload: "reader", Role: usage.Reader, Declared: true, OwnVersion: "1"})},
			{Number: 2, Users: tc.ofV2},
		}}}
		if c.examine(); c.Now != tc.want {
			t.Errorf("a job that %s: %s, want %s: %+v", name, c.Now, tc.want, c.Breaks)
		}
	}
}
