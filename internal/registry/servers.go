package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// This file evens out how servers differ. One read here may take several calls.

// Forward is Do for a call in an application's own spelling, which is about a context. Some servers
// heed an ID's context only in the path, and would give the default context's schema, so it goes
// there too. A server that has no such path gets the call as it was spelled.
func (c *Client) Forward(ctx context.Context, call Call, context string) (Reply, error) {
	if context != schema.DefaultContext && strings.HasPrefix(call.URI, "/schemas/ids/") {
		prefixed := call
		prefixed.URI, prefixed.Optional = ContextPrefix(context)+call.URI, true
		reply, err := c.Do(ctx, prefixed)
		if refusal, ok := errors.AsType[*schema.Error](reply.Err()); !ok || refusal.Code != http.StatusNotFound {
			return reply, err
		}
	}
	return c.Do(ctx, call)
}

// Read returns the answer or a 404, and for an optional call also a refusal other
// than a 401. Any other refusal is the error. A server that refuses the
// parameters of a call is asked without them, and so is like one that ignores them.
func (c *Client) Read(ctx context.Context, call Call) (Reply, error) {
	return c.read(ctx, &call)
}

// read leaves the call as it was answered.
func (c *Client) read(ctx context.Context, call *Call) (Reply, error) {
	reply, err := c.Do(ctx, *call)
	path, _, hasQuery := strings.Cut(call.URI, "?")
	switch {
	case err != nil || !reply.unknown():
	case path == Contexts().URI || IsAssociations(path):
		// Without these routes there are no contexts and no associations, which a client learns from a 404.
		return refusal(http.StatusNotFound, "The registry does not have this route."), nil
	case hasQuery && !call.Optional:
		call.URI = path
		reply, err = c.Do(ctx, *call)
	}
	if err != nil || reply.Missing() || call.Optional && reply.Status != http.StatusUnauthorized {
		return reply, err
	}
	return reply, reply.Err()
}

func refusal(status int, message string) Reply {
	body, _ := json.Marshal(schema.Error{Code: status, Message: message}) // a number and a string always encode
	return Reply{upstream.Response{Status: status, Body: body}}
}

// unknown reports a route or a parameter that the server does not know, and answers other than with a 404.
func (r Reply) unknown() bool {
	return r.Status == http.StatusBadRequest || r.Status == http.StatusMethodNotAllowed || r.Status == http.StatusNotImplemented
}

// ReadAll is Read for every page of a list, which the reply holds as one. A server
// cuts a list off at its operator's limit without a sign, so only an empty page ends
// one. A server that has no paging gives the same page again, or refuses the first offset.
func ReadAll[T any](ctx context.Context, c *Client, call Call) (items []T, whole Reply, err error) {
	// Some servers write an empty list as null, which this takes.
	call.Check = func(body []byte) error { return json.Unmarshal(body, new([]T)) }
	if whole, err = c.read(ctx, &call); err != nil || !whole.OK() {
		return nil, whole, err
	}
	var texts []string
	seen := map[string]bool{}
	for page, offset := whole, 0; page.OK(); {
		var listed []json.RawMessage
		_ = json.Unmarshal(page.Body, &listed) // the check has decoded it once
		before := len(texts)
		for _, item := range listed {
			if text := string(item); !seen[text] {
				seen[text], texts = true, append(texts, text)
			}
		}
		if len(texts) == before {
			break
		}
		offset += len(listed)
		next := call.With(true, "offset="+strconv.Itoa(offset))
		next.Optional = before == 0
		if page, err = c.Do(ctx, next); err != nil {
			return nil, Reply{}, err
		}
		if noPaging := before == 0 && page.unknown(); !page.OK() && !page.Missing() && !noPaging {
			return nil, Reply{}, fmt.Errorf("the registry refused a later page of the list: %w", page.Err())
		}
	}
	whole.Body = []byte("[" + strings.Join(texts, ",") + "]")
	err = json.Unmarshal(whole.Body, &items)
	return items, whole, err
}

// ErrNoVersion reports a version that the registry lacks, deleted or not.
var ErrNoVersion = errors.New("the registry has no such version")

