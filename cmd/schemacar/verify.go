package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/internal/upstream"
)

type verifyCmd struct {
	File string `arg:"" help:"The bundle: a file, oci://REF or https://URL."`
	jsonFlag
	trustFlags
	registryFlags
	rateFlag
}

func (verifyCmd) Help() string {
	return `With --upstream it also fails if the registry binds a bundled id or version to another schema, lacks one that may be written, has lost a delete, or has another config, alias or association.

Example:

    schemacar bundle verify orders.tar.gz --trust release.pub --upstream https://registry.example.com --registry production`
}

func (v *verifyCmd) Run(ctx context.Context, c console) (err error) {
	var client *upstream.Client
	registry := v.Registry
	if len(v.Upstream) > 0 {
		if client, registry, err = v.connect(ctx); err != nil {
			return err
		}
	}
	b, err := v.open(ctx, v.File, registry)
	if err != nil {
		return err
	}
	report := verification{Identity: release.Identify(b.Bundle)}
	if client != nil {
		if err := b.CheckAPI(v.API); err != nil {
			return badInput(err)
		}
		options, finish := v.pullOptions(c)
		report.Differences, err = apis[v.API].puller(client, options).Compare(ctx, b)
		if finish(); err != nil {
			return err
		}
	}
	if report.Expired {
		warn(c, "the bundle has expired; sidecars still serve it")
	}
	return v.show(c, report, len(report.Differences) == 0)
}

type verification struct {
	release.Identity
	Differences []pull.Difference `json:"differences,omitzero"` // nil if no registry was asked
}

func (v verification) Text() string {
	var page terminal.Page
	page.Line("Verified %s, signed by key %s.", v.Identity, v.Signer)
	for _, d := range v.Differences {
		where := cmp.Or(d.Route, fmt.Sprintf("%s version %d (id %s)", d.Subject, d.Version, d.ID))
		page.Line("%s: %s: %s", d.Kind, where, d.Message)
	}
	if v.Differences != nil && len(v.Differences) == 0 {
		page.Line("The registry agrees on every version that may be written, and on %s.", apis[v.API].alsoCompared)
	}
	return page.String()
}
