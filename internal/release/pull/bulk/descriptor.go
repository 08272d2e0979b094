package bulk

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// Descriptor is Client.Descriptor of a version that may be deleted.
func (r *Reader) Descriptor(ctx context.Context, ref catalog.Ref) (registry.Reply, error) {
	if v, ok := r.settle(ctx, ref); ok && v.described != nil {
		return answer(v.described), nil
	}
	return r.client.Descriptor(ctx, ref.Subject, ref.Version, true)
}

// describe asks for a live Protobuf version as a descriptor, and works out the answer by number from that and the listed text.
// It returns nil if they may be two schemas. A registry that ignores the format gives that answer itself.
func (r *Reader) describe(ctx context.Context, ref catalog.Ref, e *entry) []byte {
	if !r.NeedsDescriptors || e.protobuf == "" {
		return nil
	}
	reply, err := r.client.Descriptor(ctx, ref.Subject, ref.Version, false)
	described := reply.Schema()
	if err != nil || !reply.OK() || described.Deleted || schema.Beside(ref.Subject, described.Subject) != ref.Subject || described.ID != e.id {
		return nil
	}
	if e.described = reply.Body; !protofile.IsDescriptor(described.Text) {
		return reply.Body
	}
	listed := described.Definition
	if listed.Text = gjson.Parse(e.protobuf).Str; !schema.Same(listed, described.Definition) {
		return nil
	}
	descriptor := gjson.GetBytes(reply.Body, "schema")
	return slices.Concat(reply.Body[:descriptor.Index], []byte(e.protobuf), reply.Body[descriptor.Index+len(descriptor.Raw):])
}
