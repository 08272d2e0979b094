//go:build external

// Package azure drives Azure's own SDKs through a sidecar. The registry behind it is a model.
package azure

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// callersToken is what each SDK's static credential gives.
const callersToken = "token-of-the-application"

type action string

const (
	produce    action = "produce"  // encodes an order, and looks its schema up
	register   action = "register" // the same, with automatic registration
	consume    action = "consume"
	getVersion action = "version"
)

type message struct {
	Data        []byte `json:"data"`
	ContentType string `json:"contentType"`
}

type job struct {
	message
	Action     action `json:"action"`
	Address    string `json:"address"`
	Group      string `json:"group"`
	Name       string `json:"name"`
	Version    int    `json:"version"`
	Schema     string `json:"schema"`
	Order      string `json:"order"`
	TrustStore bool   `json:"trustStore"` // Java uses its default HTTP client
}

type outcome struct {
	message
	Order, ID, Schema, Format string

	Status      int
	Code, Error string
}

// An sdk is a running program that takes jobs, one at a time.
type sdk struct {
	name     string
	command  *exec.Cmd
	jobs     *json.Encoder
	outcomes *json.Decoder
}

// startSDKs connects each SDK as docs/tls.md shows. All trust one certificate, and Java's trust store holds another.
func startSDKs(t *testing.T, trusted, inTrustStore string) []sdk {
	const page, inPage = "docs/tls.md", "/etc/schemacar/tls/localhost.crt"
	dir := t.TempDir()
	setup := func(phrase, certificate string) string {
		blocks := harness.Blocks(t, page, "sh")
		block := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, phrase) })]
		return strings.NewReplacer(inPage, certificate, "/tmp/cacerts", dir+"/cacerts").Replace(block)
	}
	const javaHome = `export JAVA_HOME=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}` + "\n"
	var sdks []sdk
	for _, language := range []struct{ name, file, address, run string }{
		{"js", "client.js", "job.address", setup("NODE_EXTRA_CA_CERTS", trusted) + "NODE_PATH=js/node_modules exec node"},
		{"python", "client.py", `job["address"]`, `PYTHONPATH=python/packages exec "${PYTHON:-python3}"`},
		{"java", "Client.java", `job.get("address").asText()`, javaHome + setup("keytool", inTrustStore) +
			"exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m -cp 'java/jars/*'"},
	} {
		connect := strings.ReplaceAll(harness.Blocks(t, page, language.name)[0], inPage, trusted)
		connect = regexp.MustCompile(`localhost:8081(.)`).ReplaceAllString(connect, "${1} + "+language.address)
		source := string(harness.Must(os.ReadFile(filepath.Join(language.name, language.file))))
		program := filepath.Join(dir, language.file)
		if err := os.WriteFile(program, []byte(regexp.MustCompile(`(//|#) CONNECT\n`).ReplaceAllLiteralString(source, connect)), 0o644); err != nil {
			t.Fatal(err)
		}
		sdks = append(sdks, start(t, language.name, language.run+` "$0"`, program))
	}
	return sdks
}

func start(t *testing.T, name, script, program string) sdk {
	command := exec.Command("bash", "-ec", script, program)
	command.Stderr = t.Output()
	s := sdk{name, command, json.NewEncoder(harness.Must(command.StdinPipe())), json.NewDecoder(harness.Must(command.StdoutPipe()))}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.kill()
		_ = command.Wait() // it was killed
	})
	return s
}

func (s sdk) kill() { _ = s.command.Process.Kill() }

func (s sdk) try(t *testing.T, j job) (out outcome) {
	t.Helper()
	defer time.AfterFunc(3*harness.Patience, s.kill).Stop() // Java compiles its program during the first job
	if err := cmp.Or(s.jobs.Encode(j), s.outcomes.Decode(&out)); err != nil {
		t.Fatalf("the program has ended: %v; `make test-azure` installs what it needs", err)
	}
	return out
}

func (s sdk) do(t *testing.T, j job) outcome {
	t.Helper()
	out := s.try(t, j)
	if out.Error != "" {
		t.Fatalf("%s %s%s: %s", j.Action, j.Name, j.Schema, out.Error)
	}
	return out
}

// each runs a step for all SDKs at once, since they spend most of it in the pauses between their retries.
func each(t *testing.T, step string, sdks []sdk, f func(*testing.T, sdk)) {
	t.Run(step, func(t *testing.T) {
		for _, s := range sdks {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				f(t, s)
			})
		}
	})
	if t.Failed() {
		t.FailNow()
	}
}
