package serve_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const dataLost = "schemacar_upstream_data_lost"

// fillThree gives three subjects one version each, or the first of them.
func fillThree(s *incident, first int) {
	for _, subject := range []string{"A", "B", "C"}[:first] {
		s.add(subject, subject)
	}
}

func TestRegistryThatHasLostDataIsDown(t *testing.T) {
	for name, left := range map[string]int{"emptied": 0, "an old backup": 1} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			fillThree(s, 3)
			s.release(nil)
			s.Reset()
			fillThree(s, left)
			sidecar := s.serve()
			sidecar.Post("/subjects/new/versions", lookupOf("New")).Refused(t, unavailable, "lost data")
			harness.Expect(t, "registrations upstream", s.Count("POST /subjects/new/versions"), 0)
			harness.Expect(t, "the alarm", sidecar.Metric(dataLost), 1)
			harness.Expect(t, "the status", sidecar.Status().Upstream, "down")
			s.expect(sidecar.Get("/schemas/ids/3").From(t, "bundle"), "C")
			s.expect(sidecar.Get("/subjects/C/versions/1").From(t, "bundle"), "C")
			s.expect(sidecar.Get("/subjects/C/versions/latest").From(t, "stale"), "C")
			s.expect(sidecar.Post("/subjects/C/versions", lookupOf("C")).From(t, "bundle"), "C")
			s.expect(sidecar.Get("/schemas/ids/9"), "503")
			imported := fmt.Sprintf(`{"schema":%q,"id":3,"version":1}`, enumOf("C"))
			sidecar.Post("/subjects/C/versions", imported).Refused(t, unavailable, "lost data")

			fillThree(s, 3)
			harness.Eventually(t, "the alarm ends with no request", func() bool { return sidecar.Metric(dataLost) == 0 })
			harness.Expect(t, "the new ID", sidecar.Post("/subjects/new/versions", lookupOf("New")).Version().ID, 4)
			s.Stop()
			s.expect(sidecar.Get("/subjects/C/versions/1"), "C") // it was never taken for deleted
		})
	}
}

func TestLostDataIsFoundWithNoRequestAndEndsWithANewRelease(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	s.release(nil)
	s.Reset()
	sidecar := s.serve()
	harness.Eventually(t, "the alarm is raised", func() bool { return sidecar.Metric(dataLost) == 1 })
	s.add("fresh", "Fresh")
	s.expect(sidecar.Post("/subjects/A", lookupOf("A")), "503") // its id is taken
	s.release(sidecar, "--supersede")
	harness.Expect(t, "the new ID", sidecar.Post("/subjects/new/versions", lookupOf("New")).Version().ID, 2)
	harness.Expect(t, "the alarm", sidecar.Metric(dataLost), 0)
}

func TestDeletesAreNoLostData(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	s.release(nil)
	s.Delete("B", 0, true)
	s.Delete("C", 0, true)
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/C/versions/1"), "404")
	s.expect(sidecar.Get("/schemas/ids/3"), "C")
	harness.Expect(t, "the new ID", sidecar.Post("/subjects/new/versions", lookupOf("New")).Version().ID, 4)
	harness.Expect(t, "the alarm", sidecar.Metric(dataLost), 0)
}

func TestCacheAloneBlocksNoWrite(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/C/versions/1"), "C")
	s.Reset()
	s.expect(sidecar.Get("/subjects/C/versions/1"), "C")
	harness.Expect(t, "the new ID", sidecar.Post("/subjects/new/versions", lookupOf("New")).Version().ID, 1)
}

func TestBackupThatReusedOnlyTheLastIDIsFound(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B", "C", "D", "E", "F", "G", "Lost")
	s.release(nil)
	s.Reset()
	s.add("s", "A", "B", "C", "D", "E", "F", "G", "Reused")
	sidecar := s.serve()
	harness.Eventually(t, "drift is raised with no request", func() bool { return sidecar.Metric("schemacar_drift") == 1 })
}

func TestReferencedVersionOutlivesTheRegistrys(t *testing.T) {
	const reference = "/subjects/part/versions/1"
	start := func(t *testing.T, bundle bool) (*incident, *harness.Sidecar) {
		s := newIncident(t)
		s.add("part", "Part")
		s.Register("whole", schema.Definition{Text: `{"type":"array","items":"E"}`, References: []schema.Reference{{Name: "E", Subject: "part", Version: 1}}})
		s.add("other", "Other")
		if bundle {
			s.release(nil)
		}
		sidecar := s.serve()
		harness.Expect(t, "the referrer", sidecar.Get("/schemas/ids/2").Status, http.StatusOK)
		s.expect(sidecar.Get(reference+"?deleted=true"), "Part")
		s.Delete("whole", 0, true)
		s.Delete("part", 0, true)
		return s, sidecar
	}
	for name, bundle := range map[string]bool{"bundled": true, "cached": false} {
		t.Run(name+" and deleted", func(t *testing.T) {
			s, sidecar := start(t, bundle)
			for range 2 {
				harness.Expect(t, "the referrer", sidecar.Get("/schemas/ids/2").Status, http.StatusOK)
				s.expect(sidecar.Get(reference+"?deleted=true"), "Part")
				s.expect(sidecar.Get(reference), "Part")
				s.expect(sidecar.Post("/subjects/part", lookupOf("Part")), "404", "503")
				s.Stop()
			}
		})
		for when, seen := range map[string]bool{"at once": false, "after the delete was seen": true} {
			register := func(t *testing.T, symbol string) (*incident, *harness.Sidecar) {
				s, sidecar := start(t, bundle)
				if seen {
					s.expect(sidecar.Get(reference+"?deleted=true"), "Part")
				}
				s.add("part", symbol)
				return s, sidecar
			}
			t.Run(name+" and replaced "+when, func(t *testing.T) {
				s, sidecar := register(t, "Another")
				for range 2 {
					sidecar.Get("/schemas/ids/2").Refused(t, unavailable, "another schema")
					s.expect(sidecar.Get(reference), "Another")
					s.Stop()
				}
			})
			t.Run(name+" and registered again under a new ID "+when, func(t *testing.T) {
				s, sidecar := register(t, "Part")
				for range 2 {
					harness.Expect(t, "the referrer", sidecar.Get("/schemas/ids/2").Status, http.StatusOK)
					harness.Expect(t, "the reference's ID", sidecar.Get(reference).Version().ID, 4)
					s.Stop()
				}
			})
		}
	}
}

