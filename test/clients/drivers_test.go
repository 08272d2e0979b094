//go:build external

package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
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

var javaClasspath = flag.String("java-classpath", "", "also run Confluent's Java serializers, from these jars")

// startJava compiles a driver and starts it. Its jobs are too short to repay the optimizing compiler.
func startJava(t *testing.T, driver, classpath string) func(job) (outcome, error) {
	return startDriver(t, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-cp", classpath, driver)
}

// confluentJava has no title, since Maven Central lacks its jars and so it is not always run.
func confluentJava(t *testing.T) client {
	return client{name: "java", run: startJava(t, "java/Serializers.java", *javaClasspath), cannot: func(fixture, mode) bool { return false }}
}

func flink(t *testing.T) client {
	return client{
		name: "flink", title: "Java, Confluent's client in Flink", run: startJava(t, "java/Flink.java", "java/jars/*"),
		cannot: func(f fixture, m mode) bool { return f.language() != schema.Avro || f.associated || m.usesGUID() },
	}
}

// startDriver returns a function that gives a job to a program, which it starts at the first one.
// The program reads a job from each line and writes an outcome or an error for it.
func startDriver(t *testing.T, program string, args ...string) func(job) (outcome, error) {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	jobs, outcomes := json.NewEncoder(must(command.StdinPipe())), json.NewDecoder(must(command.StdoutPipe()))
	start := sync.OnceValue(command.Start)
	kill := func() { _ = command.Process.Kill() }
	t.Cleanup(func() {
		if command.Process != nil {
			kill()
			_ = command.Wait()
		}
	})
	return func(j job) (outcome, error) {
		if err := start(); err != nil {
			return outcome{}, fmt.Errorf("%w: %w; docs/clients.md says what is needed", errDriver, err)
		}
		defer time.AfterFunc(3*harness.Patience, kill).Stop() // Java compiles its driver during the first job
		var answer struct {
			outcome
			Error string `json:"error"`
		}
		if err := cmp.Or(jobs.Encode(j), outcomes.Decode(&answer)); err != nil {
			return outcome{}, fmt.Errorf("%w: %s: %w", errDriver, args[len(args)-1], err)
		}
		if answer.Error != "" {
			return outcome{}, errors.New(answer.Error)
		}
		return answer.outcome, nil
	}
}

var errDriver = errors.New("the driver has ended")
