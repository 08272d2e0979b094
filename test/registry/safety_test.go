package registry_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A trial stands in for a test that is meant to fail.
type trial struct {
	testing.TB
	failures strings.Builder
	cleanups []func()
}

func (t *trial) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *trial) Errorf(format string, args ...any) { fmt.Fprintf(&t.failures, format+"\n", args...) }
func (t *trial) Fatal(args ...any)                 { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// failuresOf runs a test and its clean-up.
func failuresOf(t *testing.T, test func(testing.TB)) string {
	tried := &trial{TB: t}
	var running sync.WaitGroup
	running.Go(func() { test(tried) })
	running.Wait()
	for _, cleanup := range slices.Backward(tried.cleanups) {
		cleanup()
	}
	return tried.failures.String()
}

// scribble leaves a config, a soft delete, and a reference to a subject that was written later.
func scribble(t testing.TB, r *scratch) {
	whole, part := r.subject("whole"), r.subject("a/part")
	r.configure(t, whole, `{"compatibility":"NONE"}`)
	r.mustRegister(t, whole, r.record("Whole"))
	r.mustRegister(t, part, r.record("Part"))
	referrer := r.record("Whole", "more")
	referrer.References = schema.References{{Name: r.namespace() + ".Part", Subject: part, Version: 1}}
	r.mustRegister(t, whole, referrer)
	r.must(t, http.MethodDelete, subjectURI(whole)+"/versions/1", "")
}

func TestRunLeavesTheRegistryAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(t testing.TB, r *scratch, interrupt func())
		failure string
	}{
		"a pass": {func(testing.TB, *scratch, func()) {}, ""},
		"a failure": {func(t testing.TB, r *scratch, _ func()) {
			r.mustRegister(t, r.subject("bad"), schema.Definition{Text: "{"})
		}, "the registry refused POST"},
		"an interrupt": {func(t testing.TB, r *scratch, interrupt func()) {
			interrupt()
			r.mustRegister(t, r.subject("late"), r.record("Late"))
		}, "interrupted"},
		"a write to another subject": {func(t testing.TB, r *scratch, _ func()) {
			r.do(t, http.MethodDelete, "/subjects/theirs?"+r.prefix, "")
		}, "outside the prefix"},
	} {
		t.Run(name, func(t *testing.T) {
			server := registrytest.Start(t, registrytest.Options{})
			server.Register("theirs", harness.Record("Theirs"))
			to, config := targetOf(server), ""
			stop, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			to.stop = stop
			failures := failuresOf(t, func(t testing.TB) {
				r := open(t, to)
				config = configURI(r.subject("whole"))
				scribble(t, r)
				c.end(t, r, interrupt)
			})
			harness.Contains(t, failures, c.failure)
			harness.Expect(t, "the number of failures in "+failures, strings.Count(failures, "\n"), min(len(c.failure), 1))
			client := harness.NewClient(t, server.URL)
			harness.Expect(t, "the subjects", client.Get("/subjects?deleted=true").Body, `["theirs"]`)
			harness.Expect(t, "their versions", client.Get("/subjects/theirs/versions").Body, `[1]`)
			harness.Expect(t, "the config's status", client.Get(config).Status, http.StatusNotFound)
		})
	}
}

func TestWhatCannotBeRemovedIsNamed(t *testing.T) {
	server := registrytest.Start(t, registrytest.Options{})
	failures := failuresOf(t, func(t testing.TB) {
		scribble(t, open(t, targetOf(server)))
		server.Intercept(registrytest.RefuseIf(http.StatusForbidden, func(r *http.Request) bool { return r.Method == http.MethodDelete }))
	})
	harness.Contains(t, failures, "Delete by hand", "-whole/versions", "-a%2Fpart/versions", "GET /config/schemacar-test-")
}

func TestSuiteSignsInWithTheSidecarsVariables(t *testing.T) {
	to := model(t, registrytest.Options{})
	withPassword := to
	withPassword.url = strings.Replace(to.url, "//", "//user:secret@", 1)
	if failures := failuresOf(t, func(t testing.TB) { open(t, withPassword) }); !strings.Contains(failures, "SCHEMACAR_BASIC_AUTH") || strings.Contains(failures, "secret") {
		t.Errorf("a password in the URL gave: %s", failures)
	}

	server := registrytest.Start(t, registrytest.Options{})
	server.Intercept(registrytest.RefuseIf(http.StatusUnauthorized, func(r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return password != "secret" || r.Header.Get("Target-Sr-Cluster") != "lsrc-1"
	}))
	to = targetOf(server)
	harness.Contains(t, failuresOf(t, func(t testing.TB) { open(t, to) }), "check the URL, its path and the credentials: 401")
	to.getenv = func(name string) string {
		return map[string]string{"SCHEMACAR_BASIC_AUTH": "user:secret", "SCHEMACAR_TARGET_SR_CLUSTER": "lsrc-1"}[name]
	}
	scribble(t, open(t, to))
}
