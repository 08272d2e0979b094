package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	client "github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Remote returns the registry behind an upstream.
func (API) Remote(u *httpapi.Upstream) resolve.Registry { return remote{u} }

// Around adds nothing to a source.
func (API) Around(live resolve.Source) resolve.Source { return live }

type remote struct{ *httpapi.Upstream }

func idURI(q query.Query, id query.ID) string {
	return client.Root + "/$schemas/" + string(id) + parameters(q)
}

// Ask puts a question, or passes a request on.
func (r remote) Ask(ctx context.Context, q query.Query, how resolve.Asking) query.Answer {
	path, _ := client.PathOf(q.Subject) // it was checked when it came
	call := upstream.Request{Yields: how.Yield}
	switch q.Kind {
	case query.ByID:
		call.URI = idURI(q, q.ID)
	case query.ByNumber:
		call.URI = path + "/versions/" + strconv.Itoa(q.Version) + parameters(q)
	case query.Lookup:
		call.Method, call.URI = http.MethodPost, path+":get-id"+parameters(q)
	case query.Register:
		call.Method, call.URI = http.MethodPut, path+parameters(q)
	case query.Other, query.Write:
		return r.pass(ctx, q)
	default:
		return API{}.NoRoute()
	}
	a := r.call(ctx, q, call)
	if q.Kind == query.Lookup && a.Outcome == query.Found {
		return r.complete(ctx, q, a, how)
	}
	return a
}

// call makes one of the four calls. A registration may be repeated, since the same text gets the same version.
func (r remote) call(ctx context.Context, q query.Query, call upstream.Request) query.Answer {
	call.Repeatable = true
	call.Judge = func(response upstream.Response) error { return check(q, response) }
	if call = r.Signed(q.Caller, call); q.Posted != nil {
		call.Body = []byte(q.Posted.Text)
	} else { // these may be of the lookup that has led here
		call.Header = call.Header.Clone()
		call.Header.Del("Accept")
		call.Header.Del("Content-Type")
	}
	response, err := r.Send(ctx, q.Caller, call)
	if err != nil {
		return httpapi.Failure(err)
	}
	if response.Status >= http.StatusBadRequest {
		return refusal(q, response)
	}
	r.Accept(q.Caller, "X-Ms-Client-Request-Id")
	v, _ := client.PlaceIn(response.Header) // check has read it once
	a := query.Answer{Outcome: query.Found, Source: query.FromUpstream, Live: true}
	a.Place = query.Place{Context: schema.DefaultContext, ID: v.SchemaID(), Subject: v.Subject, Version: v.Version}
	if a.Body = (document{client.TypeOf(response.Header.Get("Content-Type")), string(response.Body)}); q.Posted != nil {
		a.Body = document{language: q.Posted.Type}
	}
	return a
}

// check refuses a successful answer that is not about what was asked. The registry may spell a name in other letter case.
func check(q query.Query, response upstream.Response) error {
	v, err := client.PlaceIn(response.Header)
	switch {
	case err != nil:
		return err
	case q.ID != "" && v.SchemaID() != q.ID, q.Subject != "" && !strings.EqualFold(v.Subject, q.Subject), q.Version != 0 && v.Version != q.Version:
		return fmt.Errorf("it answered with version %d of %.120q, which is not what was asked for", v.Version, v.Subject)
	case q.Posted == nil && (client.TypeOf(response.Header.Get("Content-Type")) == "" || len(response.Body) == 0):
		return errors.New("its answer has no schema of a type that we know")
	}
	return nil
}

// complete adds the text that the answer to a lookup lacks. The posted one will not do for
// that, since we do not know all the differences that the registry overlooks.
func (r remote) complete(ctx context.Context, q query.Query, found query.Answer, how resolve.Asking) query.Answer {
	if held := how.Held; held != nil && held.Place == found.Place && held.Body.Size() > 0 && held.Body.Definition().Type == q.Posted.Type {
		found.Body = held.Body
		return found
	}
	byID := query.Query{Kind: query.ByID, Place: found.Place, Caller: q.Caller, Spelled: q.Spelled}
	a := r.call(ctx, byID, upstream.Request{URI: idURI(q, found.ID), Yields: how.Yield})
	if a.Outcome == query.Missing || a.Outcome == query.Found && a.Body.Definition().Type != q.Posted.Type {
		return query.Failure(fmt.Errorf("the registry found id %s for this schema, and then gave no schema of that type for the id", found.ID))
	}
	return a
}

// refusal takes any refusal of a read for one of the caller. Only a schema that is posted can be at fault itself.
func refusal(q query.Query, response upstream.Response) query.Answer {
	a := relay(response)
	switch {
	case a.Outcome == query.Missing: // which never says what it is that is missing
		a.Reason = cmp.Or(map[query.Kind]query.Reason{query.ByNumber: query.UnknownVersion, query.Register: query.UnknownSubject}[q.Kind], query.UnknownSchema)
	case q.Posted == nil:
		a.Outcome = query.Denied
	}
	return a
}

func relay(response upstream.Response) query.Answer {
	outcomes := map[int]query.Outcome{http.StatusNotFound: query.Missing, http.StatusUnauthorized: query.Denied, http.StatusForbidden: query.Denied}
	a := query.Answer{Outcome: cmp.Or(outcomes[response.Status], query.Relayed), Source: query.FromUpstream}
	if response.Status < http.StatusBadRequest {
		a.Outcome = query.Found
	}
	a.Body = &relayed{document{text: string(response.Body)}, response.Status, response.Header}
	return a
}

// pass sends a request as it came.
func (r remote) pass(ctx context.Context, q query.Query) query.Answer {
	s, _ := q.Spelled.(spelling)
	response, err := r.Send(ctx, q.Caller, r.Signed(q.Caller, upstream.Request{
		Method: s.Method, URI: s.URI, Body: []byte(s.Body), Repeatable: q.Kind != query.Write, Optional: true,
		Judge: func(response upstream.Response) error {
			if strings.Contains(response.Header.Get("Content-Type"), "html") {
				return errors.New("it answered with HTML")
			}
			return nil
		},
	}))
	if err != nil {
		return httpapi.Failure(err)
	}
	return relay(response)
}

// Anything is Missing if the namespace has no group at all. No call lists a group's schemas.
func (r remote) Anything(ctx context.Context, caller *query.Caller, _ string) query.Answer {
	groups, err := client.New(transport{r.Upstream, caller}).Groups(ctx)
	if _, down := errors.AsType[*upstream.Outage](err); down {
		return httpapi.Failure(err)
	}
	switch {
	case err != nil: // it will not tell this caller
		return query.Answer{Outcome: query.Denied}
	case len(groups) == 0:
		return query.Answer{Outcome: query.Missing}
	}
	return query.Answer{Outcome: query.Found}
}

// Explains is Anything: IDs have no order, so deletes can explain any that a namespace with groups lacks.
func (r remote) Explains(ctx context.Context, caller *query.Caller, context string, _ []int) query.Answer {
	return r.Anything(ctx, caller, context)
}

// A transport calls on behalf of a caller, which may be nil.
type transport struct {
	*httpapi.Upstream
	caller *query.Caller
}

func (t transport) Do(ctx context.Context, request upstream.Request) (upstream.Response, error) {
	return t.Send(ctx, t.caller, t.Signed(t.caller, request))
}
