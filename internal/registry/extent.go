package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
)

// ErrNoSubject reports a registry, or a context, that has no subject, deleted or not.
var ErrNoSubject = errors.New("the registry has no subject")

// json returns a call's answer. Any refusal is the error.
func (c *Client) json(ctx context.Context, call Call) (gjson.Result, error) {
	reply, err := c.send(ctx, call)
	return gjson.ParseBytes(reply.Body), cmp.Or(err, reply.Err())
}

// subjectsIn lists a context's subjects, deleted ones too, and perhaps those of others: some servers
// list all for the default context, and that list stands in on a server that has no path for a context.
func (c *Client) subjectsIn(ctx context.Context, context string, onlyOne bool) (subjects []string, err error) {
	call := Subjects().Deleted(true).With(onlyOne, "limit=1")
	call.URI, call.Optional = ContextPrefix(context)+call.URI, context != schema.DefaultContext
	reply, err := c.Do(ctx, call)
	if call.Optional && reply.NoRoute() {
		return c.subjectsIn(ctx, schema.DefaultContext, onlyOne)
	}
	if err = cmp.Or(err, reply.Err()); err != nil {
		return nil, err
	}
	for _, name := range gjson.ParseBytes(reply.Body).Array() {
		subjects = append(subjects, schema.Qualify(context, name.Str))
	}
	return subjects, nil
}

// AnySubject returns ErrNoSubject if neither a context nor the default one has any.
func (c *Client) AnySubject(ctx context.Context, context string) error {
	for _, context := range slices.Compact([]string{schema.DefaultContext, context}) {
		if subjects, err := c.subjectsIn(ctx, context, true); err != nil || len(subjects) > 0 {
			return err
		}
	}
	return ErrNoSubject
}

// FindHighestID returns the highest ID given out in a context. A server tells that only
// together with an ID that exists, and from one that does not tell, that ID is the answer.
func (c *Client) FindHighestID(ctx context.Context, context string) (id int, told bool, err error) {
	if id, err = c.anyID(ctx, context); err != nil {
		return 0, false, err
	}
	found, err := c.json(ctx, HighestID(id, schema.Qualify(context, "")))
	highest := int(found.Get("maxId").Int())
	return max(id, highest), highest > 0, err
}

// anyID passes over the subjects that a server lists and then hides, as with ErrHidden.
func (c *Client) anyID(ctx context.Context, context string) (int, error) {
	subjects, err := c.subjectsIn(ctx, context, false)
	for _, subject := range subjects {
		if own, _ := schema.SplitSubject(subject); own != context {
			continue
		}
		var found gjson.Result
		if found, err = c.json(ctx, Versions(subject).Deleted(true)); err == nil {
			found, err = c.json(ctx, ByNumber(subject, int(found.Get("0").Int())).Deleted(true))
		}
		if refusal, ok := errors.AsType[*schema.Error](err); !ok || refusal.Code != schema.CodeSubjectNotFound {
			return int(found.Get("id").Int()), err
		}
	}
	return 0, cmp.Or(err, ErrNoSubject)
}
