package avro

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"unicode/utf8"

	library "github.com/twmb/avro"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/testing/avrotest"
)

func TestSafePairsSurviveTheRealCodec(t *testing.T) {
	outcomes, caught := map[verdict.Outcome]int{}, 0
	for seed := range 1000 {
		c := avrotest.Cases.Example(seed)
		reader, writer := parse(t, c.Reader.String(), nil), parse(t, c.Writer.String(), nil)
		data := Data(reader, writer)
		checkFindings(t, writer, data)
		outcomes[data.Outcome]++
		harm := transfer(c)
		if harm != nil && data.Outcome == verdict.Safe {
			t.Fatalf("seed %d is called safe, but %v\nwriter: %s\nreader: %s", seed, harm, c.Writer, c.Reader)
		} else if harm != nil {
			caught++
		}
		if self := Data(writer, writer); self.Outcome == verdict.Breaks && len(Registry(writer, writer)) == 0 {
			t.Fatalf("seed %d breaks its own data: %+v\n%s", seed, self.Findings, c.Writer)
		}
	}
	t.Log(outcomes, "with harm found by random data:", caught)
	// The test means something only if both verdicts are common, and its own judge can see harm.
	if outcomes[verdict.Safe] < 200 || outcomes[verdict.Breaks] < 200 || caught*10 < outcomes[verdict.Breaks]*8 || outcomes[verdict.Unknown] > 100 {
		t.Error("the cases are too one-sided")
	}
}

func TestValidateTakesWhatTheRealEncoderWrites(t *testing.T) {
	for seed := range 300 {
		c := avrotest.Cases.Example(seed)
		writer, encoder := parse(t, c.Writer.String(), nil), library.MustParse(c.Writer.String())
		for _, options := range [][]library.Opt{nil, {library.TaggedUnions()}} {
			document, err := encoder.EncodeJSON(c.Values[0], options...)
			if failures := writer.Validate(document); err != nil || len(failures) > 0 {
				t.Fatalf("seed %d: %v %+v\n%s\n%s", seed, err, failures, document, c.Writer)
			}
		}
	}
}

// transfer writes the case's values and reads them, and returns the first harm.
func transfer(c avrotest.Case) error {
	writer := library.MustParse(c.Writer.String())
	reader, err := library.Resolve(writer, library.MustParse(c.Reader.String()))
	if err != nil {
		return err
	}
	for _, value := range c.Values {
		wire, err := writer.Encode(value)
		if err != nil {
			panic(err)
		}
		var written, read decoded
		_, err = writer.Decode(wire, &written, library.TaggedUnions())
		_, refusal := reader.Decode(wire, &read, library.TaggedUnions())
		if err := errors.Join(err, refusal); err != nil {
			return err
		}
		if err := arrived(c.Reader, read, c.Writer, written); err != nil {
			return err
		}
	}
	return nil
}

func arrived(r *avrotest.Type, read decoded, w *avrotest.Type, written decoded) (err error) {
	r, read = r.Unwrap(read)
	switch w, written = w.Unwrap(written); w.Kind {
	case "record":
		for _, rf := range r.Fields {
			for _, wf := range w.Fields {
				if wf.Name == rf.Name || slices.Contains(rf.Aliases, wf.Name) {
					err = errors.Join(err, arrived(rf.Type, read.(map[string]decoded)[rf.Name], wf.Type, written.(map[string]decoded)[wf.Name]))
				}
			}
		}
	case "map":
		for key, item := range written.(map[string]decoded) {
			err = errors.Join(err, arrived(r.Items, read.(map[string]decoded)[key], w.Items, item))
		}
	case "array":
		for i, item := range written.([]decoded) {
			err = errors.Join(err, arrived(r.Items, read.([]decoded)[i], w.Items, item))
		}
	default:
		if text, ok := read.(string); ok && !utf8.ValidString(text) || exact(read) != exact(written) {
			return fmt.Errorf("%q became %q", exact(written), exact(read))
		}
	}
	return err
}

// exact spells a number the same whatever its Go type, and bytes like text.
func exact(v decoded) string {
	switch v := v.(type) {
	case float32:
		return exact(float64(v))
	case float64:
		return new(big.Rat).SetFloat64(v).RatString()
	case []byte:
		return string(v)
	}
	return fmt.Sprint(v)
}
