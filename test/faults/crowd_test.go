//go:build external && linux

package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A crowd is many connections that each send one request, and may never finish it or read its answer.
type crowd struct {
	size    int
	request func(n int) string
	reads   bool
	admin   bool
}

func (c crowd) send(t *testing.T, sidecar *harness.Sidecar, group *sync.WaitGroup) {
	address := strings.TrimPrefix(map[bool]string{false: sidecar.URL, true: sidecar.Admin}[c.admin], "http://")
	for n := range c.size {
		group.Go(func() {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			end := time.Now().Add(8 * time.Second)
			_ = conn.SetDeadline(end)
			if _, err = io.WriteString(conn, c.request(n)); c.reads && err == nil { // one that has to wait its turn may run out of time
				_, _ = io.Copy(io.Discard, conn)
			} else {
				time.Sleep(time.Until(end))
			}
		})
	}
}

func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestNoCrowdTakesMoreMemoryThanTheManifestsAllow(t *testing.T) {
	const allowed, host = 256 << 20, " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
	always := func(request string) func(int) string { return func(int) string { return request } }
	post := func(uri, body string) string {
		return fmt.Sprintf("POST %s%sContent-Length: %d\r\n\r\n%s", uri, host, len(body), body)
	}
	lookup := func(subject string, kind schema.Type, text string) func(int) string {
		return always(post("/subjects/"+subject, harness.Body(schema.Definition{Type: kind, Text: text})))
	}
	unfinished := post("/subjects/avro", strings.Repeat(" ", 8<<20))[:8<<20]
	crowds := map[string]crowd{
		"a long Avro namespace": {size: 8, reads: true, request: lookup("avro", schema.Avro, `{"type":"record","name":"R","namespace":"`+strings.Repeat("n", 100_000)+
			`","fields":[`+repeated(2000, `{"name":"f%[1]d","type":{"type":"fixed","name":"F%[1]d","size":1}}`)+`]}`)},
		"large JSON Schemas":         {size: 8, reads: true, request: lookup("json", schema.JSON, `{"properties":{`+repeated(60_000, `"p%d":{"type":"string"}`)+`}}`)},
		"large Protobuf files":       {size: 8, reads: true, request: lookup("proto", schema.Protobuf, `syntax = "proto3";`+strings.ReplaceAll(repeated(9000, `message M%d { int32 f = 1; }`), ",", ""))},
		"millions of references":     {size: 8, reads: true, request: always(post("/subjects/avro", `{"schema":"\"int\"","references":[`+strings.Repeat("{},", 2_500_000)+`{}]}`))},
		"unfinished uploads":         {size: 40, request: always(unfinished)},
		"the same to the admin port": {size: 40, admin: true, request: always(unfinished)},
		"long heads":                 {size: 1500, request: always("GET /schemas/ids/1" + host + strings.Repeat("a:b\r\n", 12_000))},
		"long heads that end":        {size: 1500, request: always("GET /schemas/ids/1" + host + strings.Repeat("a:b\r\n", 12_000) + "\r\n")},
		"misses that hang": {size: 1500, request: func(n int) string {
			return strings.Replace(post(fmt.Sprint("/subjects/hangs-", n), harness.Body(schema.Definition{Text: strings.Repeat("x", 8000)})), host, host+"Cookie: "+strings.Repeat("c", 7800)+"\r\n", 1)
		}},
		"a long bundled schema that nobody reads": {size: 100, request: always("GET /subjects/long/versions/1" + host + "\r\n")},
		"long answers that nobody reads":          {size: 100, request: func(n int) string { return fmt.Sprint("GET /schemas?offset=", n/2, host, "\r\n") }},
	}
	cases := map[string][]crowd{}
	for name, c := range crowds {
		cases[name] = []crowd{c}
		c.size = min(c.size, 300) // or those that never finish would keep the rest out
		cases["all at once"] = append(cases["all at once"], c)
	}
	long := `["` + strings.Repeat("x", 16<<20-4) + `"]`
	for name, crowds := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
			registry.Register("avro", harness.Record("R"))
			registry.Register("json", schema.Definition{Type: schema.JSON, Text: "{}"})
			registry.Register("proto", harness.Order(t, 1))
			registry.Register("long", schema.Definition{Text: `{"type":"string","doc":"` + strings.Repeat("x", 7<<20) + `"}`})
			bundle := harness.Pull(t, registry.URL, keys)
			registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch _, _ = io.Copy(io.Discard, r.Body); {
				case r.URL.Path == "/schemas":
					_, _ = io.WriteString(w, long)
				case strings.Contains(r.URL.Path, "hangs"):
					registrytest.Hang(w, r, next)
				case r.Method == http.MethodPost:
					registrytest.Refuse(schema.CodeSchemaNotFound)(w, r, next)
				default:
					next.ServeHTTP(w, r)
				}
			})
			sidecar := harness.With{Env: []string{"GOMEMLIMIT=200MiB"}}.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public, "--cache-dir", t.TempDir())
			var group sync.WaitGroup
			for _, c := range crowds {
				c.send(t, sidecar, &group)
			}
			group.Wait()
			sidecar.Get("/schemas/ids/1").From(t, "bundle")
			peak := harness.Must(harness.Must(procfs.NewProc(sidecar.PID())).NewStatus()).VmHWM
			if t.Logf("%s: at most %d MiB were resident", name, peak>>20); peak > allowed {
				t.Error("that is too much")
			}
		})
	}
}
