package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/text/textfile"
)

type reissueCmd struct {
	File       string            `arg:"" help:"The newest release, so that no id is lost: a file, oci://REF or https://URL."`
	Active     []catalog.Ref     `sep:"none" placeholder:"SUBJECT:VERSION" help:"Make this version what latest means, and let it be written. Repeatable, as are the next five."`
	Candidate  []catalog.Ref     `sep:"none" placeholder:"SUBJECT:VERSION" help:"Do not let this version be written yet."`
	Retire     []catalog.Pattern `sep:"none" placeholder:"SUBJECT:VERSION" help:"No longer let this version be written. SUBJECT may be a glob, and VERSION may be *."`
	RetireFrom []string          `sep:"none" placeholder:"FILE" help:"Retire the versions in a list, as usage --unused prints it. - is standard input."`
	Allow      []catalog.Ref     `sep:"none" placeholder:"SUBJECT:VERSION" help:"Let this version be written, without making it active."`
	Unpin      []string          `sep:"none" placeholder:"SUBJECT" help:"Let latest follow the registry."`
	trustFlags
	releaseFlags
}

func (reissueCmd) Help() string {
	return `Example, a rollback from version 3 to version 2:

    schemacar bundle reissue orders.tar.gz --trust release.pub \
        --active orders-value:2 --candidate orders-value:3 --key release.key --out rollback.tar.gz

Example, to retire what usage --unused has listed:

    schemacar bundle reissue orders.tar.gz --trust release.pub --retire-from unused.txt --key release.key --out next.tar.gz`
}

func (r *reissueCmd) Run(ctx context.Context, c console) error {
	publish, err := r.publisher(c)
	if err != nil {
		return err
	}
	listed, err := r.listed(ctx, c)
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
	amendment := release.Amendment{Activate: r.Active, Candidate: r.Candidate, Allow: r.Allow, Unpin: r.Unpin, RetireInBulk: listed}
	if err := amendment.RetireMatching(r.Retire, b.Content); err != nil {
		return badInput(err)
	}
	content, err := amendment.Apply(b.Content)
	if err != nil {
		return badInput(err)
	}
	return publish(b.Header, content)
}

// listed reads the lists. An empty one is refused, since that is what a pipe holds when usage has failed.
func (r *reissueCmd) listed(ctx context.Context, c console) ([]catalog.Ref, error) {
	var all []catalog.Ref
	for _, name := range r.RetireFrom {
		var list string
		err := unlessInterrupted(ctx, "the list ended", func() (err error) {
			if name == "-" {
				list, err = textfile.ReadFrom("standard input", c.in)
			} else {
				list, err = textfile.Read(name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		refs, err := catalog.ParseList(list)
		if err == nil && len(refs) == 0 {
			err = errors.New("the list names no version, so nothing was written")
		}
		if err != nil {
			return nil, badInput(fmt.Errorf("--retire-from %s: %w", name, err))
		}
		all = append(all, refs...)
	}
	return all, nil
}
