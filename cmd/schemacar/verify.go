package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/internal/upstream"
)

type verifyCmd struct {
	File string `arg:"" help:"The bundle: a file or oci://REF."`
	JSON bool   `help:"Print JSON."`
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
	b, err := v.open(v.File, registry)
	if err != nil {
		return err
	}
	if _, err := bundle.NewSet(b); err != nil {
		return err
	}
	report := struct {
		release.Identity
		Differences []pull.Difference `json:"differences,omitzero"`
	}{Identity: release.Identify(b)}
	if client != nil {
		options, finish := v.pullOptions(c)
		report.Differences, err = pull.New(client, options).Compare(ctx, b)
		if finish(); err != nil {
			return err
		}
	}
	if report.Expired {
		warn(c, "the bundle has expired; sidecars still serve it")
	}
	if v.JSON {
		err = printJSON(c.out, report)
	} else {
		fmt.Fprintf(c.out, "Verified %s, signed by key %s.\n", report.Identity, b.Signer)
		for _, d := range report.Differences {
			where := cmp.Or(d.Route, fmt.Sprintf("%s version %d (id %d)", d.Subject, d.Version, d.ID))
			fmt.Fprintln(c.out, terminal.Line(d.Kind+": "+where+": "+d.Message))
		}
		if client != nil && len(report.Differences) == 0 {
			fmt.Fprintln(c.out, "The registry agrees on every version that may be written, and on the deletes, configs and associations.")
		}
	}
	if len(report.Differences) > 0 {
		return errCheckFailed
	}
	return err
}
