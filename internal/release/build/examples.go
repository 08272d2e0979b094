package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/documents"
)

const maxExample = 16 << 20

// checkExamples reads a version's examples as the validate command would.
func (b *builder) checkExamples(ctx context.Context, v *version, options compat.Options) error {
	if v.Examples.Valid == "" && v.Examples.Invalid == "" {
		return nil
	}
	validate, err := documents.Validator(v.source, options)
	if err != nil {
		return InputError{v.at.errorf("%w", err)}
	}
	mustFail := func(document []byte) []compat.Finding {
		if !json.Valid(document) {
			b.Pull.Warn(fmt.Sprintf("an invalid example in %s is not JSON, so any schema would refuse it", v.Examples.Invalid))
		} else if len(validate(document)) == 0 {
			return []compat.Finding{{Path: "#", Message: "it breaks no rule"}}
		}
		return nil
	}
	var failures []error
	for _, set := range []struct {
		key, path, fault string
		check            func([]byte) []compat.Finding
	}{{"valid", v.Examples.Valid, "refuses", validate}, {"invalid", v.Examples.Invalid, "accepts", mustFail}} {
		if set.path == "" {
			continue
		}
		at := v.at.in("examples").in(set.key)
		run := documents.Run{Stdin: strings.NewReader(""), Validate: set.check, MaxSize: maxExample, Report: func(f documents.Failure) error {
			if f.Line > 0 {
				f.File = fmt.Sprint(f.File, ":", f.Line)
			}
			failures = append(failures, at.errorf("version %d of subject %q %s the %s example %s:%s", v.Version, v.subject.name, set.fault, set.key, f.File, indented(f.Findings)))
			return nil
		}}
		if err := run.Check(ctx, []string{b.beside(set.path)}); err != nil {
			return InputError{at.errorf("%w", err)}
		}
	}
	return errors.Join(failures...)
}
