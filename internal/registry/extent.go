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
	reply, err := c.Do(ctx, call)
	return gjson.ParseBytes(reply.Body), cmp.Or(err, reply.Err())
}

// subjectsIn lists a context's subjects. For the default one, some servers list those of all.
func subjectsIn(context string) Call {
	call := Subjects().Deleted(true)
	call.URI = ContextPrefix(context) + call.URI
	return call
}

// AnySubject returns ErrNoSubject if neither a context nor the default one has any.
func (c *Client) AnySubject(ctx context.Context, context string) error {
	for _, context := range slices.Compact([]string{schema.DefaultContext, context}) {
		if list, err := c.json(ctx, subjectsIn(context).With(true, "limit=1")); err != nil || list.Get("#").Int() > 0 {
			return err
		}
	}
	return ErrNoSubject
}

// FindHighestID returns the highest ID given out in a context. A server tells that only
// together with an ID that exists, and from one that does not tell, that ID is the answer.
func (c *Client) FindHighestID(ctx context.Context, context string) (id int, told bool, err error) {
	found, err := c.json(ctx, subjectsIn(context))
	names := found.Array()
	at := slices.IndexFunc(names, func(name gjson.Result) bool {
		own, _ := schema.SplitSubject(schema.Qualify(context, name.Str))
		return own == context
	})
	if err != nil || at < 0 {
		return 0, false, cmp.Or(err, ErrNoSubject)
	}
	subject := schema.Qualify(context, names[at].Str)
	if found, err = c.json(ctx, Versions(subject).Deleted(true)); err == nil {
		found, err = c.json(ctx, ByNumber(subject, int(found.Get("0").Int())).Deleted(true))
	}
	if id = int(found.Get("id").Int()); err == nil {
		found, err = c.json(ctx, HighestID(id, schema.Qualify(context, "")))
	}
	highest := int(found.Get("maxId").Int())
	return max(id, highest), highest > 0, err
}
