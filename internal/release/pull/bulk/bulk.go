// Package bulk reads many subjects with few calls, where the registry lists its schemas in bulk.
//
// A Reader gives the answers that the registry would give one by one. It spares a call only if it can work the
// answer out from others, and only after the registry has given just that for the first few calls of the same
// shape. The list is never taken to say which versions a subject has, so what it lacks only costs calls.
package bulk

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Reader remembers what it has read, so it serves one pull. It is safe for concurrent use.
type Reader struct {
	// NeedsDescriptors says that each Protobuf version's descriptor will be asked for, so that call may spare the one by number.
	NeedsDescriptors bool

	client *registry.Client
	list   *listing
	proofs proofs

	replies  memo[string, registry.Reply] // by URI
	asListed memo[string, bool]           // by subject
}

// OneByOne returns a reader that asks for everything.
func OneByOne(client *registry.Client) *Reader { return &Reader{client: client, list: newListing()} }

// once is Client.Read for an answer that is needed several times.
func (r *Reader) once(ctx context.Context, call registry.Call) (registry.Reply, error) {
	return r.replies.get(call.URI, func() (registry.Reply, error) {
		reply, err := r.client.Read(ctx, call)
		reply.Header = nil // which is larger than most of these answers
		return reply, err
	})
}

func answer[T string | []byte](body T) registry.Reply {
	return registry.Reply{Response: upstream.Response{Status: http.StatusOK, Body: []byte(body)}}
}

// Config reads a subject's own or effective config. Those of a context that have none of their own inherit the same.
func (r *Reader) Config(ctx context.Context, subject string, effective bool) (registry.Reply, error) {
	ask := func() (registry.Reply, error) {
		return r.client.Read(ctx, registry.Config(subject, effective).IfKnown())
	}
	if r.list.subjects[subject] == nil {
		return ask()
	}
	own, err := r.once(ctx, registry.Config(subject, false).IfKnown())
	switch {
	case err != nil || !effective:
		return own, err
	case !own.Missing() || own.NoRoute():
		return ask()
	}
	return r.proofs.spare("the inherited config of "+schema.Beside(subject, ""), func(first registry.Reply) registry.Reply { return first }, ask)
}

// Version is Client.Version.
func (r *Reader) Version(ctx context.Context, subject string, number int) (schema.Version, registry.Reply, error) {
	ref := catalog.Ref{Subject: subject, Version: number}
	if found, ok := r.settle(ctx, ref); ok && found.answer != nil {
		v := found.reply().Schema()
		v.Subject, v.Deleted = subject, found.deleted
		return v, found.reply(), nil
	}
	return r.askVersion(ctx, ref)
}

// Forget lets go of a version's answer, since those of a whole registry are large. It is asked for if it is needed again.
func (r *Reader) Forget(ref catalog.Ref) {
	if e := r.list.subjects[ref.Subject][ref.Version]; e != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.answer, e.described = nil, nil
	}
}

func (r *Reader) askVersion(ctx context.Context, ref catalog.Ref) (schema.Version, registry.Reply, error) {
	v, reply, err := r.client.Version(ctx, ref.Subject, ref.Version)
	if context, _ := schema.SplitSubject(v.Subject); err == nil && len(r.list.subjects) > 0 {
		r.list.noteHolder(context, catalog.Ref{Subject: v.Subject, Version: v.Version}, v.ID) // it may be newer than the list
	}
	return v, reply, err
}

