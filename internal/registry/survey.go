package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Listed version is one in the registry's list of all schemas.
type Listed struct {
	Subject     string
	Version, ID int
	Text        string
	Aliases     []string
}

// LatestPage reads a page of each subject's latest version, and returns its size in bytes too. A server that has no such list gives
// none. Some give older versions as well, or all pages at once. Only Confluent's can list every context, and the others would match no subject to that prefix.
func (c *Client) LatestPage(ctx context.Context, everyContext bool, offset, limit int) (page []Listed, size int, err error) {
	call := List(fmt.Sprintf("/schemas?aliases=true&latestOnly=true&limit=%d&offset=%d", limit, offset)).With(everyContext, "subjectPrefix=%3A%2A%3A")
	reply, err := c.Read(ctx, call)
	if errors.Is(err, upstream.ErrTooLarge) || !reply.OK() && err == nil {
		return nil, 0, nil
	}
	for _, item := range gjson.ParseBytes(reply.Body).Array() {
		listed := Listed{
			Subject: schema.Qualify(schema.DefaultContext, item.Get("subject").Str),
			Version: int(item.Get("version").Int()), ID: int(item.Get("id").Int()), Text: item.Get("schema").Str,
		}
		for _, alias := range item.Get("aliases").Array() {
			listed.Aliases = append(listed.Aliases, schema.Qualify(schema.DefaultContext, alias.Str))
		}
		page = append(page, listed)
	}
	return page, len(reply.Body), err
}
