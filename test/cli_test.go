package test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for call, same := range map[string]string{"--version": "version", "help": "--help", "help serve": "serve --help", "help bundle pull": "bundle pull -h"} {
		harness.Expect(t, call, harness.MustRun(t, strings.Fields(call)...), harness.MustRun(t, strings.Fields(same)...))
	}
	harness.Run(t, "help", "bundle", "build").Exits(t, 0,
		"Usage: schemacar bundle build (--key=KEY | --unsigned) --out=FILE [<dir>] [flags]\n   or: schemacar bundle build --check [<dir>] [flags]\n")
	harness.Run(t, "help", "bundle", "sign").Exits(t, 0, "(--key=KEY | --write-bytes=FILE | --signature=FILE) <file>")
	harness.Run(t, "help", "bundel").Exits(t, 2, `did you mean "bundle"`)
	harness.Contains(t, harness.Run(t).Exits(t, 2).Stderr, "Commands:", "serve")
	harness.Contains(t, harness.Run(t, "bundle").Exits(t, 2).Stderr, "Commands:", "bundle reissue")
}

func TestDurationsTakeDays(t *testing.T) {
	t.Parallel()
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	registry.Register("orders", harness.Record("Order"))
	out := filepath.Join(t.TempDir(), "out.tar.gz")
	pull := []string{"bundle", "pull", "--upstream", registry.URL, "--key", keys.Private, "--out", out, "--expires"}
	for text, hours := range map[string]time.Duration{"30d": 720, "1.5D": 36, "1w2d3h": 219} {
		before := time.Now().Truncate(time.Second)
		harness.With{Env: []string{"SCHEMACAR_TIMEOUT=1d"}}.MustRun(t, append(pull, text)...)
		var made struct{ Expires time.Time }
		if err := json.Unmarshal([]byte(harness.MustRun(t, "bundle", "inspect", out, "--json").Stdout), &made); err != nil {
			t.Fatal(err)
		}
		if from := made.Expires.Add(-hours * time.Hour); from.Before(before) || from.After(time.Now()) {
			t.Errorf("with --expires %s at %v, it expires at %v", text, before, made.Expires)
		}
	}
	for text, says := range map[string]string{"7": "is no duration", "7days": "is no duration", "999y": "is no duration", "1M": "minutes or months"} {
		harness.Run(t, append(pull, text)...).Exits(t, 2, says)
	}
}

func TestUnknownVariablesAreNamed(t *testing.T) {
	t.Parallel()
	const secret = "s3cret"
	env := []string{
		"SCHEMACAR_UPSTRAEM=" + secret, "schemacar_ttl=" + secret, "SCHEMACAR_BASIC_AUTH_PASSWORD=" + secret, "SCHEMACAR_JSON=1", "SCHEMACAR_ADMIN_PORT=1", "SCHEMACAR_\x1b[31m=1",
		// These are another command's, are no flag's, or come from two Services.
		"SCHEMACAR_WORKLOAD_LABEL=app", "SCHEMACAR_SERVICE_ACCOUNT_DIR=x",
		"SCHEMACAR_SERVICE_HOST=h", "SCHEMACAR_SERVICE_PORT=1", "SCHEMACAR_SERVICE_PORT_ADMIN=1", "SCHEMACAR_PORT=tcp://h:1", "SCHEMACAR_PORT_1_TCP_ADDR=h",
		"SCHEMACAR_MIRROR_SERVICE_HOST=h", "SCHEMACAR_MIRROR_PORT_1_UDP=udp://h:1",
	}
	warnings := harness.With{Env: env}.MustRun(t, "version").Stderr
	harness.Expect(t, "the warnings", strings.ReplaceAll(warnings, " is ignored, since no command has such a variable", ""), `warning: SCHEMACAR_UPSTRAEM; did you mean SCHEMACAR_UPSTREAM?
warning: schemacar_ttl; did you mean SCHEMACAR_TTL?
warning: SCHEMACAR_BASIC_AUTH_PASSWORD; did you mean SCHEMACAR_BASIC_AUTH?
warning: SCHEMACAR_JSON; give --json on the command line
warning: SCHEMACAR_ADMIN_PORT
warning: SCHEMACAR_\x1b[31m
`)
	sidecar := harness.With{Env: env}.Serve(t, "--upstream", registrytest.Start(t, registrytest.Options{}).URL)
	harness.Expect(t, "the exit status", sidecar.Stop(), 0)
	harness.Expect(t, "the sidecar's warnings", strings.Count(sidecar.Log(), "is ignored"), 6)
	for line := range strings.Lines(sidecar.Log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, secret) {
			t.Errorf("this line is no JSON, or holds a value: %s", line)
		}
	}
}

// Each command is interrupted while a server has sent the start of an answer, and no more.
func TestCtrlCStopsAWaitForTheNetwork(t *testing.T) {
	t.Parallel()
	keys := harness.Keys(t)
	for _, call := range []string{
		"bundle inspect URL/b.tar.gz",
		"bundle inspect oci://HOST/b:1",
		"bundle diff URL/a.tar.gz URL/b.tar.gz",
		"bundle verify URL/b.tar.gz --trust PUB",
		"bundle sign URL/b.tar.gz --key KEY --out out.tar.gz",
		"bundle reissue URL/b.tar.gz --trust PUB --key KEY --out out.tar.gz",
		"bundle push URL/b.tar.gz oci://HOST/b:1",
		"bundle restore URL/b.tar.gz --trust PUB --upstream URL",
		"bundle pull --upstream URL --key KEY --out out.tar.gz",
		"bundle publish --upstream URL --key KEY --to out.tar.gz",
		"init --upstream URL",
		"decode --hex --upstream URL",
		"validate --subject a --version 1 --upstream URL",
		"usage --prometheus URL",
		"report --upstream URL --out out.html",
		"status URL",
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			asked := make(chan struct{})
			tell := sync.OnceFunc(func() { close(asked) })
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasPrefix(r.URL.Path, "/v2/") { // an OCI client would go by the headers
					w.Header().Set("Content-Length", "1000")
					_, _ = io.WriteString(w, " ")
					_ = http.NewResponseController(w).Flush()
				}
				tell()
				<-t.Context().Done()
			}))
			t.Cleanup(server.Close)
			args := strings.NewReplacer("URL", server.URL, "HOST", server.Listener.Addr().String(), "PUB", keys.Public, "KEY", keys.Private).Replace(call)
			var said strings.Builder
			command := exec.CommandContext(t.Context(), harness.Binary(t), strings.Fields(args)...)
			command.Dir, command.Stdin, command.Stderr = t.TempDir(), strings.NewReader("000000000100"), &said
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error, 1)
			go func() { ended <- command.Wait() }()
			select {
			case err := <-ended:
				t.Fatalf("it ended by itself: %v\n%s", err, &said)
			case <-asked:
			}
			_ = command.Process.Signal(os.Interrupt) // if that fails, so does the wait
			select {
			case <-ended:
			case <-time.After(harness.Patience):
				t.Fatal("it goes on")
			}
			harness.Result{Stderr: said.String(), Code: command.ProcessState.ExitCode()}.Exits(t, 1, "interrupted")
			harness.Expect(t, "the number of files left", len(harness.Must(os.ReadDir(command.Dir))), 0)
		})
	}
}