// Version reads a version, deleted or not. Its subject is the one that answered, which
// may be an alias's target or a namesake in another context, as schema.Qualify spells it.
func (c *Client) Version(ctx context.Context, subject string, number int) (schema.Version, Reply, error) {
	// The plain route comes first, since not every server marks a deleted version.
	reply, err := c.Read(ctx, ByNumber(subject, number))
	// Past a deleted version, the registry goes on to the same name in another context.
	answered := reply.Schema().Subject
	_, name := schema.SplitSubject(answered)
	namesake := name == subject && answered != subject
	deleted := reply.Missing()
	if deleted || namesake {
		reply, err = c.Read(ctx, ByNumber(subject, number).Deleted(true))
		deleted = deleted || reply.Schema().Subject != answered
	}
	if err != nil {
		return schema.Version{}, reply, err
	}
	if reply.Missing() {
		return schema.Version{}, reply, fmt.Errorf("%w: %w", ErrNoVersion, reply.Err())
	}
	v := reply.Schema()
	v.Deleted = deleted || v.Deleted
	v.Subject, err = c.qualify(ctx, subject, cmp.Or(v.Subject, subject))
	return v, reply, err
}

// qualify spells out the subject that answered for another. Some servers leave the context out,
// so for an alias in a context only its config tells whether a bare name is the default context's.
func (c *Client) qualify(ctx context.Context, asked, answered string) (string, error) {
	beside := schema.Beside(asked, answered)
	if beside == asked || beside == answered {
		return beside, nil
	}
	config, err := c.Read(ctx, Config(asked, false))
	return schema.Beside(asked, cmp.Or(SettingsIn(config.Body).Alias, answered)), err
}

// Held reads an ID with a version that holds it, if possible one of the subject,
// which is a hint as in IDURI. If no holder is known, its subject is only a context.
func (c *Client) Held(ctx context.Context, id int, subject string) (schema.Version, error) {
	reply, err := c.Read(ctx, ByID(id, subject))
	v := reply.Schema()
	v.ID = id
	if err = cmp.Or(err, reply.Err()); err != nil || v.Subject != "" && v.Version != 0 {
		return v, err
	}
	// Servers before Confluent 8.0 leave the holder out, and some may not or cannot list it.
	holders, _, err := ReadAll[schema.Version](ctx, c, Holders(id, subject))
	v.Subject = schema.Beside(subject, "")
	if len(holders) > 0 {
		own := slices.IndexFunc(holders, func(h schema.Version) bool { return schema.Beside(subject, h.Subject) == subject })
		holder := holders[max(own, 0)]
		v.Subject, v.Version = schema.Beside(subject, holder.Subject), holder.Version
	}
	return v, err
}

// Gives reports whether an answer by ID is that schema. Some servers leave metadata and rules out of it.
func (r Reply) Gives(want schema.Definition) bool {
	got := r.Schema().Definition
	if got.Metadata == nil && got.RuleSet == nil {
		got.Metadata, got.RuleSet = want.Metadata, want.RuleSet
	}
	return schema.Same(got, want)
}

// SubjectsOfContexts lists the subjects, deleted ones too, of each context but the
// default. Confluent's own list of subjects holds these as well. Others' does not.
// heard is told of the reply for each context, which may be a refusal.
func (c *Client) SubjectsOfContexts(ctx context.Context, heard func(Call, Reply)) (subjects []string, err error) {
	contexts, _, err := ReadAll[string](ctx, c, Contexts())
	for _, context := range slices.DeleteFunc(contexts, func(context string) bool { return context == schema.DefaultContext }) {
		call := List(ContextPrefix(context) + Subjects().URI).Deleted(true)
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

// Aliases lists the aliases of every context. An alias has no version, so no list
// of subjects names it. A refusal other than a 404 is a *schema.Error.
func (c *Client) Aliases(ctx context.Context) (aliases []string, err error) {
	targets, reply, err := ReadAll[struct{ Aliases []string }](ctx, c, List("/schemas?aliases=true&latestOnly=true&subjectPrefix=%3A%2A%3A"))
	for _, target := range targets {
		aliases = append(aliases, target.Aliases...)
	}
	return aliases, cmp.Or(err, reply.Refusal())
}

// Referrers lists the subjects that have a live version which refers to this one. The
// registry gives IDs without their contexts, so the holders of each ID in every context
// are listed. A name may repeat. A server that cannot tell gives a *schema.Error.
func (c *Client) Referrers(ctx context.Context, subject string, number int) (subjects []string, err error) {
	ids, reply, err := ReadAll[int](ctx, c, List(VersionURI(subject, number)+"/referencedby"))
	if err != nil || len(ids) == 0 {
		return nil, cmp.Or(err, reply.Err())
	}
	contexts, reply, err := ReadAll[string](ctx, c, Contexts())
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