// settle reports whether a version is listed, and has the ID that the list gave it. It returns what is known of it.
func (r *Reader) settle(ctx context.Context, ref catalog.Ref) (found version, ok bool) {
	e := r.list.subjects[ref.Subject][ref.Version]
	if e == nil {
		return found, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.settled {
		return e.version, e.stands
	}
	e.settled, e.stands = true, true
	ask := func() (registry.Reply, error) {
		v, reply, err := r.askVersion(ctx, ref)
		e.answer, e.deleted, e.stands = reply.Body, v.Deleted, err == nil && v.Subject == ref.Subject && v.ID == e.id
		return reply, err
	}
	// A version that fails here does not stand, so whoever needs it asks again.
	if listed := e.reply(); e.answer != nil && r.isAsListed(ctx, ref.Subject) {
		_, _ = r.proofs.spare("by number "+shapeOf(ref, listed), always(listed), ask)
	} else if e.answer = r.describe(ctx, ref, e); e.answer != nil {
		_, _ = r.proofs.spare("by number, from a descriptor "+shapeOf(ref, e.reply()), always(e.reply()), ask)
	} else {
		_, _ = ask()
	}
	e.named, e.protobuf = gjson.GetBytes(e.answer, "subject").Raw, ""
	return e.version, e.stands
}

// isAsListed asks which versions a subject has now, deleted ones too, and reports whether those are the listed ones.
// A subject may have versions and an alias too. Then the list has its own, and its routes give the target's.
func (r *Reader) isAsListed(ctx context.Context, subject string) bool {
	agrees, err := r.asListed.get(subject, func() (bool, error) {
		own, err := r.Config(ctx, subject, false)
		if err != nil || !own.OK() && !own.Missing() || registry.SettingsIn(own.Body).Alias != "" {
			return false, err
		}
		all, err := r.client.Read(ctx, registry.Versions(subject).Deleted(true))
		return same(all, listOf(r.list.numbers(subject))), err
	})
	return agrees && err == nil
}

func listOf(numbers []int) registry.Reply {
	return answer(strings.ReplaceAll(fmt.Sprint(numbers), " ", ","))
}

// Numbers is Client.Numbers. If the subject's own list is as in the list of schemas, it has no
// further page, and if none of those versions is deleted, it is the list of the live ones too.
func (r *Reader) Numbers(ctx context.Context, subject string, deletedToo bool) (numbers []int, listed registry.Reply, err error) {
	expected := r.list.numbers(subject)
	ask := func() (registry.Reply, error) {
		numbers, listed, err = r.client.Numbers(ctx, subject, deletedToo)
		return listed, err
	}
	mayBeDeleted := func(number int) bool {
		v, ok := r.settle(ctx, catalog.Ref{Subject: subject, Version: number})
		return !ok || v.deleted
	}
	if len(expected) == 0 || registry.MayBeCut(expected) || !r.isAsListed(ctx, subject) || !deletedToo && slices.ContainsFunc(expected, mayBeDeleted) {
		_, err = ask()
		return numbers, listed, err
	}
	numbers = expected
	listed, err = r.proofs.spare(fmt.Sprint("the numbers, deleted ones too: ", deletedToo), always(listOf(expected)), ask)
	return numbers, listed, err
}

// Holders reads every page of the list of the live versions that have an ID. ref is one that is thought to have it.
func (r *Reader) Holders(ctx context.Context, id int, ref catalog.Ref) ([]schema.Version, registry.Reply, error) {
	prefix := schema.Beside(ref.Subject, "")
	_, guess, isAlone := r.alone(ctx, id, ref)
	if !isAlone {
		return registry.ReadAll[schema.Version](ctx, r.client, registry.Holders(id, prefix))
	}
	holders := []schema.Version{{Subject: ref.Subject, Version: ref.Version}}
	reply, err := r.proofs.spare("the holders in "+prefix, always(guess), func() (reply registry.Reply, err error) {
		holders, reply, err = registry.ReadAll[schema.Version](ctx, r.client, registry.Holders(id, prefix))
		return reply, err
	})
	return holders, reply, err
}

// alone reports whether a version is live and the only one with an ID. It returns the version, and the list of holders that says so.
// Unless the list of schemas shows every holder, it asks.
func (r *Reader) alone(ctx context.Context, id int, ref catalog.Ref) (v version, holders registry.Reply, ok bool) {
	if v, ok = r.settle(ctx, ref); !ok || v.deleted || v.id != id || !r.list.hasOnly(ref, id) {
		return v, holders, false
	}
	holders = answer(fmt.Sprintf(`[{"subject":%s,"version":%d}]`, v.named, ref.Version))
	if context, _ := schema.SplitSubject(ref.Subject); r.list.showsHolders[context] {
		return v, holders, true
	}
	theirs, err := r.once(ctx, registry.Holders(id, schema.Beside(ref.Subject, "")))
	return v, holders, err == nil && same(theirs, holders) && r.list.longestPage > 1 // so there is no second page
}

// ByID reads an ID, with a hint as in registry.IDURI. If ref alone has the ID, the answer is some of the members of that by number.
func (r *Reader) ByID(ctx context.Context, id int, hint string, ref catalog.Ref) (registry.Reply, error) {
	ask := func() (registry.Reply, error) { return r.client.Read(ctx, registry.ByID(id, hint)) }
	v, _, isAlone := r.alone(ctx, id, ref)
	if !isAlone || v.answer == nil {
		return ask()
	}
	return r.proofs.spare("by id "+shapeOf(ref, v.reply()), func(first registry.Reply) registry.Reply {
		values := gjson.ParseBytes(v.answer).Map()
		var members []string
		for name := range gjson.ParseBytes(first.Body).ForEach {
			members = append(members, name.Raw+":"+cmp.Or(values[name.Str].Raw, "null"))
		}
		return answer("{" + strings.Join(members, ",") + "}")
	}, ask)
}

// eitherPart makes a call for a topic's key or value into one for both.
var eitherPart = strings.NewReplacer("?associationType=key&", "?", "?associationType=value&", "?")

// Associations reads every page of a registry.Associations call. One call shows that neither part of a topic has any,
// and none is needed if the registry lacks the route.
func (r *Reader) Associations(ctx context.Context, call registry.Call) (registry.Reply, error) {
	ask := func() (registry.Reply, error) {
		_, reply, err := registry.ReadAll[struct{ Subject string }](ctx, r.client, call)
		return reply, err
	}
	if len(r.list.subjects) == 0 {
		return ask()
	}
	context, _, _ := strings.Cut(call.URI, "/associations/")
	both, err := r.proofs.spare("no route for associations in "+context, func(first registry.Reply) (guess registry.Reply) {
		if first.NoRoute() {
			guess = first
		}
		return guess
	}, func() (registry.Reply, error) { return r.once(ctx, registry.List(eitherPart.Replace(call.URI))) })
	if err != nil || !both.NoRoute() && !same(both, answer("[]")) {
		return ask()
	}
	return r.proofs.spare("no associations in "+context, always(both), ask)
}
