package usage

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// Some versions are truly used, and the sidecars report each such use in full,
// as a bare ID, or as overflow. Whatever the mix, none of them may be retired.
func TestAUsedVersionIsNeverRetired(t *testing.T) {
	names, allowed := []string{"a", "b", ":.eu:a"}, 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		hasCatalog, seen, used := random.IntN(2) == 0, Observation{Source: "test"}, map[catalog.Ref]bool{}
		var contracts []Subject
		for _, name := range names {
			s, ids := Subject{Name: name}, random.Perm(6) // subjects share IDs
			for number := 1; number <= 3; number++ {
				v := &Version{Number: number, ID: schema.Numbered(ids[number] + 1), Type: schema.Avro}
				s.Versions = append(s.Versions, v)
				sighting := Sighting{Workload: "w", Subject: name, Version: number, ID: v.ID, Via: "id"}
				switch within, _ := schema.SplitSubject(name); random.IntN(40) {
				case 0:
					sighting = Sighting{Subject: overflowSubject}
				case 1, 2:
					sighting.Subject, sighting.Version = schema.Qualify(within, ""), 0
				case 3:
					sighting.Subject, sighting.Version = "", 0
				case 4, 5, 6, 7, 8, 9, 10, 11, 12, 13:
				default:
					continue
				}
				seen.Sightings, used[catalog.Ref{Subject: name, Version: number}] = append(seen.Sightings, sighting), true
			}
			if hasCatalog {
				contracts = append(contracts, s)
			}
		}
		report := merge(contracts, hasCatalog, seen, func(string) bool { return true })
		for _, name := range names {
			for number := 1; number <= 3; number++ {
				ref := catalog.Ref{Subject: name, Version: number}
				result, err := report.Retire([]catalog.Pattern{catalog.Pattern(ref)})
				if err != nil || len(result.Allowed()) > 0 && used[ref] {
					t.Fatalf("seed %d: %+v, %v, from %+v", seed, result.Verdicts, err, seen.Sightings)
				}
				allowed += len(result.Allowed())
			}
		}
	}
	if allowed < 2000 {
		t.Errorf("only %d of 18000 retirements were allowed, so the test shows little", allowed)
	}
}

func TestUsePassesAlongReferences(t *testing.T) {
	// In each subject, version N refers to version N of the next.
	var contracts []Subject
	for _, link := range [][2]string{{"top", "middle"}, {"middle", "leaf"}, {"leaf", "absent"}} {
		s := Subject{Name: link[0]}
		for number := 1; number <= 3; number++ {
			s.Versions = append(s.Versions, &Version{Number: number, References: []catalog.Ref{{Subject: link[1], Version: number}}})
		}
		contracts = append(contracts, s)
	}
	wanted := func(name string) bool { return name == "leaf" }
	if got := referrers(contracts, wanted); len(got) != 2 {
		t.Errorf("the referrers are %q, want middle and top", got)
	}
	report := merge(contracts, true, Observation{Source: "test", Sightings: []Sighting{{Subject: "top", Version: 1}, {Subject: "leaf", Version: 3}}}, wanted)
	// Nothing reports on middle, so its version 2 may be in use.
	for i, want := range []Status{Referenced, Unknown, InUse} {
		if got := report.Subjects[0].Versions[i]; got.Status != want {
			t.Errorf("version %d is %s (%s), want %s", i+1, got.Status, got.Reason, want)
		}
	}
}

func TestRoles(t *testing.T) {
	s := Subject{producers: map[string]int{"p": 1, "both": 1}, consumers: map[string]int{"c": 1, "both": 1}}
	for _, c := range []struct {
		workload, via string
		want          Role
	}{
		{"x", "id", Reader}, {"x", "lookup", Writer}, {"x", "register", Writer}, {"x", "latest", Writer}, {"x", "version", Either},
		{"p", "id", Reader}, {"p", "version", Writer}, {"c", "latest", Reader}, {"c", "register", Writer}, {"both", "version", Either},
	} {
		if got := s.role(Sighting{Workload: c.workload, Via: c.via}); got != c.want {
			t.Errorf("%s by %s is a %s, want %s", c.workload, c.via, got, c.want)
		}
	}
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{90 * time.Minute: "1h30m", 168 * time.Hour: "7d", 49 * time.Hour: "2d1h", 24*time.Hour + 10*time.Second: "1d10s"} {
		if got := Span(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}
