package jsonschema

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// TestMain fixes the seed. For a long run, pass -rapid.checks and another -rapid.seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func drawOptions(t *rapid.T) (generator, Options) {
	o := Options{
		Dialect:      rapid.SampledFrom([]string{"2020-12", "draft-07", "2019-09", "draft-04", "draft-06"}).Draw(t, "dialect"),
		AssertFormat: rapid.Bool().Draw(t, "assertFormat"),
	}
	return generator{t, o.Dialect}, o
}

func TestNoDocumentRefutesSafe(t *testing.T) {
	small := smallDocuments()
	outcomes, read := map[verdict.Outcome]int{}, 0
	rapid.Check(t, func(t *rapid.T) {
		g, o := drawOptions(t)
		a, b := g.pair()
		documents := small
		for range 10 {
			documents = append(documents, g.document(small, 2))
		}
		for _, pair := range [][2]string{{a, b}, {b, a}} {
			reader, writer := pair[0], pair[1]
			data := confirmedData(t, reader, writer, o)
			if outcomes[data.Outcome]++; data.Outcome != verdict.Safe || reader == writer {
				continue
			}
			reads, writes := oracle(t, reader, o), oracle(t, writer, o)
			for _, document := range documents {
				if !writes(document) {
					continue
				}
				if read++; !reads(document) {
					t.Fatalf("%s refutes safe under %+v\nreader %s\nwriter %s", document, o, reader, writer)
				}
			}
		}
	})
	t.Logf("%v; %d documents of safe pairs were read", outcomes, read)
	total := outcomes[verdict.Safe] + outcomes[verdict.Breaks] + outcomes[verdict.Unknown]
	if outcomes[verdict.Safe] < total/5 || outcomes[verdict.Breaks] < total/5 || outcomes[verdict.Unknown] > total/20 {
		t.Errorf("the outcomes are too one-sided to show anything: %v", outcomes)
	}
}

func TestValidateAgreesWithThePlainValidator(t *testing.T) {
	small := smallDocuments()
	rapid.Check(t, func(t *rapid.T) {
		g, o := drawOptions(t)
		text, _ := g.pair()
		s, valid := parseWith(t, text, o), oracle(t, text, o)
		if findings := Registry(s, parseWith(t, text, o), false); len(findings) > 0 {
			t.Fatalf("%s is not compatible with itself: %v", text, findings)
		}
		for range 20 {
			document := g.document(small, g.upTo(2))
			if findings := s.Validate([]byte(document)); valid(document) != (len(findings) == 0) {
				t.Fatalf("%s under %s: %v", document, text, findings)
			}
		}
	})
}
