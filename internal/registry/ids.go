package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// Held reads an ID with a version that holds it, if possible one of the subject,
// which is a hint as in IDURI. If no holder is known, its subject is only a context.
func (c *Client) Held(ctx context.Context, id int, subject string) (schema.Version, error) {
	reply, err := c.Read(ctx, ByID(id, subject))
	if context, _ := schema.SplitSubject(subject); err == nil && reply.NoRoute() && context != schema.DefaultContext {
		return schema.Version{}, fmt.Errorf("the registry has no context %q", context)
	}
	v := reply.Schema()
	v.ID = id
	if err = cmp.Or(err, reply.Err()); err != nil || v.Subject != "" && v.Version != 0 {
		return v, err
	}
	// Servers before Confluent 8.0 leave the holder out, and some may not or cannot list it.
	holders, _, err := ReadAll[schema.Version](ctx, c, Holders(id, subject))
	if v.Subject = schema.Beside(subject, ""); err == nil && len(holders) == 0 && v.Subject != subject {
		holders, _, err = ReadAll[schema.Version](ctx, c, Holders(id, v.Subject)) // AxonOps takes the hint for a filter
	}
	if len(holders) > 0 {
		own := slices.IndexFunc(holders, func(h schema.Version) bool { return schema.Beside(subject, h.Subject) == subject })
		holder := holders[max(own, 0)]
		v.Subject, v.Version = schema.Beside(subject, holder.Subject), holder.Version
	}
	return v, err
}

// Gives reports whether an answer by ID is that schema. Some servers leave metadata
// and rules out of it, and some give the metadata of any version that holds the ID.
func (r Reply) Gives(want schema.Definition) bool {
	got := r.Schema()
	if got.Metadata == nil && got.RuleSet == nil {
		got.Metadata, got.RuleSet = want.Metadata, want.RuleSet
	}
	if got.GUID == "" && registryjson.MetadataIsPerVersion(string(want.Metadata), string(got.Metadata)) {
		got.Metadata = want.Metadata
	}
	return schema.Same(got.Definition, want)
}

// Referrers lists the subjects that have a live version which refers to this one. The
// registry gives IDs without their contexts, so the holders of each ID in every context
// are listed. A name may repeat. A server that cannot tell gives a *schema.Error.
func (c *Client) Referrers(ctx context.Context, subject string, number int) (subjects []string, err error) {
	ids, reply, err := ReadAll[int](ctx, c, List(VersionURI(subject, number)+"/referencedby"))
	if err != nil || len(ids) == 0 {
		return nil, cmp.Or(err, reply.Err())
	}
	contexts, reply, err := c.Contexts(ctx)
	if err = cmp.Or(err, reply.Refusal()); err != nil {
		return nil, err
	}
	if own, _ := schema.SplitSubject(subject); !slices.Contains(contexts, own) {
		contexts = append(contexts, own)
	}
	for _, id := range ids {
		before := len(subjects)
		for _, context := range contexts {
			holders, reply, err := ReadAll[schema.Version](ctx, c, Holders(id, schema.Qualify(context, "")))
			if err = cmp.Or(err, reply.Refusal()); err != nil {
				return nil, err
			}
			for _, holder := range holders {
				subjects = append(subjects, schema.Qualify(context, holder.Subject))
			}
		}
		if len(subjects) == before {
			return nil, &schema.Error{Code: schema.CodeSchemaNotFound, Message: fmt.Sprintf("no subject is known to hold id %d", id)}
		}
	}
	return subjects, nil
}
