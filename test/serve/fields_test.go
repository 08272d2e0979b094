package serve_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

var tolerant = []string{registrytest.AcceptUnknown, "true"}

// fieldsOf names an answer's fields, less the one that the model adds.
func fieldsOf(r harness.Response) string {
	var names []string
	for name := range gjson.Parse(r.Body).ForEach {
		if name.Str != registrytest.UnknownField {
			names = append(names, name.Str)
		}
	}
	slices.Sort(names)
	return fmt.Sprint(r.Status, names)
}

// fieldsOnEachRoute returns those of the answers about version 1 of s.
func fieldsOnEachRoute(c harness.Client, headers ...string) string {
	var all []string
	for _, uri := range []string{"/subjects/s/versions/latest", "/subjects/s/versions/1", "/schemas/ids/1", "/schemas/ids/1?subject=s"} {
		all = append(all, uri+" "+fieldsOf(c.Get(uri, headers...)))
	}
	for _, uri := range []string{"/subjects/s", "/subjects/s/versions"} {
		all = append(all, uri+" "+fieldsOf(c.Post(uri, lookupOf("A"), headers...)))
	}
	return strings.Join(all, "\n")
}

func TestCallerGetsTheFieldsOfItsOwnRegistry(t *testing.T) {
	for _, server := range []registrytest.Make{registrytest.Cloud, registrytest.Confluent7, registrytest.Confluent8} {
		for name, first := range map[string][]string{"bundled": nil, "cached for a strict caller": nil, "cached for a tolerant caller": tolerant} {
			t.Run(server.String()+" "+name, func(t *testing.T) {
				s := newIncidentAt(t, server)
				s.add("s", "A")
				direct := harness.NewClient(t, s.URL)
				strict, whole := fieldsOnEachRoute(direct), fieldsOnEachRoute(direct, tolerant...)
				expect := func(when string, sidecar *harness.Sidecar) {
					for range 2 { // the second time from the memo
						harness.Expect(t, when+", for a strict caller", fieldsOnEachRoute(sidecar.Client), strict)
						harness.Expect(t, when+", for a tolerant caller", fieldsOnEachRoute(sidecar.Client, tolerant...), whole)
					}
				}
				flags := with("--cache-dir", t.TempDir())
				if name == "bundled" {
					flags = append(flags, bundled(t, s.Server)...)
				} else {
					warm := front(t, s.Server, flags)
					warm.Get("/subjects/s/versions/latest", first...).From(t, "upstream")
					warm.Get("/schemas/ids/1?subject=s", first...)
					warm.Stop()
				}
				s.Stop()
				sidecar := front(t, s.Server, flags)
				expect("down", sidecar)
				awaitRecovery(t, s.Server, sidecar)
				expect("up", sidecar)
			})
		}
	}
}

// payloadOf returns the records of a bundle's file.
func payloadOf(t *testing.T, path string) string {
	archive := tar.NewReader(harness.Must(gzip.NewReader(strings.NewReader(harness.ReadFile(t, path)))))
	harness.Must(archive.Next()) // the envelope
	harness.Must(archive.Next())
	return string(harness.Must(io.ReadAll(archive)))
}

func TestBundleOfCloudHasGUIDsAndKeepsThemOutOfItsPlainAnswers(t *testing.T) {
	s := newIncidentAt(t, registrytest.Cloud)
	registered := s.Register("s", schema.Definition{Text: enumOf("A")})
	s.release(nil)
	version := gjson.Get(payloadOf(t, s.bundle), `..#(kind=="version")`)
	harness.Expect(t, "the answer", version.Get("answer").Raw, `{"subject":"s","version":1,"id":1}`)
	harness.Expect(t, "the answer by ID", version.Get("byId").Raw, `{}`)
	s.Stop()
	s.expect(s.serve().Get("/schemas/guids/"+registered.GUID, tolerant...), "A")
}

