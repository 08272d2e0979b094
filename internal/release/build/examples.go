package build

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/documents"
)

const maxExample = 16 << 20

// checkExamples reads a version's examples as the validate command would.
func (b *builder) checkExamples(ctx context.Context, v *version, options compat.Options) error {
	source, err := b.source(ctx, v)
	if err != nil {
		return err
	}
	fail := func(findings []compat.Finding, kind Kind, format string, args ...any) {
		v.failFor(findings, kind, format, args...)
		v.problems[len(v.problems)-1].Line = v.Examples.At.Line
	}
	validate, err := documents.Validator(source, options)
	if err != nil {
		fail(nil, Invalid, "%v: %v", v, err)
		return nil
	}
	mustFail := func(document []byte) []compat.Finding {
		if !json.Valid(document) {
			v.warn(nil, "an invalid example in %s is not JSON, so any schema would refuse it", v.Examples.Invalid)
		} else if len(validate(document)) == 0 {
			return []compat.Finding{{Path: "#", Message: "it breaks no rule"}}
		}
		return nil
	}
	for _, set := range []struct {
		key, path, fault string
		check            func([]byte) []compat.Finding
	}{{"valid", v.Examples.Valid, "refuses", validate}, {"invalid", v.Examples.Invalid, "accepts", mustFail}} {
		if set.path == "" {
			continue
		}
		run := documents.Run{Stdin: strings.NewReader(""), Validate: set.check, MaxSize: maxExample, Report: func(f documents.Failure) error {
			if f.Line > 0 {
				f.File = fmt.Sprint(f.File, ":", f.Line)
			}
			fault := set.fault
			if set.key == "invalid" && f.Findings[0].Type != "" { // it is not mustFail's
				fault = "cannot be tried on"
			}
			fail(f.Findings, Example, "%v %s the %s example %s", v, fault, set.key, f.File)
			return nil
		}}
		if err := run.Check(ctx, []string{v.At.Beside(set.path)}); err != nil {
			fail(nil, Invalid, "the examples of %v: %v", v, err)
		}
	}
	return nil
}
