package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/release/restore"
	"github.com/schemacar/schemacar/schema"
)

type restoreCmd struct {
	Bundles []string `arg:"" name:"bundle" help:"All the bundles of one registry: files, oci://REF, https://URL or configmap:NAMESPACE/NAME."`
	DryRun  bool     `help:"Show the plan, and write nothing."`
	IDFloor int      `name:"id-floor" placeholder:"N" help:"Give out no id up to N again, in any of the bundles' contexts. For ids that are newer than the bundles."`
	jsonFlag
	trustFlags
	registryFlags
	rateFlag
}

func (restoreCmd) Help() string {
	return `It writes nothing if an id or a version is taken by another schema, or the server cannot keep ids. While it runs, nobody can register. After any interruption, run it again.

Example:

    schemacar bundle restore mirror.tar.gz --trust mirror.pub --upstream https://registry.example.com --registry production`
}

var errNoRestore = badInput(errors.New("a restore writes versions under their old ids, and Azure's registry chooses every id itself; " +
	"register the schemas again, and give this bundle to `schemacar bundle pull --api azure --keep`, whose bundle has both the old ids and the new"))

func (r *restoreCmd) Run(ctx context.Context, c console) error {
	// An ID is a 32-bit number, and half of its range is left for new schemas.
	if most := math.MaxInt32 / 2; r.IDFloor < 0 || r.IDFloor > most {
		return badInput(fmt.Errorf("--id-floor must be from 0 to %d", most))
	}
	if r.API != schema.Confluent {
		return errNoRestore
	}
	// The client outlasts a signal, so that the modes can be put back.
	client, registry, err := r.connect(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer client.Close()
	var bundles []*bundle.Bundle
	for _, path := range r.Bundles {
		b, err := r.open(ctx, path, r.Registry)
		if err != nil {
			return err
		}
		bundles = append(bundles, b.Bundle)
	}
	set, err := bundle.NewSet(bundles...)
	if err != nil {
		return err
	}
	if set.API() != schema.Confluent {
		return errNoRestore
	}
	if r.IDFloor == 0 && !slices.ContainsFunc(bundles, func(b *bundle.Bundle) bool { return b.Traits.HighestIDs != nil }) {
		warn(c, "only a mirror records the highest id that was given out; if there were ids above those in these bundles, keep them from being given out again with --id-floor")
	}
	options, finish := r.pullOptions(c)
	report, err := restore.Run(ctx, pull.New(client, options).Client, set, restore.Options{
		DryRun: r.DryRun, IDFloor: r.IDFloor, Named: bundles[0].Registry == registry, Progress: options.Progress,
		Stage: func(name string) { finish(); fmt.Fprintf(c.err, "%s...\n", name) },
	})
	if finish(); err != nil {
		return err
	}
	return r.show(c, report, report.Passed())
}
