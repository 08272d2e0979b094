package serve_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// addMajors registers a version for each major, with the symbols V1, V2 and so on.
func (s *incident) addMajors(majors ...string) {
	for i, major := range majors {
		s.Register("s", schema.Definition{Text: enumOf(fmt.Sprint("V", i+1)), Metadata: []byte(`{"properties":{"major":"` + major + `"}}`)})
	}
}

const byMajor = "/subjects/s/metadata?key=major&value="

func TestLatestWithMetadataInAnOutage(t *testing.T) {
	s := newIncident(t)
	s.addMajors("1", "1", "1", "2")
	s.Delete("s", 3, false)
	s.release(nil)
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get(byMajor+"1&deleted=true").From(t, "stale"), "V3")
	s.expect(sidecar.Get(byMajor+"1"), "V2")
	s.expect(sidecar.Get(byMajor+"2&deleted=true"), "V4")
	s.expect(sidecar.Get(byMajor+"3"), "503")
	s.expect(s.serve("--max-stale", "1ns").Get(byMajor+"1"), "503")

	awaitRecovery(t, s.Server, sidecar)
	s.Register("s", schema.Definition{Text: enumOf("V5"), Metadata: []byte(`{"properties":{"major":"1"}}`)})
	s.expect(sidecar.Get(byMajor+"1"), "V5")
	s.Stop()
	s.expect(sidecar.Get(byMajor+"1"), "V5")
	s.expect(sidecar.Get(byMajor+"1&deleted=true"), "V5", "503")
}

func TestLatestWithMetadataUnderAPinOutlastsAnyOutage(t *testing.T) {
	s := newIncident(t)
	s.addMajors("1", "1", "2")
	s.release(nil, "--pin")
	s.Stop()
	sidecar := s.serve("--max-stale", "1ns")
	s.expect(sidecar.Get(byMajor+"1&deleted=true").From(t, "stale"), "V2")
	s.expect(sidecar.Get(byMajor+"3"), "503")
}

func TestReferenceInAContextIsFoundByItsBareName(t *testing.T) {
	for first, want := range map[string]string{":.zz:part": "Own", ":.aa:part": "Other", "part": "Other"} {
		t.Run(first, func(t *testing.T) {
			s := newIncident(t)
			s.add(first, "Other")
			s.add(":.eu:part", "Own")
			s.Register(":.eu:s", schema.Definition{Text: `["null","E"]`, References: schema.References{{Name: "E", Subject: "part", Version: 1}}})
			const bare = "/subjects/part/versions/1?deleted=true"
			s.expect(harness.NewClient(t, s.URL).Get(bare), want)
			s.release(nil, "--subject", ":.eu:s")
			s.Stop()
			sidecar := s.serve()
			s.expect(sidecar.Get(bare).From(t, "bundle"), want)
			s.expect(sidecar.Get("/subjects/part/versions/2"), "503")
		})
	}
}

func TestBareNameIsCached(t *testing.T) {
	s := newIncident(t)
	s.add("part", "Deleted")
	s.Delete("part", 1, false)
	s.add(":.eu:part", "First", "Second")
	folder := t.TempDir()
	for _, step := range []func(){func() {}, s.Stop} {
		step()
		sidecar := s.serve("--cache-dir", folder)
		s.expect(sidecar.Get("/subjects/part/versions/2?deleted=true"), "Second")
		s.expect(sidecar.Get("/subjects/part/versions/2"), "Second")
		s.expect(sidecar.Get("/subjects/part/versions/1?deleted=true"), "Deleted")
		sidecar.Stop()
	}
}

func TestVersionThatALookupFoundHasAllItsFields(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B")
	s.Delete("s", 1, false)
	const uri = "/subjects/s/versions/1?deleted=true"
	want, sidecar := harness.NewClient(t, s.URL).Get(uri).Body, s.serve()
	s.expect(sidecar.Post("/subjects/s?deleted=true", lookupOf("A")), "A")
	s.Stop()
	harness.Expect(t, "the answer by number", sidecar.Get(uri).Body, want)
}

