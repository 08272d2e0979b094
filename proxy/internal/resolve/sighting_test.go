package resolve

import "testing"

func TestLatestThatAHigherVersionOvertakesDoesNotCount(t *testing.T) {
	for asked, want := range map[int64]int{15: 3, 25: 2} { // the later one shows a delete
		var known Subject
		known.see(sighting{number: 3, at: 10, cached: true}, 20)
		known.see(sighting{number: 2, at: asked, isLatest: true, cached: true}, 30)
		if overtaken := known.Changed >= asked; known.Highest != want || overtaken != (want == 3) {
			t.Errorf("asked at %d: the highest is %d, and overtaken is %t", asked, known.Highest, overtaken)
		}
	}
}