func TestRegistrysGUIDGoesOutWhereTheBundleHasNone(t *testing.T) {
	old := newIncidentAt(t, registrytest.Confluent7)
	old.add("s", "A")
	upgraded := registrytest.Start(t, registrytest.Options{})
	want := upgraded.Register("s", schema.Definition{Text: enumOf("A")}).GUID
	sidecar := front(t, upgraded, bundled(t, old.Server, "--registry", "r"), with("--registry", "r"))
	for range 2 {
		harness.Expect(t, "the GUID of a lookup", sidecar.Post("/subjects/s", lookupOf("A")).Version().GUID, want)
		harness.Expect(t, "the GUID of a registration", sidecar.Post("/subjects/s/versions", lookupOf("A")).Version().GUID, want)
		harness.Expect(t, "the GUID by ID", sidecar.Get("/schemas/ids/1").Version().GUID, want)
	}
}

func TestProducerHearsOfTheRulesThatItDidNotPost(t *testing.T) {
	const metadata = `{"properties":{"owner":"a"}}`
	s := newIncidentAt(t, registrytest.Confluent7)
	s.SetConfig("s", `{"defaultMetadata":`+metadata+`}`)
	s.add("s", "A")
	want := fieldsOf(harness.NewClient(t, s.URL).Post("/subjects/s/versions", lookupOf("A")))
	s.release(nil)
	s.Stop()
	got := s.serve().Post("/subjects/s/versions", lookupOf("A")).From(t, "bundle")
	harness.Expect(t, "the fields", fieldsOf(got), want)
	harness.Contains(t, got.Body, metadata)
}

