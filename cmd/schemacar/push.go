package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/schemacar/schemacar/bundle"
)

type pushCmd struct {
	File      string `arg:"" help:"The bundle: a file, oci://REF, https://URL or configmap:NAMESPACE/NAME."`
	Reference string `arg:"" help:"Where to: oci://HOST/REPOSITORY:TAG."`
	Force     bool   `help:"Push it even if it is unsigned, older than the tag's bundle, or of another name or registry."`
	trustFlags
}

func (pushCmd) Help() string {
	return `It signs in with Docker's config.json, and prints the reference by digest. With --trust it verifies the bundle first.

Example:

    schemacar bundle push orders.tar.gz oci://oci.example.com/schemas/orders:production`
}

func (p *pushCmd) Run(ctx context.Context, c console) error {
	trust, err := bundle.ReadTrust(p.Trust...)
	if err != nil {
		return badInput(err)
	}
	file, err := p.read(ctx)
	if err != nil {
		return badInput(err)
	}
	pushed, err := bundle.Push(ctx, file, p.Reference, p.BundleCAFile, bundle.Policy{Trust: trust, MaxSize: int64(p.MaxBundle)}, p.Force)
	if errors.Is(err, bundle.ErrSource) {
		return badInput(err)
	} else if err != nil {
		return fmt.Errorf("push %s: %w", bundle.Shown(p.File), err)
	}
	_, err = fmt.Fprintln(c.out, pushed)
	return err
}

func (p *pushCmd) read(ctx context.Context) ([]byte, error) {
	file, err := bundle.Fetch(ctx, p.File, p.BundleCAFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
