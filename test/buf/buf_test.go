//go:build external

// Package buf_test holds the Protobuf levels to the real `buf breaking`.
package buf_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// All the changes go into one module, each in a package of its own, so one call of buf judges a level.
func TestLevelsAgreeWithBuf(t *testing.T) {
	dir, all := t.TempDir(), changes()
	var befores, afters []schema.Source
	for i, c := range all {
		befores = append(befores, write(t, filepath.Join(dir, "old"), packageOf(i), c.before))
		afters = append(afters, write(t, filepath.Join(dir, "new"), packageOf(i), c.after))
	}
	for _, level := range []string{"wire", "wire-json", "package", "file"} {
		t.Run(level, func(t *testing.T) {
			theirs, failing := bufRules(t, dir, level), 0
			for i, c := range all {
				result, err := compat.Check(afters[i], befores[i:i+1], compat.Options{Level: level})
				if err != nil {
					t.Fatalf("%s: %v", c.name, err)
				}
				var ours []string
				for _, f := range result.Level.Findings {
					ours = append(ours, f.Type)
				}
				if got, want := set(ours), set(theirs[packageOf(i)]); !slices.Equal(got, want) {
					t.Errorf("%s: got %q, and buf says %q", c.name, got, want)
				}
				failing += min(1, len(ours))
			}
			t.Logf("%d changes, of which %d fail", len(all), failing)
			if failing == 0 || failing == len(all) {
				t.Error("the changes do not tell passing from failing")
			}
		})
	}
}

func packageOf(i int) string { return fmt.Sprintf("case%04d", i) }

func set(rules []string) []string { return slices.Compact(slices.Sorted(slices.Values(rules))) }

func write(t *testing.T, module, pkg, text string) schema.Source {
	t.Helper()
	if err := os.MkdirAll(filepath.Join(module, pkg), 0o755); err != nil {
		t.Fatal(err)
	}
	for i, part := range strings.Split(text, "---") {
		syntax := `syntax = "proto3"; `
		for _, other := range []string{proto2, edition} {
			if rest, ok := strings.CutPrefix(part, other); ok {
				syntax, part = other, rest
			}
		}
		if !strings.HasPrefix(part, "package ") {
			part = "package PKG; " + part
		}
		path := filepath.Join(module, pkg, []string{"main.proto", "lib.proto"}[i])
		if err := os.WriteFile(path, []byte(syntax+strings.ReplaceAll(part, "PKG", pkg)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	source, err := schemafile.Loader{}.Load(filepath.Join(module, pkg, "main.proto"))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// Without --exclude-imports, buf takes a well-known file that is no longer imported for a deleted one.
func bufBreaking(dir, cache, level, after, before string) *exec.Cmd {
	config := fmt.Sprintf(`{"version": "v2", "breaking": {"use": [%q]}}`, strings.ToUpper(strings.ReplaceAll(level, "-", "_")))
	command := exec.Command("buf", "breaking", ".", "--against", filepath.Join(dir, before), "--config", config, "--exclude-imports", "--error-format", "json")
	command.Dir, command.Env = filepath.Join(dir, after), append(os.Environ(), "BUF_CACHE_DIR="+cache)
	return command
}

const bufFoundChanges = 100 // its exit status

// bufRules returns the rules that each package breaks.
func bufRules(t *testing.T, dir, level string) map[string][]string {
	t.Helper()
	command, complaints := bufBreaking(dir, t.TempDir(), level, "new", "old"), new(bytes.Buffer)
	command.Stderr = complaints
	out, err := command.Output()
	if command.ProcessState.ExitCode() != bufFoundChanges {
		t.Fatalf("buf: %v\n%s%s", err, complaints, out)
	}
	rules, names := map[string][]string{}, regexp.MustCompile(`case\d{4}`)
	for line := range bytes.Lines(out) {
		var finding struct{ Type string }
		// A finding about something deleted may name the package only in its message.
		pkg := string(names.Find(line))
		if err := json.Unmarshal(line, &finding); err != nil || pkg == "" || finding.Type == "COMPILE" {
			t.Fatalf("buf said %s", line)
		}
		rules[pkg] = append(rules[pkg], finding.Type)
	}
	return rules
}

// BenchmarkSmallFile runs the two programs in turn, so that both meet the same load.
func BenchmarkSmallFile(b *testing.B) {
	dir, cache, binary := filepath.Join(harness.Root(), "deploy/example/order"), b.TempDir(), harness.Binary(b)
	timed := func(command *exec.Cmd, status int) time.Duration {
		start := time.Now()
		if out, err := command.CombinedOutput(); command.ProcessState.ExitCode() != status {
			b.Fatalf("%s: %v\n%s", command, err, out)
		}
		return time.Since(start)
	}
	var ours, theirs []time.Duration
	for b.Loop() {
		ours = append(ours, timed(exec.Command(binary, "compat", filepath.Join(dir, "v4/order.proto"), filepath.Join(dir, "v3/order.proto")), 1))
		theirs = append(theirs, timed(bufBreaking(dir, cache, "wire", "v4", "v3"), bufFoundChanges))
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "schemacar-ms")
	b.ReportMetric(median(theirs), "buf-ms")
	b.ReportMetric(median(theirs)/median(ours), "times-faster")
}