func TestBareNameFollowsTheRegistry(t *testing.T) {
	for _, nearer := range []string{"part", ":.aa:part"} {
		t.Run(nearer, func(t *testing.T) {
			s := newIncident(t)
			s.add(":.eu:part", "Own")
			s.Register(":.eu:s", schema.Definition{Text: `["null","E"]`, References: schema.References{{Name: "E", Subject: "part", Version: 1}}})
			s.release(nil)
			s.add(nearer, "Nearer")
			sidecar := s.serve()
			s.expect(sidecar.Get("/subjects/part/versions/1?deleted=true"), "Nearer")
			s.Stop()
			s.expect(sidecar.Get("/subjects/part/versions/1"), "Nearer", "503")
		})
	}
}

func TestAssociationsAsJavaAsksForThem(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:orders-value", "A")
	s.add("east", "B")
	s.add("west", "C")
	s.AssociateIn("lkc-east", "orders", "value", "east")
	s.AssociateIn("lkc-west", "orders", "value", "west")
	s.release(nil, "--subject", ":.eu:orders-value")
	s.Stop()
	sidecar := s.serve()
	for cluster, want := range map[string]string{"-": `["east","west"]`, "lkc-west": `["west"]`, "lkc-north": `[]`} {
		found := sidecar.Get(strings.Replace(association, "/-/", "/"+cluster+"/", 1)).From(t, "bundle")
		harness.Expect(t, "the subjects in "+cluster, gjson.Get(found.Body, "#.subject").Raw, want)
	}
	harness.Contains(t, sidecar.Get("/contexts/.us"+association).From(t, "bundle").Body, "east")
	sidecar.Get(strings.Replace(association, "orders", "unknown", 1)).Refused(t, unavailable)
}

func TestConsumerNeedNotKnowTheContext(t *testing.T) {
	for _, server := range []registrytest.Make{registrytest.Confluent8, registrytest.Confluent7} {
		t.Run(server.String(), func(t *testing.T) {
			s := newIncidentAt(t, server)
			s.add("other", "Default1", "Default2")
			s.add(":.aa:s", "Nearer")
			s.add(":.eu:s", "Shadowed", "Own")
			s.release(nil, "--subject", ":.eu:s", "--subject", "other")
			s.Stop()
			sidecar := s.serve()
			s.expect(sidecar.Get("/schemas/ids/2?subject=s").From(t, "stale"), "Own")
			s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "503")
			s.expect(sidecar.Get("/schemas/ids/2"), "Default2")
			awaitRecovery(t, s.Server, sidecar)
			s.expect(sidecar.Get("/schemas/ids/2?subject=s"), "Own")
			harness.Expect(t, "drift", sidecar.Metric("schemacar_drift"), 0)
		})
	}
}

func TestNoTopicHasAssociationsWhereTheRegistryLacksThem(t *testing.T) {
	other := strings.Replace(association, "orders", "unknown", 1)
	for _, holding := range []string{"bundle", "cache"} {
		t.Run(holding, func(t *testing.T) {
			s := newIncidentAt(t, registrytest.Confluent7)
			s.add("orders-value", "A")
			folder := t.TempDir()
			if holding == "bundle" {
				s.release(nil)
			} else {
				warm := s.serve("--cache-dir", folder)
				warm.Get(association).Refused(t, http.StatusNotFound)
				warm.Stop()
			}
			s.Stop()
			sidecar := s.serve("--cache-dir", folder)
			sidecar.Get(other).Refused(t, http.StatusNotFound)

			awaitRecovery(t, s.Server, sidecar)
			s.Intercept(only("/associations/resources/-/orders", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "[]") }))
			sidecar.Get(association).From(t, "upstream") // it was upgraded
			s.Stop()
			sidecar.Get(strings.Replace(association, "orders", "third", 1)).Refused(t, unavailable)
		})
	}
}

