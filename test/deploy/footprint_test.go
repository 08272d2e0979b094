//go:build external

package deploy

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// BenchmarkFootprint gives the figures behind the manifests' requests and limits.
// A sidecar starts, serves every version by ID, by number and by its text to 16
// callers, rests, and if it has a bundle loads a new release of it.
func BenchmarkFootprint(b *testing.B) {
	for _, c := range []struct {
		bundled, cached int
		mostMiB         float64 // of private memory at rest: a quarter above what was measured
	}{{100, 0, 13}, {1000, 0, 24}, {10_000, 0, 77}, {0, 10_000, 60}} {
		b.Run(fmt.Sprintf("bundled-%d-cached-%d", c.bundled, c.cached), func(b *testing.B) {
			registry, keys := registrytest.Start(b, registrytest.Options{}), harness.Keys(b)
			var versions []schema.Version
			for n := range c.bundled + c.cached {
				versions = append(versions, registry.Import(schema.Version{Subject: fmt.Sprint("topic-", n/10, "-value"), Definition: schema.Definition{Text: record(n)}}))
			}
			args, bundle := []string{"--upstream", registry.URL, "--cache-dir", b.TempDir()}, ""
			if c.bundled > 0 {
				bundle = harness.Pull(b, registry.URL, keys)
				args = append(args, "--bundle", bundle, "--trust", keys.Public)
			}
			sidecar := harness.With{Env: []string{"GOMEMLIMIT=200MiB"}}.Serve(b, args...)
			b.ReportMetric(cpu(b, sidecar).Seconds()*1000, "start-cpu-ms")
			serveAll(b, sidecar, versions)
			busy := cpu(b, sidecar)
			const rest = 10 * time.Second
			time.Sleep(rest)
			b.ReportMetric(1000*float64(cpu(b, sidecar)-busy)/float64(rest), "idle-millicores")
			private := memory(b, sidecar, "RssAnon")
			b.ReportMetric(private, "private-MiB")
			if private > c.mostMiB {
				b.Errorf("its private memory at rest is %.1f MiB, past the bound of %v", private, c.mostMiB)
			}
			if c.bundled > 0 {
				registry.Register("new-value", schema.Definition{Text: record(-1)})
				if err := os.Rename(harness.Pull(b, registry.URL, keys, "--sequence=9000000000000"), bundle); err != nil {
					b.Fatal(err)
				}
				harness.Eventually(b, "the release loads", func() bool { return strings.Contains(sidecar.AdminGet("/status").Body, "9000000000000") })
				sidecar.Metrics()
			}
			// Linux keeps no peak of the private pages alone, so this one counts the program's too.
			b.ReportMetric(memory(b, sidecar, "VmHWM"), "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// record returns an Avro schema of about 2 KB.
func record(n int) string {
	fields := make([]string, 28)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"field_%d_%x","type":["null","string"],"default":null}`, i, uint32(n*31+i)*2654435761)
	}
	return `{"type":"record","name":"Event","fields":[` + strings.Join(fields, ",") + `]}`
}

func serveAll(b *testing.B, sidecar *harness.Sidecar, versions []schema.Version) {
	const count = 16
	var callers sync.WaitGroup
	for first := range count {
		callers.Go(func() {
			for i := first; i < len(versions); i += count {
				v := versions[i]
				for _, r := range [][3]string{
					{http.MethodGet, fmt.Sprint("/schemas/ids/", v.ID)},
					{http.MethodGet, fmt.Sprint("/subjects/", v.Subject, "/versions/", v.Version)},
					{http.MethodPost, "/subjects/" + v.Subject, `{"schema":` + strconv.Quote(v.Text) + `}`},
				} {
					if got, err := sidecar.Try(r[0], r[1], r[2]); err != nil || got.Status != http.StatusOK {
						b.Errorf("%s: got %+v, %v", r[1], got, err)
						return
					}
				}
			}
		})
	}
	callers.Wait()
	sidecar.Metrics()
}

func procNumber(b *testing.B, path, pattern string) float64 {
	number, err := strconv.ParseFloat(regexp.MustCompile(pattern).FindStringSubmatch(read(b, path))[1], 64)
	must(b, err)
	return number
}

func memory(b *testing.B, sidecar *harness.Sidecar, field string) float64 {
	return procNumber(b, fmt.Sprint("/proc/", sidecar.PID(), "/status"), field+`:\s*(\d+) kB`) / 1024
}

// cpu returns the time used so far, in user and system mode, which Linux counts in hundredths of a second.
func cpu(b *testing.B, sidecar *harness.Sidecar) time.Duration {
	stat := fmt.Sprint("/proc/", sidecar.PID(), "/stat")
	return time.Duration(procNumber(b, stat, `\) (?:\S+ ){11}(\d+)`)+procNumber(b, stat, `\) (?:\S+ ){12}(\d+)`)) * 10 * time.Millisecond
}
