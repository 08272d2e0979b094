package usage

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// randomReport has subjects with any states, pins and uses, each of which may refer to those before it.
func randomReport(random *rand.Rand) Report {
	names, seen := []string{"d", "b", "c", "a"}, Observation{Source: "test"}
	var contracts []Subject
	for i, name := range names {
		s := Subject{Name: name}
		for number := 1; number <= 4; number++ {
			v := &Version{Number: number, Type: schema.Avro, Deleted: random.IntN(12) == 0}
			v.State = []bundle.State{"", "", "", "", bundle.Candidate, bundle.Retired}[random.IntN(6)]
			if i > 0 && random.IntN(3) == 0 {
				v.References = []catalog.Ref{{Subject: names[random.IntN(i)], Version: 1 + random.IntN(4)}}
			}
			if v.State == "" && !v.Deleted && random.IntN(8) == 0 {
				s.Active = number
			}
			s.Versions = append(s.Versions, v)
		}
		contracts = append(contracts, s)
		seen.Sightings = append(seen.Sightings, Sighting{Workload: "w", Subject: name, Version: 1 + random.IntN(4), Via: "id"})
	}
	return merge(contracts, true, seen, func(string) bool { return true })
}

func TestWhatIsAllowedCanBeRetiredTogether(t *testing.T) {
	retired := 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 1))
		report := randomReport(random)
		result, listed := report.Unused(), seed%2 == 0
		if !listed {
			var err error
			if result, err = report.Retire([]catalog.Pattern{{Subject: "*", Version: random.IntN(5)}, {Subject: "b"}}); err != nil {
				t.Fatal(err)
			}
		}
		going := result.Allowed()
		retired += len(going)
		for _, s := range report.Subjects {
			var before, after int // the newest writable version
			for _, v := range s.Versions {
				goes := slices.Contains(going, s.ref(v))
				if goes && (v.Status != Unused || v.Number == s.Active || listed && (v.State != "" || v.Deleted)) {
					t.Fatalf("seed %d: %s goes, and is %+v", seed, s.ref(v), v)
				}
				if v.State == "" && !v.Deleted {
					before = v.Number
					if !goes {
						after = v.Number
					}
				}
				for _, to := range v.References {
					if !goes && v.State != bundle.Retired && !v.Deleted && slices.Contains(going, to) && !report.all.version(to).isOver() {
						t.Fatalf("seed %d: %s stays, and refers to %s, which goes", seed, s.ref(v), to)
					}
				}
			}
			if before != 0 && after == 0 || listed && after != before {
				t.Fatalf("seed %d: the newest writable version of %s was %d, and would be %d", seed, s.Name, before, after)
			}
		}
	}
	if retired < 3000 {
		t.Errorf("only %d versions were retired, so the test shows little", retired)
	}
}