func TestDeadLetterConsumerStartsBesideOtherContexts(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own")
	s.add(":.eu:confidential", "Foreign")
	s.SetConfig("shortcut", `{"alias":":.eu:confidential"}`)
	s.release(nil, "--subject", "s")
	harness.Expect(t, "another team's name in the bundle", strings.Contains(payloadOf(t, s.bundle), "confidential"), false)
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1?subject=s-dlq").From(t, "stale"), "Own")
	s.expect(sidecar.Get("/schemas/ids/1?subject=confidential"), "503")
	s.expect(sidecar.Get("/schemas/ids/1?subject=shortcut"), "503")

	awaitRecovery(t, s.Server, sidecar)
	s.add(":.eu:s-dlq", "Foreign")
	s.expect(sidecar.Get("/schemas/ids/1?subject=s-dlq"), "Foreign")
	s.Stop()
	s.expect(sidecar.Get("/schemas/ids/1?subject=s-dlq"), "Foreign")
}

func TestDeadLetterConsumerStartsOnRedpanda(t *testing.T) {
	s := newIncidentAt(t, registrytest.Redpanda)
	s.add("s", "Own")
	s.add(":.eu:other", "Foreign")
	s.release(nil, "--subject", "s")
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1?subject=s-dlq"), "Own")
	s.expect(sidecar.Get("/schemas/ids/1?subject=other"), "503")
}

func TestApicuriosOneContextIsTheDefault(t *testing.T) {
	s := newIncidentAt(t, registrytest.Apicurio)
	s.add("s", "Own")
	s.release(nil)
	s.Stop()
	s.expect(s.serve().Get("/schemas/ids/1?subject=s-dlq").From(t, "bundle"), "Own")
}

func TestCallerThatNamesTheBundlesRegistryIsServed(t *testing.T) {
	for name, flags := range map[string][]string{"as the registry tells": nil, "as the pull was told": {"--target-sr-cluster", "lsrc-1"}} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add("s", "Own")
			if flags == nil {
				s.Intercept(only("/v1/metadata/id", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
					fmt.Fprint(w, `{"scope":{"clusters":{"schema-registry-cluster":"lsrc-1"}}}`)
				}))
			}
			s.release(nil, append(flags, "--registry", "r")...)
			s.Stop()
			sidecar := s.serve("--registry", "r")
			s.expect(sidecar.Get("/schemas/ids/1", "target-sr-cluster", "lsrc-1").From(t, "bundle"), "Own")
			s.expect(sidecar.Get("/schemas/ids/1", "target-sr-cluster", "lsrc-2"), "503")
		})
	}
}

func TestCheckThatPassesIsPredictedInAnOutage(t *testing.T) {
	const check = "/compatibility" + orders + "/versions/latest"
	registry := startOrders(t)
	flags, fits := bundled(t, registry), harness.Body(harness.Order(t, 3))
	registry.Intercept(only(check, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, `{"is_compatible":false}`) }))
	harness.Contains(t, front(t, registry, flags, with("--confirm-wait", "1m")).Post(check, fits).From(t, "upstream").Body, "false")
	registry.Intercept(registrytest.Hang)
	front(t, registry, flags, with("--timeout", "1h", "--confirm-wait", "10ms")).Post(check, fits).From(t, "stale")
	registry.Stop()
	sidecar := front(t, registry, flags)
	harness.Expect(t, "the verdict", sidecar.Post(check, fits).From(t, "stale").Body, `{"is_compatible":true}`)
	sidecar.Post(check, `{"schema":"\"int\""}`).Refused(t, unavailable)
	sidecar.Post("/compatibility/subjects/unknown/versions/latest", fits).Refused(t, unavailable)
	sidecar.Post("/compatibility"+orders+"/versions", fits).Refused(t, unavailable)
	front(t, registry, flags, with("--max-stale", "1ns")).Post(check, fits).Refused(t, unavailable)
}

