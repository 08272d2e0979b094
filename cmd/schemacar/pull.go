package main

import (
	"context"
	"fmt"
	"time"

	"github.com/schemacar/schemacar/bundle"
)

type pullCmd struct {
	selectionFlags
	Name string `default:"default" help:"The bundle's name. A sidecar serves one bundle of each name."`
	Keep string `placeholder:"BUNDLE" help:"Keep the pins and states of this release, such as a rollback: a file, oci://REF or https://URL. With Azure, keep its deleted ids too. Needs --trust."`
	sensitiveFlag
	trustFlags
	releaseFlags
	registryFlags
	rateFlag
}

func (pullCmd) Help() string {
	return `Examples:

    schemacar bundle pull --upstream https://registry.example.com --registry production \
        --subject 'orders-*' --pin --key release.key --out orders.tar.gz
    schemacar bundle pull --api azure --upstream https://shop.servicebus.windows.net \
        --subject orders/com.example.Order --key release.key --out orders.tar.gz`
}

func (p *pullCmd) Run(ctx context.Context, c console) error {
	publish, err := p.publisher(c)
	if err != nil {
		return err
	}
	client, registry, err := p.connect(ctx)
	if err != nil {
		return err
	}
	selection, err := p.selection(ctx, c, registry)
	if err != nil {
		return err
	}
	if err := apis[p.API].admit(selection); err != nil {
		return badInput(err)
	}
	observed := time.Now()
	options, finish := p.pullOptions(c)
	options.AllowSensitive = p.AllowSensitive
	source := apis[p.API].puller(client, options)
	content, err := source.Pull(ctx, selection)
	if finish(); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	if p.Keep != "" {
		// It is read last, so that a rollback during the pull is kept too.
		before, err := p.open(ctx, p.Keep, registry)
		if err != nil {
			return err
		}
		if err := before.CheckAPI(p.API); err != nil {
			return badInput(err)
		}
		content, err = source.Keep(ctx, before, content)
		if finish(); err != nil {
			return fmt.Errorf("nothing was written, since the pins and states of %s cannot be kept: %w", before.Name, err)
		}
	}
	return publish(bundle.Header{Name: p.Name, Registry: registry, Observed: observed}, content)
}
