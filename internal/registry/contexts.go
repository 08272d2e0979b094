package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// Forward is Do for a call in an application's own spelling, which is about a context. Some servers
// heed an ID's context only in the path, and would give the default context's schema, so it goes
// there too. A server that has no such path gets the call as it was spelled.
func (c *Client) Forward(ctx context.Context, call Call, context string) (Reply, error) {
	if context != schema.DefaultContext && strings.HasPrefix(call.URI, "/schemas/ids/") {
		prefixed := call.IfKnown()
		prefixed.URI = ContextPrefix(context) + call.URI
		if reply, err := c.Do(ctx, prefixed); !reply.NoRoute() {
			return reply, err
		}
	}
	return c.send(ctx, call)
}

// idInContext matches what IDURI gives for a context other than the default.
var idInContext = regexp.MustCompile(`^/contexts/([^/?]+)(/schemas/ids/[^?]+)\??(.*)$`)

// send is Do, except that it moves an ID's context from the path to the subject parameter for a
// server that has the context and no such path, as Redpanda 26.1. A server that lacks the context
// is not asked so: it may ignore the parameter, and give the default context's schema.
func (c *Client) send(ctx context.Context, call Call) (Reply, error) {
	parts := idInContext.FindStringSubmatch(call.URI)
	if parts == nil {
		return c.Do(ctx, call)
	}
	reply, err := c.Do(ctx, call.IfKnown())
	context, badContext := url.PathUnescape(parts[1])
	query, badQuery := url.ParseQuery(parts[3])
	if !reply.NoRoute() || badContext != nil || badQuery != nil {
		return reply, err
	}
	// A list of holders cannot tell a server's plain names from those of a context, so only a real one gives it.
	kind, err := c.kindOfContext(ctx, context)
	if isList := strings.Count(parts[2], "/") > 3; err != nil || kind == noContext || kind == onlyInNames && isList {
		return reply, err
	}
	query.Set("subject", schema.Qualify(context, query.Get("subject")))
	call.URI = parts[2] + "?" + query.Encode()
	return c.Do(ctx, call)
}

// NoRoute reports a 404 that names nothing which is missing.
func (r Reply) NoRoute() bool {
	refusal, ok := errors.AsType[*schema.Error](r.Err())
	return ok && refusal.Code == http.StatusNotFound
}

type contextKind int

const (
	noContext contextKind = iota
	realContext
	// On a server with no contexts, ":.eu:orders" is a name like any other, and its IDs are among all the rest.
	onlyInNames
)

func (c *Client) kindOfContext(ctx context.Context, context string) (contextKind, error) {
	if kind, known := c.knownContexts.Load(context); known {
		return kind.(contextKind), nil
	}
	contexts, reply, err := c.Contexts(ctx)
	if err = errors.Join(err, reply.Refusal()); err != nil {
		return noContext, err
	}
	kind := realContext
	if !slices.Contains(contexts, context) {
		subjects, _, err := ReadAll[string](ctx, c, Subjects().Deleted(true).IfKnown())
		if !slices.ContainsFunc(subjects, func(name string) bool { return strings.HasPrefix(name, schema.Qualify(context, "")) }) {
			return noContext, err
		}
		kind = onlyInNames
	}
	c.knownContexts.Store(context, kind)
	return kind, nil
}

// Contexts lists the contexts by their names. Apicurio writes the default one as a subject's prefix, ":.:".
func (c *Client) Contexts(ctx context.Context) ([]string, Reply, error) {
	names, reply, err := ReadAll[string](ctx, c, Contexts())
	for i := range names {
		names[i] = strings.Trim(names[i], ":")
	}
	return names, reply, err
}

// LiveSubjects lists the subjects of every context that have a live version, sorted.
func (c *Client) LiveSubjects(ctx context.Context) ([]string, error) {
	subjects, reply, err := ReadAll[string](ctx, c, Subjects())
	if err = cmp.Or(err, reply.Err()); err != nil {
		return nil, err
	}
	elsewhere, err := c.subjectsOfContexts(ctx, false, func(Call, Reply) {}) // what the credentials may not see is not listed
	return slices.Compact(slices.Sorted(slices.Values(append(subjects, elsewhere...)))), err
}

// SubjectsOfContexts lists the subjects, deleted ones too, of each context but the
// default. Confluent's own list of subjects holds these as well. Others' does not.
// heard is told of the reply for each context, which may be a refusal.
func (c *Client) SubjectsOfContexts(ctx context.Context, heard func(Call, Reply)) ([]string, error) {
	return c.subjectsOfContexts(ctx, true, heard)
}

func (c *Client) subjectsOfContexts(ctx context.Context, deletedToo bool, heard func(Call, Reply)) (subjects []string, err error) {
	contexts, _, err := c.Contexts(ctx)
	for _, context := range slices.DeleteFunc(contexts, func(context string) bool { return context == schema.DefaultContext }) {
		call := List(ContextPrefix(context) + Subjects().URI).Deleted(deletedToo)
		names, reply, err := ReadAll[string](ctx, c, call)
		if err != nil {
			return nil, err
		}
		heard(call, reply)
		for _, name := range names {
			subjects = append(subjects, schema.Qualify(context, name))
		}
	}
	return subjects, err
}
