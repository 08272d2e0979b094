package main

import (
	"context"
	"fmt"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/release"
)

type reissueCmd struct {
	File      string        `arg:"" help:"The newest release, so that no id is lost: a file, oci://REF or https://URL."`
	Active    []catalog.Ref `sep:"none" placeholder:"SUBJECT:VERSION" help:"Make this version what latest means, and let it be written. Repeatable, as are the next four."`
	Candidate []catalog.Ref `sep:"none" placeholder:"SUBJECT:VERSION" help:"Do not let this version be written yet."`
	Retire    []catalog.Ref `sep:"none" placeholder:"SUBJECT:VERSION" help:"No longer let this version be written."`
	Allow     []catalog.Ref `sep:"none" placeholder:"SUBJECT:VERSION" help:"Let this version be written, without making it active."`
	Unpin     []string      `sep:"none" placeholder:"SUBJECT" help:"Let latest follow the registry."`
	trustFlags
	releaseFlags
}

func (reissueCmd) Help() string {
	return `Example, a rollback from version 3 to version 2:

    schemacar bundle reissue orders.tar.gz --trust release.pub \
        --active orders-value:2 --candidate orders-value:3 --key release.key --out rollback.tar.gz`
}

func (r *reissueCmd) Run(ctx context.Context, c console) error {
	publish, err := r.publisher(c)
	if err != nil {
		return err
	}
	b, err := r.open(ctx, r.File, "")
	if err != nil {
		return err
	}
	if r.Sequence != nil && *r.Sequence <= b.Sequence {
		return badInput(fmt.Errorf("--sequence must be above %d, or no sidecar that serves %s would take it", b.Sequence, bundle.Shown(r.File)))
	}
	content, err := release.Amendment{Activate: r.Active, Candidate: r.Candidate, Retire: r.Retire, Allow: r.Allow, Unpin: r.Unpin}.Apply(b.Content)
	if err != nil {
		return badInput(err)
	}
	return publish(b.Header, content)
}