func TestPartialLookupNeverStandsForTheVersion(t *testing.T) {
	for _, server := range []registrytest.Make{registrytest.Karapace, registrytest.Apicurio} {
		t.Run(server.String(), func(t *testing.T) {
			s := newIncidentAt(t, server)
			s.Register("a.proto", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message A {}`})
			want := s.Register("s", schema.Definition{
				Type: schema.Protobuf, Text: `syntax = "proto3"; import "a.proto"; message B { A a = 1; }`,
				References: schema.References{{Name: "a.proto", Subject: "a.proto", Version: 1}},
			})
			sidecar := s.serve()
			harness.Expect(t, "the ID", sidecar.Post("/subjects/s", harness.Body(want.Definition)).Version().ID, want.ID)
			for _, step := range []func(){s.Stop, func() { awaitRecovery(t, s.Server, sidecar) }} {
				step()
				for _, uri := range []string{"/schemas/ids/2", "/subjects/s/versions/1"} {
					harness.Expect(t, uri, harness.Body(sidecar.Get(uri).Version().Definition), harness.Body(want.Definition))
				}
			}
			harness.Expect(t, "a false rebuild", strings.Contains(sidecar.Log(), "rebuilt"), false)
		})
	}
}

func TestWhatAServerLacksIsNoOutage(t *testing.T) {
	for server, asked := range map[registrytest.Make]struct {
		uri    string
		status int
	}{
		registrytest.Apicurio: {"/subjects/s/metadata?key=a&value=b", http.StatusNoContent},
		registrytest.Redpanda: {"/schemas/ids/1?format=resolved", http.StatusNotImplemented},
	} {
		t.Run(server.String(), func(t *testing.T) {
			s := newIncidentAt(t, server)
			s.add("s", "A")
			s.release(nil)
			sidecar := s.serve()
			harness.Expect(t, "the status", sidecar.Get(asked.uri).Status, asked.status)
			harness.Expect(t, "refusing", sidecar.Metric("schemacar_upstream_refusing"), 0)
		})
	}
}

func TestRouteThatTheRegistryLacksDeletesNothing(t *testing.T) {
	s := newIncidentAt(t, registrytest.Redpanda)
	s.add(":.eu:s", "A")
	sidecar := front(t, s.Server, with("--ttl", "0s", "--negative-ttl", "1h"))
	for range 2 {
		s.expect(sidecar.Get("/subjects/:.eu:s/versions/1"), "A")
		sidecar.Get("/contexts/.eu/subjects/s/versions/1").Refused(t, http.StatusNotFound)
	}
	s.Stop()
	s.expect(sidecar.Get("/subjects/:.eu:s/versions/1"), "A")
}

func TestReadByGUIDShowsWhatCloudWithholds(t *testing.T) {
	for name, first := range map[string][]string{"strict": nil, "tolerant": tolerant} {
		t.Run(name, func(t *testing.T) {
			s := newIncidentAt(t, registrytest.Cloud)
			uri := "/schemas/guids/" + s.Register("s", schema.Definition{Text: enumOf("A")}).GUID
			both := func(c harness.Client) string { return fieldsOf(c.Get(uri)) + fieldsOf(c.Get(uri, tolerant...)) }
			want, sidecar := both(harness.NewClient(t, s.URL)), s.serve()
			sidecar.Get(uri, first...)
			s.Stop()
			harness.Expect(t, "the fields", both(sidecar.Client), want)
		})
	}
}

func TestTextNeverStandsForADescriptor(t *testing.T) {
	s := newIncidentAt(t, registrytest.Karapace)
	s.Register("s", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message A {}`})
	sidecar := s.serve()
	harness.Contains(t, sidecar.Get("/subjects/s/versions/1?format=serialized").Body, "message A")
	s.Stop()
	harness.Expect(t, "it is a descriptor", protofile.IsDescriptor(sidecar.Get("/schemas/ids/1?format=serialized").Version().Text), true)
}

func TestAnswerByIDThatLosesItsMetadataIsNoDrift(t *testing.T) {
	s := newIncidentAt(t, registrytest.AxonOps)
	s.add("s", "A")
	byID := func(more string) {
		s.Intercept(only("/schemas/ids/1", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprintf(w, `{"schema":%q%s}`, enumOf("A"), more)
		}))
	}
	byID(`,"metadata":{"properties":{"owner":"a"}}`)
	s.release(nil)
	byID("")
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1"), "A")
	harness.Expect(t, "drift", sidecar.Metric("schemacar_drift"), 0)
}

func TestOldClientGetsNoNewFieldAfterOneFailedCall(t *testing.T) {
	s := newIncidentAt(t, registrytest.Cloud)
	s.add("s", "A")
	var refuse atomic.Bool
	refuse.Store(true)
	s.Intercept(registrytest.RefuseIf(http.StatusTooManyRequests, func(req *http.Request) bool {
		return refuse.Load() && strings.HasPrefix(req.URL.Path, "/subjects/s/") && req.Header.Get(registrytest.AcceptUnknown) == ""
	}))
	sidecar := s.serve()
	const uri = "/subjects/s/versions/1"
	s.expect(sidecar.Get(uri, tolerant...), "A")
	refuse.Store(false)
	for range 3 {
		if got := sidecar.Get(uri); strings.Contains(got.Body, "guid") {
			t.Errorf("from %s: %s; the registry says %s", got.Source, got.Body, harness.NewClient(t, s.URL).Get(uri).Body)
		}
	}
}

func TestAvroTwinsAreToldApartWhateverTheOrderOfKeys(t *testing.T) {
	s := newIncidentAt(t, registrytest.Karapace)
	const record = `{"type":"record","name":"R","fields":[{"name":"a","type":%s}]}`
	types := []string{`{"type":"string"}`, `"string"`}
	s.add("s", "A", "B")
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, req)
		w.WriteHeader(answer.Code)
		body := answer.Body.String()
		for i, symbol := range []string{"A", "B"} {
			body = strings.ReplaceAll(body, strconv.Quote(enumOf(symbol)), strconv.Quote(`{"fields":[{"name":"a","type":`+types[i]+`}],"name":"R","type":"record"}`))
		}
		fmt.Fprint(w, body)
	})
	sidecar := harness.Serve(t, bundled(t, s.Server)...)
	for i, typ := range types {
		for _, uri := range []string{"/subjects/s", "/subjects/s/versions?normalize=true"} {
			harness.Expect(t, "the ID", sidecar.Post(uri, harness.Body(schema.Definition{Text: fmt.Sprintf(record, typ)})).Version().ID, i+1)
		}
	}
}
