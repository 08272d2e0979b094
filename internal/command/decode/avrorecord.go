package decode

import (
	"fmt"
	"strconv"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

// A recordPlan says where a reader's record gets its fields from.
type recordPlan struct {
	targets   []*avrofile.Field // for each field of the writer; nil drops it
	defaulted []*avrofile.Field
}

func planRecord(r, w *avrofile.Type) (*recordPlan, error) {
	if r == w {
		return &recordPlan{targets: r.Fields}, nil
	}
	plan := &recordPlan{targets: make([]*avrofile.Field, len(w.Fields))}
	for _, f := range r.Fields {
		sources := f.Sources(w)
		if len(sources) == 0 && f.Default == nil {
			return nil, fmt.Errorf("%s was not written and has no default", f)
		} else if len(sources) == 0 {
			plan.defaulted = append(plan.defaulted, f)
		}
		for _, source := range sources {
			if other := plan.targets[source.Index]; source != sources[0] || other != nil && other != f {
				return nil, fmt.Errorf("the aliases leave open whether %s stands for the writer's %s", f, source.Name)
			}
			plan.targets[source.Index] = f
		}
	}
	return plan, nil
}

// record appends the fields in the order they were written, and then the defaults.
func (d *avroDecoder) record(r, w *avrofile.Type, depth int) (err error) {
	plan, outer := d.plans[typePair{r, w}], d.field
	if plan == nil {
		if plan, err = planRecord(r, w); err != nil {
			return err
		}
		d.plans[typePair{r, w}] = plan
	}
	d.out = append(d.out, '{')
	for i, written := range w.Fields {
		if d.field = plan.targets[i]; d.field == nil {
			err = d.skip(written, depth)
		} else {
			d.key(d.field.Name)
			err = d.value(d.field.Type, written.Type, depth)
		}
		if err != nil {
			return err
		}
	}
	for _, d.field = range plan.defaulted {
		value, err := d.field.Fill(&d.defaults)
		if err != nil {
			return fmt.Errorf("its default cannot be used: %w", err)
		}
		d.note(Defaulted, "")
		d.key(d.field.Name)
		if err := d.datum(value); err != nil {
			return err
		}
	}
	d.out, d.field = append(d.out, '}'), outer
	return nil
}

func (d *avroDecoder) skip(written *avrofile.Field, depth int) error {
	d.field = written
	d.note(Dropped, "")
	kept := len(d.out)
	d.skipping = true // nothing within is dropped again, since it is read as it was written
	err := d.value(written.Type, written.Type, depth)
	d.out, d.skipping = d.out[:kept], false
	return err
}

// datum appends a default in the form of a value that was read.
func (d *avroDecoder) datum(v avrofile.Datum) error {
	if !d.values.Spend(1) || len(d.out) > maxOutput {
		return errTooMany
	}
	switch t := v.Type; t.Kind {
	case avrofile.Union:
		return d.wrapped(t, v.Parts[0].Type, func() error { return d.datum(v.Parts[0]) })
	case avrofile.Record, avrofile.Map, avrofile.Array:
		d.out = append(d.out, brackets(t)[0])
		for _, part := range v.Parts {
			if t.Kind == avrofile.Array {
				d.comma()
			} else {
				d.key(part.Key)
			}
			if err := d.datum(part); err != nil {
				return err
			}
		}
		d.out = append(d.out, brackets(t)[1])
	case avrofile.Int, avrofile.Long:
		n, _ := avrofile.Whole(v.Scalar)
		d.whole(t, n)
	case avrofile.Float, avrofile.Double:
		f, _ := strconv.ParseFloat(v.Scalar.Text, t.Kind.Bits())
		d.out = appendFloat(d.out, t, f)
	case avrofile.Bytes, avrofile.Fixed:
		data, _ := avrofile.ByteString(v.Scalar)
		d.bytes(t, data)
	default:
		d.out = v.Scalar.Append(d.out)
	}
	return nil
}
