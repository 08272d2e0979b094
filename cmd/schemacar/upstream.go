package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/schemacar/schemacar/internal/upstream"
)

// upstreamFlags say which registry to call and how to sign in. They are the same for every command.
type upstreamFlags struct {
	Upstream        []string `group:"Registry" env:"SCHEMACAR_UPSTREAM" placeholder:"URL" help:"The registry. Repeat it, or use commas, for several nodes of one registry."`
	Registry        string   `group:"Registry" env:"SCHEMACAR_REGISTRY" placeholder:"NAME" help:"The registry's name, which bundles and the cache carry. Default: the first URL's host, port, path and logical cluster."`
	TargetSRCluster string   `group:"Registry" env:"SCHEMACAR_TARGET_SR_CLUSTER" name:"target-sr-cluster" placeholder:"ID" help:"The logical registry, such as Confluent Cloud's lsrc-123."`
	MaxAnswer       byteSize `group:"Registry" env:"SCHEMACAR_MAX_ANSWER" default:"16MiB" help:"The longest answer that is read into memory."`
}

func (f upstreamFlags) config() upstream.Config {
	return upstream.Config{URLs: f.Upstream, Cluster: f.TargetSRCluster, MaxAnswer: int(f.MaxAnswer)}
}

// registryFlags are upstreamFlags for a command that a person or a pipeline
// waits for, and that can be more patient than a sidecar.
type registryFlags struct {
	upstreamFlags
	Timeout time.Duration `group:"Registry" env:"SCHEMACAR_TIMEOUT" default:"30s" help:"The time for one call to the registry, retries included."`
}

// connect returns a client, which ends with ctx, and the registry's name.
func (f registryFlags) connect(ctx context.Context) (client *upstream.Client, name string, err error) {
	if len(f.Upstream) == 0 {
		return nil, "", badInput(errors.New("give the registry's URL with --upstream"))
	}
	if f.Timeout <= 0 {
		return nil, "", badInput(errors.New("--timeout must be above zero"))
	}
	config := f.config()
	config.Timeout, config.Attempts = f.Timeout, 6
	if client, err = upstream.New(config); err != nil {
		return nil, "", badInput(err)
	}
	context.AfterFunc(ctx, client.Close)
	return client, cmp.Or(f.Registry, client.Name()), nil
}

// A byteSize is a flag's value such as 16MiB, 256Mi or 1000000.
type byteSize int64

func (s *byteSize) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("size", &text); err != nil {
		return err
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64/2 {
		return fmt.Errorf("%q is no size; write one above zero, such as 16MiB", text)
	}
	*s = byteSize(size)
	return nil
}
