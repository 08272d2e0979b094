package proxy

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/status"
)

func always() bool { return true }

func unknownID(id int) status.Refusal {
	return status.Refusal{Request: fmt.Sprint("GET /schemas/ids/", id), Route: "id", Reason: "unavailable"}
}

func (r *refusals) has(request string) bool {
	return slices.ContainsFunc(r.list(), func(listed status.Refusal) bool { return listed.Request == request })
}

func TestANoisyClientPushesOutOnlyItsOwnRefusals(t *testing.T) {
	var recent refusals
	now := time.Now()
	lookup, repeated := status.Refusal{Request: "POST /subjects/s", Route: "lookup", Reason: "unavailable"}, unknownID(0)
	for _, refusal := range []status.Refusal{lookup, repeated, repeated} {
		recent.add(refusal, now, always)
	}
	for id := 1; id <= 10*maxRefusals; id++ {
		recent.add(unknownID(id), now, always)
	}
	if len(recent.list()) != maxRefusals || !recent.has(lookup.Request) || !recent.has(repeated.Request) || recent.list()[0].Request != unknownID(10*maxRefusals).Request {
		t.Errorf("after a flood: %+v", recent.list())
	}
	recent.add(unknownID(-1), now.Add(2*refusalAges), always)
	if recent.has(lookup.Request) {
		t.Error("the oldest refusal has kept its place for good")
	}
}

func TestRepeatsAreMergedAndSeldomLogged(t *testing.T) {
	var recent refusals
	var logged []int64
	began := time.Now()
	for second := range 25 {
		refusal := unknownID(1)
		refusal.Cause = fmt.Sprint("It is ", second, "s old.")
		hasRoom := func() bool { return second != 10 }
		if count, toLog := recent.add(refusal, began.Add(time.Duration(second)*time.Second), hasRoom); toLog {
			logged = append(logged, count)
		}
	}
	if want := []int64{1, 12, 22}; !slices.Equal(logged, want) {
		t.Errorf("logged at the counts %v, want %v", logged, want)
	}
	if all := recent.list(); len(all) != 1 || all[0].Count != 25 || all[0].Last.Sub(all[0].First) != 24*time.Second || all[0].Cause != "It is 24s old." {
		t.Errorf("got %+v", all)
	}
}
