// Package restore writes bundles into a registry, under their IDs.
//
// It works in rounds. A survey reads the registry, a plan lists the writes that are lacking, and those are
// made. The next survey is the read-back, so a run that follows an interrupted one is only another round.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// attempts is how often one write is made. The second is for a write that
// failed in passing, and for a soft-deleted version that a later import has removed.
const attempts = 2

// Options say how to restore. The functions are called one at a time.
type Options struct {
	DryRun bool
	// IDFloor is an ID up to which none may be given out again, in any context.
	IDFloor int
	// Named says that the caller has named the registry as the bundles do. Only then may it hold other subjects.
	Named    bool
	Stage    func(name string)
	Progress func(done, total int) // within a stage; may be nil
}

// A run is one restore.
type run struct {
	Options
	client *registry.Client
	want   *wanted
	fence  *fence
	tried  map[Item][]error // the outcome of each attempt
	order  []Item           // of the first attempts
}

// Run restores the bundles. When ctx ends it stops after the write under way, and
// puts the modes back, so the client must outlast ctx.
func Run(ctx context.Context, client *registry.Client, set *bundle.Set, options Options) (*Report, error) {
	want, err := wantedOf(set, options.IDFloor)
	if err != nil {
		return nil, err
	}
	r := &run{Options: options, client: client, want: want, fence: newFence(client), tried: map[Item][]error{}}
	last, err := r.rounds(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("it was interrupted")
	}
	var stuck []Finding
	if !r.DryRun {
		stuck = r.fence.release(context.WithoutCancel(ctx))
	}
	return r.report(last, stuck, err), nil
}

// rounds returns the last plan that was made.
func (r *run) rounds(ctx context.Context) (*plan, error) {
	if err := r.client.CanImport(ctx, r.want.contexts()); errors.Is(err, registry.ErrCannotImport) {
		return refusedPlan(err), nil
	} else if err != nil {
		return nil, err
	}
	for stage := "Planning"; ; {
		r.Stage(stage)
		found, err := r.survey(ctx)
		if err != nil {
			return nil, err
		}
		p := r.plan(found)
		if r.DryRun || p.has(Conflict) {
			return p, nil
		}
		if len(p.steps) == 0 {
			return p, r.finish(ctx, p)
		}
		fenced, err := r.fence.enterImport(ctx, p.steps, found)
		if _, refused := errors.AsType[*schema.Error](err); refused || errors.Is(err, registry.ErrNotKept) {
			return refusedPlan(fmt.Errorf("the mode IMPORT cannot be set, and only that keeps ids: %w", err)), nil
		} else if err != nil {
			return nil, err
		}
		if fenced { // a client may have registered since the survey, and an import would overwrite its version
			stage = "Planning again, now that nobody can register"
			continue
		}
		if err := r.client.SetMode(context.WithoutCancel(ctx), registry.RestoreMark, registry.Importing); err != nil {
			return nil, fmt.Errorf("the mark of a restore cannot be set: %w", err)
		}
		if err := r.fence.stopNormalizing(ctx, p.steps, found); err != nil {
			return nil, err
		}
		r.Stage("Writing")
		if err := r.execute(ctx, p.steps); err != nil {
			return nil, err
		}
		stage = "Reading back"
	}
}

// finish removes the mark, unless a version is still lacking: a publisher would take that one for hard-deleted.
func (r *run) finish(ctx context.Context, p *plan) error {
	marked, err := r.client.Restoring(ctx)
	switch {
	case !marked:
		return err
	case slices.ContainsFunc(p.findings, func(f Finding) bool { return f.Problem == Failed && f.Kind == VersionItem }):
		p.findings = append(p.findings, Finding{Failed, Item{Kind: RegistryItem},
			"it stays marked as being restored, which keeps a mirror as it is; to give up the versions that failed, send it DELETE /mode/" + registry.RestoreMark})
		return nil
	}
	return r.client.SetMode(context.WithoutCancel(ctx), registry.RestoreMark, registry.NoMode)
}

