// Package azure makes typed calls to the schema registry of Azure Event Hubs. A subject is
// spelled GROUP/NAME. An ID is opaque, belongs to one version, and is never given out again.
package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// What every URI starts and ends with. That version is the first that has every type.
const (
	Root       = "/$schemaGroups"
	APIVersion = "?api-version=2023-07-01"
)

const maxPages = 10_000

// ErrNoList is why subjects must be named.
var ErrNoList = errors.New("the API of Azure's registry cannot list a group's schemas")

// ErrOtherName reports an answer about another version than the one asked for, as from a registry that ignores letter case.
var ErrOtherName = errors.New("spell a name as the registry does")

// A Client calls one namespace. It is safe for concurrent use.
type Client struct{ transport registry.Transport }

// New returns a client.
func New(transport registry.Transport) *Client { return &Client{transport} }

// IsMissing reports whether the registry said that it lacks something. It does not say what: the group, the name or the version.
func IsMissing(err error) bool {
	theirs, ok := errors.AsType[*schema.Error](err)
	return ok && theirs.Status() == http.StatusNotFound
}

// A refusal is the registry's error, without the words of Confluent's.
type refusal struct{ theirs *schema.Error }

func (r refusal) Unwrap() error { return r.theirs }
func (r refusal) Error() string {
	return fmt.Sprintf("the registry answered %d: %s", r.theirs.Status(), r.theirs.Message)
}

func (c *Client) do(ctx context.Context, r upstream.Request) (upstream.Response, error) {
	response, err := c.transport.Do(ctx, r)
	if theirs, refused := errors.AsType[*schema.Error](response.Err()); refused && err == nil {
		err = refusal{theirs}
	}
	return response, err
}

// ByID reads the version that has an ID.
func (c *Client) ByID(ctx context.Context, id schema.ID) (schema.Version, error) {
	if !IsID(id) {
		return schema.Version{}, fmt.Errorf("%.60q is no id of Azure's registry, which has 32 hex digits", id)
	}
	v, err := c.read(ctx, Root+"/$schemas/"+string(id))
	if err == nil && v.SchemaID() != id {
		return schema.Version{}, fmt.Errorf("the registry gave id %s for id %s", v.SchemaID(), id)
	}
	return v, err
}

// Version reads a version by its number.
func (c *Client) Version(ctx context.Context, subject string, number int) (schema.Version, error) {
	path, err := PathOf(subject)
	if err != nil {
		return schema.Version{}, err
	}
	v, err := c.read(ctx, path+"/versions/"+strconv.Itoa(number))
	if err == nil && (v.Subject != subject || v.Version != number) {
		return schema.Version{}, fmt.Errorf("the registry answered with version %d of %q; %w", v.Version, v.Subject, ErrOtherName)
	}
	return v, err
}

func (c *Client) read(ctx context.Context, path string) (schema.Version, error) {
	response, err := c.do(ctx, upstream.Request{URI: path + APIVersion, Judge: hasPlace})
	if err != nil {
		return schema.Version{}, err
	}
	v, err := PlaceIn(response.Header)
	v.Type, v.Text = TypeOf(response.Header.Get("Content-Type")), string(response.Body)
	switch {
	case err != nil:
		return schema.Version{}, err
	case v.Type == "":
		return schema.Version{}, fmt.Errorf("the registry gave a schema of the unknown type %.100q", response.Header.Get("Content-Type"))
	case v.Text == "" || !utf8.ValidString(v.Text):
		return schema.Version{}, errors.New("the registry gave a schema that is empty, or is not UTF-8")
	}
	return v, nil
}

// PlaceIn reads the headers that say which version an answer is about.
func PlaceIn(header http.Header) (v schema.Version, err error) {
	v.Subject = header.Get("Schema-Group-Name") + "/" + header.Get("Schema-Name")
	id := schema.ID(header.Get("Schema-Id"))
	v.Version, err = strconv.Atoi(header.Get("Schema-Version"))
	if err != nil || v.Version < 1 || CheckSubject(v.Subject) != nil || !IsID(id) {
		return schema.Version{}, errors.New("the answer lacks the headers that name a schema; check --upstream and --api")
	}
	v.SetID(id)
	return v, nil
}

func hasPlace(r upstream.Response) error {
	_, err := PlaceIn(r.Header)
	return err
}

// Lookup returns the subject, number and ID of the version that the registry takes a schema for.
func (c *Client) Lookup(ctx context.Context, subject string, d schema.Definition) (schema.Version, error) {
	return c.send(ctx, upstream.Request{Method: http.MethodPost, URI: ":get-id", Repeatable: true}, subject, d)
}

// Register is Lookup, but adds a version if there is none. It is never sent twice, since a repeat might add another.
func (c *Client) Register(ctx context.Context, subject string, d schema.Definition) (schema.Version, error) {
	return c.send(ctx, upstream.Request{Method: http.MethodPut}, subject, d)
}

// send takes a request whose URI is what follows the schema's path.
func (c *Client) send(ctx context.Context, r upstream.Request, subject string, d schema.Definition) (schema.Version, error) {
	path, err := PathOf(subject)
	if err != nil {
		return schema.Version{}, err
	}
	r.URI, r.Header, r.Body = path+r.URI+APIVersion, http.Header{"Content-Type": {ContentType(d.Language())}}, []byte(d.Text)
	r.Judge = hasPlace
	response, err := c.do(ctx, r)
	if err != nil {
		return schema.Version{}, err
	}
	return PlaceIn(response.Header)
}

// Numbers returns those of a subject's versions in ascending order, and none if there is no such subject.
func (c *Client) Numbers(ctx context.Context, subject string) ([]int, error) {
	path, err := PathOf(subject)
	if err != nil {
		return nil, err
	}
	numbers, err := list[int](ctx, c, path+"/versions")
	if IsMissing(err) {
		return nil, nil
	}
	return numbers, err
}

// Groups returns the groups that these credentials may use.
func (c *Client) Groups(ctx context.Context) ([]string, error) { return list[string](ctx, c, Root) }

// list sorts all the pages' items. A page may repeat the one before it. Of the link to the next
// it takes only the query, since the link names Azure's own host even behind a gateway.
func list[T int | string](ctx context.Context, c *Client, path string) (items []T, _ error) {
	query := APIVersion
	for range maxPages {
		response, err := c.do(ctx, upstream.Request{URI: path + query})
		if err != nil {
			return nil, err
		}
		var page struct {
			Value    []T
			NextLink string
		}
		if json.Unmarshal(response.Body, &page) != nil || page.Value == nil {
			return nil, errors.New("the answer is no list of Azure's registry; check --upstream and --api")
		}
		items = append(items, page.Value...)
		if page.NextLink == "" {
			slices.Sort(items)
			return slices.Compact(items), nil
		}
		next, err := url.Parse(page.NextLink)
		if err != nil || "?"+next.RawQuery == query {
			return nil, fmt.Errorf("the list's next page, %.200q, leads nowhere", page.NextLink)
		}
		query = "?" + next.RawQuery
	}
	return nil, fmt.Errorf("the list is past the limit of %d pages", maxPages)
}