func TestIDWithManyHoldersCostsFewCalls(t *testing.T) {
	s := newIncident(t)
	for i := range 800 {
		s.Register(fmt.Sprint("topic", i, "-key"), schema.Definition{Text: `"string"`})
	}
	var sent atomic.Int64
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, req)
		w.WriteHeader(recorded.Code)
		sent.Add(harness.Must(recorded.Body.WriteTo(w)))
	})
	s.release(nil, "--subject", "topic7-key")
	calls, unpacked := len(s.Requests()), len(payloadOf(t, s.bundle))
	t.Logf("%d calls read %d bytes, for a bundle of %d bytes unpacked", calls, sent.Load(), unpacked)
	if calls >= 100 || sent.Load() >= 2e6 || unpacked >= 2e6 {
		t.Error("want under 100 calls and 2 MB")
	}

	// After it has registered, franz-go reads every version that has the ID.
	s.Stop()
	sidecar := s.serve()
	holders := gjson.Parse(sidecar.Get("/schemas/ids/1/versions").From(t, "bundle").Body).Array()
	harness.Expect(t, "the holders", len(holders), 800)
	for _, holder := range holders {
		got := sidecar.Get(fmt.Sprint("/subjects/", holder.Get("subject"), "/versions/1")).From(t, "bundle").Version()
		harness.Expect(t, "the version", fmt.Sprint(got.Subject, got.Version, got.ID, got.Text), fmt.Sprint(holder.Get("subject").Str, 1, 1, `"string"`))
	}
	awaitRecovery(t, s.Server, sidecar)
	harness.Contains(t, sidecar.Get("/subjects/topic9-key/versions/1").From(t, "upstream").Body, `"ts"`)
}

func TestHoldersOfAnIDInAnotherContext(t *testing.T) {
	s := newIncident(t)
	s.add("other", "A")
	s.add(":.eu:s", "B")
	s.release(nil)
	const uri = "/schemas/ids/1/versions?subject=s"
	want := harness.NewClient(t, s.URL).Get(uri).Body
	s.Stop()
	if got := s.serve().Get(uri); got.Status != http.StatusServiceUnavailable {
		harness.Expect(t, uri, got.Body, want)
	}
}

func TestPredictionUnderAPin(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil, "--pin")
	sidecar := s.serve()
	s.add("s", "B")
	s.expect(sidecar.Get("/subjects/s/versions/2"), "B")
	const uri = "/compatibility/subjects/s/versions/latest"
	s.ForgetRequests()
	sidecar.Post(uri, lookupOf("A"))
	asksLatest := s.Count("POST "+uri) > 0
	s.Stop()
	if got := sidecar.Post(uri, lookupOf("A")); asksLatest && got.Status == http.StatusOK {
		t.Errorf("the registry is asked about version 2, which A cannot read, and the outage's answer is %s", got.Body)
	}
}

func TestGateways404IsNoAnswerAboutMetadata(t *testing.T) {
	s := newIncident(t)
	s.addMajors("1")
	s.release(nil)
	s.Intercept(only("/subjects/s/metadata", func(w http.ResponseWriter, req *http.Request, _ http.Handler) { http.NotFound(w, req) }))
	sidecar := s.serve()
	s.expect(sidecar.Get(byMajor+"1"), "V1")
	s.expect(sidecar.Get(byMajor+"2"), "503")
}

func TestOwnVersionEndsItsNamesakeInEverySpelling(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:s", "Foreign")
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/1?format=serialized"), "Foreign")
	s.add("s", "Own")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "Own")
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/1?format=serialized"), "Own", "503")
}

func TestMetadataThatTheRegistryLacksDoesNotComeBackInAnOutage(t *testing.T) {
	s := newIncident(t)
	s.addMajors("1", "2")
	s.add("other", "Other")
	s.release(nil, "--pin")
	s.Delete("s", 1, false)
	sidecar := s.serve()
	s.expect(sidecar.Get(byMajor+"1"), "404")
	s.Stop()
	harness.Eventually(t, "the 404 has expired", func() bool { return sidecar.Get(byMajor+"1").Status != http.StatusNotFound })
	s.expect(sidecar.Get(byMajor+"1"), "503")
	s.expect(sidecar.Get(byMajor+"2"), "V2")
}
