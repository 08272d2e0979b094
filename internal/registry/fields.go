package registry

import (
	"cmp"
	"context"
	"net/http"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// This file evens out how servers differ on the fields of their answers.

// AcceptUnknown is the header by which a caller says that it takes fields which it does not know.
// Only then does Confluent Cloud give a GUID, and the other fields that registryjson.Abridged leaves out.
const AcceptUnknown = "Confluent-Accept-Unknown-Properties"

// Withholds reports whether the registry gives a version's GUID only with AcceptUnknown. The version must have one.
func (c *Client) Withholds(ctx context.Context, subject string, number int) (bool, error) {
	call := ByNumber(subject, number).Deleted(true)
	call.Header = http.Header{}
	reply, err := c.Read(ctx, call)
	return reply.OK() && reply.Schema().GUID == "", err
}

// mayRefer matches a text that can have references though a lookup of it names none.
var mayRefer = regexp.MustCompile(`"\$ref"\s*:\s*"[^#]|\bimport\s`)

// Complete returns a lookup's answer with all of its version's fields. Karapace leaves the references
// out, and Apicurio the language. So where some may be missing, byNumber's answer takes its place.
// Confluent 8 leaves out only when the version was stored and whether it is deleted, which counts with toKeep.
func (c *Client) Complete(ctx context.Context, asked schema.Definition, found Reply, toKeep bool, byNumber func(schema.Version) Call) (Reply, error) {
	got := found.Schema()
	partial := got.Language() != asked.Language() || len(got.References) == 0 && (len(asked.References) > 0 || mayRefer.MatchString(got.Text)) ||
		got.Metadata == nil && asked.Metadata != nil || got.RuleSet == nil && asked.RuleSet != nil
	if got.GUID != "" {
		partial = toKeep && !gjson.GetBytes(found.Body, "ts").Exists()
	}
	if !found.OK() || !partial {
		return found, nil
	}
	whole, err := c.Do(ctx, byNumber(got))
	switch {
	case err == nil && whole.OK() && whole.Schema().ID == got.ID:
		return whole, nil
	case got.GUID != "": // what it lacks is not worth a failure
		return found, nil
	}
	return whole, cmp.Or[error](err, &upstream.Outage{Cause: "it found the schema, and then did not give that version by its number"})
}
