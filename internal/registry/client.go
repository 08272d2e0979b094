// Package registry makes typed calls to a Confluent schema registry, and is the
// one place that knows how its servers differ. The sidecar and every command
// call the registry through it.
package registry

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/upstream"
)

// A Transport carries calls: an upstream.Client, or something that guards or paces one.
type Transport interface {
	Do(context.Context, upstream.Request) (upstream.Response, error)
}

// A Client calls one registry.
type Client struct {
	transport     Transport
	knownContexts sync.Map    // contextKind by name
	noDescriptors atomic.Bool // see Descriptor
}

// New returns a client.
func New(transport Transport) *Client { return &Client{transport: transport} }

// Do returns the registry's reply, which may be a refusal such as a 404. An
// error means that there was none, or that it was no answer to this call.
// Unless the call has headers of its own, it asks for all fields.
func (c *Client) Do(ctx context.Context, call Call) (Reply, error) {
	if call.Header == nil {
		call.Header = http.Header{AcceptUnknown: {"true"}}
	}
	response, err := c.transport.Do(ctx, call.Request)
	return Reply{response}, err
}
