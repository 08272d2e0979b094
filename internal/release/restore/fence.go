package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// A fence is the settings that a restore changes only while it runs: the mode IMPORT,
// and normalization turned off, since Confluent would rewrite what it imports.
//
// Before it changes one, it leaves a note in the registry itself, where the next run finds it after
// a kill, on any machine. A note is the mode of a subject that does not exist, so no list shows it.
type fence struct {
	client  *registry.Client
	entered map[setting]bool // the modes that this run has set

	mu      sync.Mutex
	changed map[setting]registry.Mode // with its note, which for a mode is what it was
}

type setting struct {
	kind  Kind // ModeItem, or ConfigItem for normalization
	scope string
}

// noted is a note that holds no mode. A scope that was in IMPORT already gets no note, so this is free.
const noted = registry.Importing

func (s setting) note() string {
	sum := sha256.Sum256([]byte(s.scope))
	return fmt.Sprintf("schemacar-restore-%s-%x", s.kind, sum[:8])
}

func newFence(client *registry.Client) *fence {
	return &fence{client: client, entered: map[setting]bool{}, changed: map[setting]registry.Mode{}}
}

// adopt takes over what an earlier run has left in a scope. It gives the scope the config that it will have in the end.
func (f *fence) adopt(ctx context.Context, name string, now *scope) error {
	for s, mayBeNoted := range map[setting]bool{
		{ModeItem, name}:   isContext(name) || now.mode != registry.NoMode,
		{ConfigItem, name}: gjson.Get(now.config, "normalize").Exists(),
	} {
		if !mayBeNoted {
			continue
		}
		note, err := f.client.Mode(ctx, s.note())
		if err != nil {
			return err
		}
		if note == registry.NoMode {
			continue
		}
		if s.kind == ModeItem && now.mode != registry.Importing { // it was put back, or has been set since
			note = cmp.Or(now.mode, noted)
		}
		if s.kind == ConfigItem {
			now.config = registryjson.With(now.config, "normalize", "true")
		}
		f.mu.Lock()
		f.changed[s] = note
		f.mu.Unlock()
	}
	return nil
}

// scopesToImport returns the scopes that are not yet in IMPORT and must be: each context that is written
// to, since any registration there could take an ID, and its subjects that have a mode of their own.
func scopesToImport(steps []*step, found *survey) (names []string) {
	written := map[string]bool{}
	for _, s := range steps {
		written[contextOf(s.Subject)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(found.scopes)) {
		if mode := found.scopes[name].mode; written[contextOf(name)] && mode != registry.Importing && (isContext(name) || mode != registry.NoMode) {
			names = append(names, name)
		}
	}
	return names
}

// enterImport reports whether it has changed any mode.
func (f *fence) enterImport(ctx context.Context, steps []*step, found *survey) (bool, error) {
	names := scopesToImport(steps, found)
	for _, name := range names {
		s := setting{ModeItem, name}
		if f.entered[s] {
			return false, fmt.Errorf("something else has taken %s out of the mode IMPORT", describe(name))
		}
		f.entered[s] = true
		if err := f.change(ctx, s, cmp.Or(found.scopes[name].mode, noted), func(ctx context.Context) error {
			return f.client.SetMode(ctx, name, registry.Importing)
		}); err != nil {
			return false, err
		}
	}
	return len(names) > 0, nil
}

func (f *fence) stopNormalizing(ctx context.Context, steps []*step, found *survey) error {
	governing, staysOff := map[string]bool{}, map[string]bool{}
	for _, s := range steps {
		if normalize := gjson.GetBytes(s.call.Body, "normalize"); normalize.Exists() {
			staysOff[s.Subject] = !normalize.Bool()
		}
		if s.Kind == VersionItem {
			governing[s.Subject], governing[scopeOf(contextOf(s.Subject))] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(governing)) {
		var err error
		turnOff := func(ctx context.Context) error { return f.normalize(ctx, name, false) }
		switch {
		case !gjson.Get(found.scopes[name].config, "normalize").Bool():
		case staysOff[name]:
			err = turnOff(ctx)
		default:
			err = f.change(ctx, setting{ConfigItem, name}, noted, turnOff)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fence) change(ctx context.Context, s setting, note registry.Mode, apply func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	f.changed[s] = note
	err := f.client.SetMode(ctx, s.note(), note)
	if err == nil {
		err = apply(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", Item{Kind: s.kind, Subject: s.scope}, err)
	}
	return nil
}

// normalize sends the whole config, since AxonOps ignores one that has no level.
func (f *fence) normalize(ctx context.Context, name string, on bool) error {
	read := func() (string, error) {
		reply, err := f.client.Read(ctx, registry.Config(name, isContext(name)))
		return string(reply.Body), cmp.Or(err, reply.Err())
	}
	config, err := read()
	if err != nil || gjson.Get(config, "normalize").Bool() == on {
		return err
	}
	if _, err := f.client.Write(ctx, registry.SetConfig(name, registryjson.With(config, "normalize", strconv.FormatBool(on)))); err != nil {
		return err
	}
	return registry.Settle(ctx, func() error {
		config, err := read()
		if err == nil && gjson.Get(config, "normalize").Bool() != on {
			return registry.ErrNotKept
		}
		return err
	})
}

// release puts all back, and returns what it could not. Configs go first, since a read-only scope takes none.
func (f *fence) release(ctx context.Context) (stuck []Finding) {
	for _, s := range slices.SortedFunc(maps.Keys(f.changed), func(a, b setting) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(b.scope, a.scope))
	}) {
		if err := f.putBack(ctx, s); err != nil {
			stuck = append(stuck, Finding{Failed, Item{Kind: s.kind, Subject: s.scope}, fmt.Sprintf("it may still be as the restore set it, and the next run puts it back: %v", err)})
		}
	}
	return stuck
}

func (f *fence) putBack(ctx context.Context, s setting) (err error) {
	switch was := f.changed[s]; {
	case s.kind == ConfigItem:
		err = f.normalize(ctx, s.scope, true)
	case was == noted:
		err = f.ensureMode(ctx, s.scope, registry.NoMode)
	default:
		err = f.ensureMode(ctx, s.scope, was)
	}
	if err != nil {
		return err
	}
	return f.ensureMode(ctx, s.note(), registry.NoMode)
}

// ensureMode takes no refusal for a failure if the mode is right: the change to undo may have been refused too.
func (f *fence) ensureMode(ctx context.Context, name string, mode registry.Mode) error {
	err := f.client.SetMode(ctx, name, mode)
	if _, refused := errors.AsType[*schema.Error](err); refused {
		if now, unread := f.client.Mode(ctx, name); unread == nil && now == mode {
			return nil
		}
	}
	return err
}
