package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// A labelled pair asks whether New reads what Old wrote.
type labelled struct {
	ID, Old, New string
	Compatible   bool
	Changes      []string
	// Where these are set, Compatible and Changes are another registry's.
	ConfluentCompatible *bool    `json:"confluent_compatible"`
	ConfluentChanges    []string `json:"confluent_changes"`
	SemanticCompatible  bool     `json:"semantic_compatible"`
	Witness             json.RawMessage
}

// harmless matches the types that labels list and the registry does not refuse.
var harmless = regexp.MustCompile(`^((ID|TITLE|DESCRIPTION|DEFAULT)_CHANGED|(TYPE|ENUM_ARRAY|SUM_TYPE|COMBINED_TYPE)_EXTENDED` +
	`|(PRODUCT_TYPE|NOT_TYPE|DEPENDENCY_ARRAY)_NARROWED|.*MAX.*_(INCREASED|REMOVED)|.*MIN.*_(DECREASED|REMOVED)|MULTIPLE_OF_REDUCED` +
	`|(SCHEMA|PATTERN|UNIQUE_ITEMS|MULTIPLE_OF|REQUIRED_ATTRIBUTE|DEPENDENCY_.*)_REMOVED|ADDITIONAL_.*_(ADDED|EXTENDED)` +
	`|OPTIONAL_PROPERTY_ADDED_TO_UNOPEN.*|.*_REMOVED_FROM_OPEN.*|.*_IS_COVERED.*|ITEM_ADDED_TO_CLOSED.*) `)

func TestLabelledPairs(t *testing.T) {
	// The second file is Apicurio Registry's test data, which is not part of the project.
	for _, path := range []string{"testdata/witness.jsonl", "../../../../shared/cases/apicurio-json.jsonl"} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(path, "testdata") {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		var pairs []labelled
		for line := range bytes.Lines(text) {
			var pair labelled
			if err := json.Unmarshal(line, &pair); err != nil {
				t.Fatal(err)
			}
			if pair.ConfluentCompatible != nil {
				pair.Compatible, pair.Changes = *pair.ConfluentCompatible, pair.ConfluentChanges
			}
			if !strings.Contains(pair.Old+pair.New, `"enum": []`) { // which the metaschema forbids
				pairs = append(pairs, pair)
			}
		}
		t.Run(path[strings.LastIndex(path, "/")+1:], func(t *testing.T) {
			checkRegistry(t, pairs)
			checkData(t, pairs, Options{AssertFormat: true})
			checkData(t, pairs, Options{})
		})
	}
}

func checkRegistry(t *testing.T, pairs []labelled) {
	for _, pair := range pairs {
		got := summary(Registry(parse(t, pair.New), parse(t, pair.Old), false))
		want := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(pair.Changes), harmless.MatchString)))
		if (len(got) == 0) != pair.Compatible || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", pair.ID, got, want)
		}
	}
	t.Logf("registry: %d pairs", len(pairs))
}

func checkData(t *testing.T, pairs []labelled, o Options) {
	outcomes := map[verdict.Outcome]int{}
	witnessed, found := 0, 0
	for _, pair := range pairs {
		data := confirmedData(t, pair.New, pair.Old, o)
		outcomes[data.Outcome]++
		if pair.SemanticCompatible && data.Outcome != verdict.Safe || pair.Witness != nil && data.Outcome == verdict.Safe {
			t.Errorf("%s: %+v", pair.ID, data)
		}
		if data.Outcome == verdict.Unknown {
			t.Logf("%s: %s", pair.ID, data.Findings[0].Type)
		}
		if pair.Witness != nil {
			if witnessed++; data.Outcome == verdict.Breaks {
				found++
			}
		}
	}
	t.Logf("data with %+v: %v; a witness for %d of the %d known to have one", o, outcomes, found, witnessed)
	if o.AssertFormat && found*100 < witnessed*95 || outcomes[verdict.Unknown]*10 > len(pairs) {
		t.Error("too many pairs are unknown")
	}
}
