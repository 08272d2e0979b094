package registry_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// A trace is something that a test has left in the registry. It is noted before the
// write, since a write whose answer was lost may have been made.
type trace struct {
	route     string // a DELETE of it removes the trace
	permanent bool   // a second one, with permanent=true, is needed
	probe     string // a GET of it shows the trace; empty if not every server can remove it
	absent    string // an answer to the probe, besides 404 and an empty list, that means it is gone
}

func (r *scratch) willRemove(made trace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.written, func(old trace) bool { return old.route == made.route }) {
		r.written = append(r.written, made)
	}
}

func (r *scratch) forget(made trace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = slices.DeleteFunc(r.written, func(old trace) bool { return old == made })
}

// clean removes what was written, newest first, and fails the test if the registry still shows any of it.
func (r *scratch) clean(t testing.TB) {
	var left []string
	// A subject cannot go while another refers to it, so it may need a later round.
	for range 3 {
		left = nil
		for _, made := range slices.Backward(r.written) {
			if err := r.remove(made); err != nil {
				t.Errorf("The clean-up failed. Delete by hand what has %s in its name: %v", r.prefix, err)
				return
			}
		}
		for _, made := range r.written {
			if made.probe == "" {
				continue
			}
			if answer, err := r.send(request{http.MethodGet, made.probe, ""}, headers(true)); err != nil {
				left = append(left, "GET "+made.probe+": "+err.Error())
			} else if !isNothing(answer) && brief(answer) != made.absent {
				left = append(left, "GET "+made.probe+": "+brief(answer))
			}
		}
		if len(left) == 0 {
			return
		}
	}
	t.Errorf("The clean-up failed. Delete by hand what has %s in its name:\n%s", r.prefix, strings.Join(left, "\n"))
}

// remove heeds no answer: what was never made, or is gone, is refused in many ways.
func (r *scratch) remove(made trace) error {
	_, err := r.send(request{http.MethodDelete, made.route, ""}, headers(true))
	if err == nil && made.permanent {
		_, err = r.send(request{http.MethodDelete, made.route + "?permanent=true", ""}, headers(true))
	}
	return err
}

func isNothing(answer harness.Response) bool {
	body := strings.TrimSpace(answer.Body)
	return answer.Status == http.StatusNotFound || succeeded(answer) && (body == "[]" || body == "null")
}