// execute goes on past a write that is refused, so that one schema does not hold up all others.
func (r *run) execute(ctx context.Context, steps []*step) error {
	for done, s := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.tried[s.Item] == nil {
			r.order = append(r.order, s.Item)
		}
		// A write that is given up could still land after the modes are back.
		s.err = r.write(context.WithoutCancel(ctx), s)
		r.tried[s.Item] = append(r.tried[s.Item], s.err)
		if _, fatal := errors.AsType[misplaced](s.err); fatal {
			return fmt.Errorf("%s: %w", s.Item, s.err)
		}
		if _, failed := errors.AsType[*upstream.Outage](s.err); failed {
			// Some servers answer 500 to a schema that they cannot take.
			if _, unwell := r.client.Mode(ctx, ""); unwell != nil {
				return fmt.Errorf("%s: %w", s.Item, s.err)
			}
		}
		r.progress(done+1, len(steps))
	}
	return nil
}

func (r *run) progress(done, total int) {
	if r.Progress != nil {
		r.Progress(done, total)
	}
}

func (r *run) write(ctx context.Context, s *step) error {
	if at := slices.IndexFunc(s.needs, func(needed *step) bool { return needed.err != nil }); at >= 0 {
		return fmt.Errorf("it must follow %s, which failed", s.needs[at].Item)
	}
	reply, err := r.client.Write(ctx, s.call)
	if err != nil || s.imports == nil {
		return err
	}
	return r.confirm(ctx, s.imports, reply.Schema().ID)
}

// misplaced is an import that the registry has stored otherwise. Each further one might take another's ID.
type misplaced struct{ error }

// confirm reads an imported version back.
func (r *run) confirm(ctx context.Context, v *version, answered int) error {
	if answered != v.ID {
		if slices.ContainsFunc(r.want.bySubject[v.Subject], func(twin *version) bool { return twin.ID == answered && twin.Text == v.Text }) {
			return fmt.Errorf("the registry takes it for id %d, which has the same text in this subject", answered)
		}
		return misplaced{fmt.Errorf("the registry has given it id %d, so it does not keep ids; delete that version before anything uses it", answered)}
	}
	return registry.Settle(ctx, func() error {
		got, _, err := r.client.Version(ctx, v.Subject, v.Version.Version)
		if errors.Is(err, registry.ErrNoVersion) || err == nil && got.Subject != v.Subject {
			return registry.ErrNotKept
		} else if err != nil {
			return err
		}
		if _, same := v.compare(got.Definition); !same || got.ID != v.ID {
			return misplaced{fmt.Errorf("the registry accepted it, and reads back another schema or id (id %d)", got.ID)}
		}
		return nil
	})
}

func (r *run) report(last *plan, stuck []Finding, stopped error) *Report {
	report := &Report{Result: Restored, Changes: []Item{}, Findings: []Finding{}}
	if last != nil {
		report.Present, report.Floors = last.present, last.floors
		report.Findings = append(report.Findings, last.findings...)
	}
	report.Findings = append(report.Findings, stuck...)
	failed := map[Item]bool{}
	for _, f := range report.Findings {
		failed[f.Item] = failed[f.Item] || f.Problem == Failed
	}
	for _, item := range r.order {
		if slices.Contains(r.tried[item], nil) && !failed[item] {
			report.Changes = append(report.Changes, item)
		}
	}
	switch {
	case stopped != nil:
		report.Result, report.Cause = Stopped, stopped.Error()
	case last.has(Conflict) && len(r.order) == 0:
		report.Result, report.Floors = Refused, nil
	case r.DryRun:
		report.Result = Planned
		for _, s := range last.steps {
			report.Changes = append(report.Changes, s.Item)
		}
	case slices.ContainsFunc(report.Findings, Finding.fails):
		report.Result = Incomplete
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Problem, b.Problem) })
	return report
}