func TestCacheAloneSwallowsNoRegistration(t *testing.T) {
	s := newIncident(t)
	s.add("a", "A")
	sidecar := s.serve()
	sidecar.Post("/subjects/a/versions", lookupOf("A"))
	s.Reset()
	harness.Expect(t, "the first ID", sidecar.Post("/subjects/a/versions", lookupOf("A")).From(t, "upstream").Version().ID, 1)
	harness.Expect(t, "the second ID", sidecar.Post("/subjects/b/versions", lookupOf("B")).Version().ID, 2)
}

func TestDeletingAllThatIsBundledIsNoLostData(t *testing.T) {
	for name, context := range map[string]string{"a whole context": ":.staging:", "beside other subjects": ""} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add(context+"a", "A")
			s.add(context+"b", "B")
			s.release(nil)
			s.add(context+"c", "C", "D", "E")
			s.add("kept", "Kept")
			for _, subject := range []string{"a", "b", "c"} {
				s.Delete(context+subject, 0, true)
			}
			s.serve().Post("/subjects/new/versions", lookupOf("New")).From(t, "upstream")
		})
	}
}

func TestLookThatFailsIsNoSignOfADelete(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 1)
	s.release(nil)
	s.Reset()
	s.Intercept(only("/schemas/ids/1", registrytest.Refuse(50001)))
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/A/versions/1"), "A")
	s.expect(sidecar.Post("/subjects/new/versions", lookupOf("New")), "503")
	s.Intercept(nil)
	for _, uri := range []string{"/subjects/new/versions", "/subjects/A/versions/1/tags"} {
		sidecar.Post(uri, lookupOf("New")).Refused(t, unavailable, "lost data")
	}
	harness.Expect(t, "writes upstream", s.Count("POST"), 0)
}

func TestLookThatIsRefusedEndsNoAlarm(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	s.release(nil)
	s.Reset()
	sidecar := s.serve("--revalidate", "100ms")
	harness.Eventually(t, "the alarm is raised", func() bool { return sidecar.Metric(dataLost) == 1 })
	s.Intercept(admitting("Bearer nobody"))
	harness.Eventually(t, "several looks are refused", func() bool { return sidecar.Metric("schemacar_upstream_requests_total", "outcome", "refused") > 4 })
	harness.Expect(t, "the alarm", sidecar.Metric(dataLost), 1)
}

func TestMissIsNo404OnceTheRegistryIsEmptied(t *testing.T) {
	s := newIncident(t)
	fillThree(s, 3)
	s.release(nil)
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/4"), "404")
	s.Reset()
	harness.Eventually(t, "it is a 503", func() bool { return sidecar.Get("/schemas/ids/4").Status == http.StatusServiceUnavailable })
}

func TestASubjectInAnotherContextHidesNoLoss(t *testing.T) {
	s := newIncident(t)
	s.add("a", "A")
	s.add("b", "B")
	s.release(nil)
	sidecar := s.serve()
	s.Reset()
	s.add(":.eu:c", "C")
	s.expect(sidecar.Post("/subjects/new/versions", lookupOf("New")), "503")
	s.expect(sidecar.Get("/subjects/a/versions/1"), "A")
}

// A registry that was filled anew has other schemas under some of the bundle's IDs and numbers. Neither is a delete.
func TestRefilledRegistryThatIsBehindHasLostData(t *testing.T) {
	for name, refill := range map[string]func(*incident){
		"the second newest ID is taken": func(s *incident) { s.add("A", "A"); s.add("B", "B"); s.add("other", "Other") },
		"the newest numbers are taken":  func(s *incident) { s.add("A", "A"); s.add("B", "B"); s.add("C", "A"); s.add("D", "B") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			fillThree(s, 3)
			s.add("D", "D")
			s.release(nil)
			s.Reset()
			refill(s)
			sidecar := s.serve()
			sidecar.Get("/subjects/C/versions/1")
			sidecar.Get("/subjects/D/versions/1")
			sidecar.Post("/subjects/new/versions", lookupOf("New")).Refused(t, unavailable, "lost data")
			harness.Expect(t, "the alarm", sidecar.Metric(dataLost), 1)
		})
	}
}

// Asked for a version that it lacks, a registry may give the one of that name in another context.
func TestNamesakeOfALostVersionIsNoDelete(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:C", "Elsewhere")
	fillThree(s, 3)
	s.release(nil)
	s.Reset()
	s.add(":.eu:C", "Elsewhere")
	fillThree(s, 1)
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/C/versions/1?deleted=true"), "C")
	sidecar.Post("/subjects/new/versions", lookupOf("New")).Refused(t, unavailable, "lost data")
}
