package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/schema"
)

// FromAzure returns a catalog that asks the registry of Azure Event Hubs.
func FromAzure(client *azure.Client) *Catalog {
	return &Catalog{store: namespace{client}, api: schema.Azure}
}

type namespace struct{ client *azure.Client }

func (namespace) subjects(context.Context) ([]string, error) {
	return nil, fmt.Errorf("%w, so name each one, as --subject GROUP/NAME with no * or ?, or read a bundle with --bundle", azure.ErrNoList)
}

func (n namespace) numbers(ctx context.Context, subject string) ([]int, error) {
	numbers, err := n.client.Numbers(ctx, subject)
	if err == nil && len(numbers) == 0 {
		err = &schema.Error{Code: schema.CodeSubjectNotFound, Message: fmt.Sprintf("the registry has no subject %q", subject)}
	}
	return numbers, err
}

func (n namespace) version(ctx context.Context, subject string, number int) (schema.Version, error) {
	v, err := n.client.Version(ctx, subject, number)
	if azure.IsMissing(err) {
		err = &schema.Error{Code: schema.CodeVersionNotFound, Message: fmt.Sprintf("the registry has no version %d of subject %q", number, subject)}
	}
	return v, err
}

func (n namespace) byID(ctx context.Context, id schema.ID, _ string) (schema.Version, error) {
	v, err := n.client.ByID(ctx, id)
	if azure.IsMissing(err) {
		err = &schema.Error{Code: schema.CodeSchemaNotFound, Message: fmt.Sprintf("the registry has no id %s", id)}
	}
	return v, err
}

func (namespace) byGUID(context.Context, string) (schema.Version, error) {
	return schema.Version{}, errors.New("the registry has no GUIDs; give Azure's id with --id")
}

// settings are never known: only Azure's management API tells a group's compatibility.
func (namespace) settings(context.Context, string) (Settings, error) { return Settings{}, nil }

func (namespace) referrers(context.Context, string, int) ([]string, error) { return nil, nil }
