//go:build external

package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func python(t *testing.T) client {
	return client{
		name: "python", title: "confluent-kafka (Python)", run: startDriver(t, cmp.Or(os.Getenv("PYTHON"), "python3"), "python/driver.py"),
		cannot: func(fixture, mode) bool { return false },
	}
}

func confluentJS(t *testing.T) client {
	return client{
		name: "js", title: "@confluentinc/schemaregistry", run: startDriver(t, "node", "js/confluent.js"),
		cannot: func(f fixture, m mode) bool {
			if f.language() == schema.Protobuf {
				return m.consumes() && len(f.imports) > 1 // it asks for an import's import as text, and reads that as a descriptor
			}
			return m.posts() && f.imports != nil // it infers the schema from the value, with no references
		},
	}
}

func kafkaJS(t *testing.T) client {
	return client{
		name: "kafkajs", title: "@kafkajs/confluent-schema-registry", run: startDriver(t, "node", "js/kafkajs.js"),
		cannot: func(f fixture, m mode) bool {
			return m == normalize || m.usesGUID() || f.associated || f.name == builtInImports ||
				m == lookUp && f.imports != nil && f.language() != schema.JSON // it leaves the references out
		},
	}
}

// startDriver starts a program that reads a job from each line and writes an outcome or an error for it.
func startDriver(t *testing.T, program string, args ...string) func(job) (outcome, error) {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	stdin, errIn := command.StdinPipe()
	stdout, errOut := command.StdoutPipe()
	if err := errors.Join(errIn, errOut, command.Start()); err != nil {
		t.Fatalf("%v; make test-clients installs what is needed", err)
	}
	kill := func() { _ = command.Process.Kill() }
	t.Cleanup(func() {
		kill()
		_ = command.Wait()
	})
	jobs, outcomes := json.NewEncoder(stdin), json.NewDecoder(stdout)
	return func(j job) (outcome, error) {
		defer time.AfterFunc(harness.Patience, kill).Stop()
		var answer struct {
			outcome
			Error string `json:"error"`
		}
		if err := cmp.Or(jobs.Encode(j), outcomes.Decode(&answer)); err != nil {
			return outcome{}, fmt.Errorf("%w: %s: %w", errDriver, args[0], err)
		}
		if answer.Error != "" {
			return outcome{}, errors.New(answer.Error)
		}
		return answer.outcome, nil
	}
}

var errDriver = errors.New("the driver has ended")
