package bundle

import (
	"bytes"
	"slices"
	"testing"
)

func TestACensusCountsWhatWeWriteHoweverItIsCut(t *testing.T) {
	content := manyVersions(30)
	file := must(must(New(Header{Name: "n", Registry: "r"}, content)).Pack())
	payload := []byte(must(Inspect(bytes.NewReader(file), Policy{})).payload)
	for _, length := range []int{1, 7, 12, 13, 1000, len(payload)} {
		var c census
		for part := range slices.Chunk(payload, length) {
			c.count(part)
		}
		if c.versions != len(content.Versions) || c.subjects != len(content.Subjects) || c.snapshots != len(content.Snapshots) {
			t.Errorf("in parts of %d bytes it counts %+v", length, c)
		}
	}
}
