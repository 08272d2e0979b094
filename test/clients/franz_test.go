//go:build external

package clients

import (
	"context"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/schemacar/schemacar/schema"
)

// franz leaves naming subjects, following references and encoding to its caller.
var franz = client{
	name: "franz", title: "franz-go", run: runFranz,
	cannot: func(f fixture, _ mode) bool { return f.associated },
}

func runFranz(j job) (outcome, error) {
	ctx := context.Background()
	registry, err := sr.NewClient(sr.URLs(j.URL))
	if err != nil {
		return outcome{}, err
	}
	own, err := convert[sr.Schema](j.Schema)
	if err != nil {
		return outcome{}, err
	}
	found := sr.SubjectSchema{ID: j.ID}
	switch id, guid := j.Message.schemaID(); j.Mode {
	case autoRegister:
		found, err = registry.CreateSchema(ctx, j.Subject, own)
	case normalize:
		found, err = registry.CreateSchema(sr.WithParams(ctx, sr.Normalize), j.Subject, own)
	case lookUp:
		found, err = registry.LookupSchema(ctx, j.Subject, own)
	case useLatest, guidHeader:
		found, err = registry.SchemaByVersion(ctx, j.Subject, -1)
	case useID, consumeID:
		found.Schema, err = registry.SchemaByID(ctx, id)
	case consumeGUID:
		found, err = registry.SchemaByGUID(ctx, guid)
	}
	if err != nil || !j.Mode.consumes() {
		return outcome{Message: j.frame(found.ID, found.GUID)}, err
	}
	d, err := convert[schema.Definition](found.Schema)
	if err != nil {
		return outcome{}, err
	}
	return consume(j, d, func(subject string, version int) (schema.Definition, error) {
		found, err := registry.SchemaByVersion(ctx, subject, version)
		if err != nil {
			return schema.Definition{}, err
		}
		return convert[schema.Definition](found.Schema)
	})
}
