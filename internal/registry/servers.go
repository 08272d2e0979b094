package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// This file evens out how servers differ on routes, parameters and paging. contexts.go, versions.go
// and ids.go build on it. One read here may take several calls.

// Read returns the answer or a 404, and for an optional call also a refusal other
// than a 401. Any other refusal is the error. A server that refuses the
// parameters of a call is asked without them, and so is like one that ignores them.
func (c *Client) Read(ctx context.Context, call Call) (Reply, error) {
	return c.read(ctx, &call)
}

// read leaves the call as it was answered.
func (c *Client) read(ctx context.Context, call *Call) (Reply, error) {
	reply, err := c.send(ctx, *call)
	path, _, hasQuery := strings.Cut(call.URI, "?")
	switch {
	case err != nil || !reply.unknown():
	case path == Contexts().URI || IsAssociations(path):
		// Without these routes there are no contexts and no associations, which a client learns from a 404.
		return refusal(http.StatusNotFound, "The registry does not have this route."), nil
	case hasQuery && !call.Optional:
		call.URI = path
		reply, err = c.send(ctx, *call)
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
		// Apicurio cuts a page of subjects before it drops what is no schema, such as OpenAPI files. The offset
		// then falls short, and a page could hold nothing new. It has no highest limit, and others keep to theirs.
		next = next.With(strings.HasPrefix(call.URI, "/subjects?") || call.URI == Subjects().URI, "limit=1000000")
		next.Optional = before == 0
		if page, err = c.send(ctx, next); err != nil {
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
