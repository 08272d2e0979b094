package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func TestEachSpellingOfAnIDIsItsOwn(t *testing.T) {
	t.Parallel()
	seen := map[int]schema.ID{}
	for id, want := range map[schema.ID]string{
		"0": `0`, "7": `7`, "-7": `-7`, "07": `"07"`, "+7": `"+7"`, "-0": `"-0"`, "7e0": `"7e0"`, "ab": `"ab"`, "AB": `"AB"`,
		schema.ID(strings.Repeat("7", 32)): `"` + strings.Repeat("7", 32) + `"`,
	} {
		if other, taken := seen[id.Number()]; taken {
			t.Errorf("%q and %q have one number", id, other)
		}
		seen[id.Number()] = id
		var v schema.Version
		v.SetID(id)
		text, _ := json.Marshal(v.SchemaID())
		var read schema.ID
		if err := json.Unmarshal(text, &read); err != nil || string(text) != want || read != id {
			t.Errorf("%q is written as %s and read as %q (%v), want %s", id, text, read, err, want)
		}
	}
}
