package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

const concurrency = 8

// A survey is what the registry holds of all that is wanted.
type survey struct {
	subjects     []string // all that it has, in the wanted contexts and perhaps in others
	scopes       map[string]scope
	ids          map[contextID]registry.Reply
	highest      map[string]int
	associations map[Item]registry.Reply // the list in which each would be
	keys         map[registry.Key]registry.Reply
}

// A scope is a subject or a context, as the registry has it.
type scope struct {
	config   string // or "" for none
	mode     registry.Mode
	versions map[int]schema.Version // the wanted numbers; of the placeholder's subject, all
}

func (s scope) alias() string { return registry.SettingsIn([]byte(s.config)).Alias }

func (r *run) survey(ctx context.Context) (*survey, error) {
	var found survey
	var err error
	scopes, ids := r.want.scopes(), slices.Collect(maps.Keys(r.want.byID))
	done, total := 0, len(scopes)+len(ids)+len(r.want.associations)+len(r.want.keys)+len(r.want.highest)
	tick := func() { done++; r.progress(done, total) }

	if found.scopes, err = each(ctx, scopes, tick, r.surveyScope); err != nil {
		return nil, err
	}
	if found.subjects, err = r.listSubjects(ctx); err != nil {
		return nil, fmt.Errorf("the list of subjects: %w", err)
	}
	if found.highest, err = each(ctx, r.want.contexts(), tick, r.highestID); err != nil {
		return nil, err
	}
	if found.ids, err = each(ctx, ids, tick, func(ctx context.Context, id contextID) (registry.Reply, error) {
		return r.read(ctx, registry.ByID(id.id, scopeOf(id.context)))
	}); err != nil {
		return nil, err
	}
	if found.associations, err = each(ctx, slices.Collect(maps.Keys(r.want.associations)), tick, func(ctx context.Context, item Item) (registry.Reply, error) {
		a := r.want.associations[item]
		return r.read(ctx, registry.Associations(a.Name, a.Part))
	}); err != nil {
		return nil, err
	}
	found.keys, err = each(ctx, slices.Collect(maps.Keys(r.want.keys)), tick, func(ctx context.Context, key registry.Key) (registry.Reply, error) {
		return r.read(ctx, key.Read())
	})
	return &found, err
}

// each reads several things at a time. It calls tick after each, one call at a time.
func each[K comparable, V any](ctx context.Context, keys []K, tick func(), read func(context.Context, K) (V, error)) (map[K]V, error) {
	var mu sync.Mutex
	values := make(map[K]V, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, key := range keys {
		group.Go(func() error {
			value, err := read(ctx, key)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			values[key] = value
			tick()
			return nil
		})
	}
	return values, group.Wait()
}

// read returns an answer or a 404. What cannot be seen cannot be known to be free, so any other refusal is the error.
func (r *run) read(ctx context.Context, call registry.Call) (registry.Reply, error) {
	reply, err := r.client.Read(ctx, call)
	if err = cmp.Or(err, reply.Refusal()); err != nil {
		return reply, fmt.Errorf("GET %s: %w", call.URI, err)
	}
	return reply, nil
}

func (r *run) listSubjects(ctx context.Context) ([]string, error) {
	subjects, reply, err := registry.ReadAll[string](ctx, r.client, registry.Subjects().Deleted(true))
	if err = cmp.Or(err, reply.Err()); err != nil {
		return nil, err
	}
	elsewhere, err := r.client.SubjectsOfContexts(ctx, func(registry.Call, registry.Reply) {})
	return append(subjects, elsewhere...), err
}

func (r *run) highestID(ctx context.Context, context string) (int, error) {
	id, _, err := r.client.FindHighestID(ctx, context)
	if err != nil && !errors.Is(err, registry.ErrNoSubject) {
		return 0, fmt.Errorf("the highest id of context %q: %w", context, err)
	}
	return id, nil
}

func (r *run) surveyScope(ctx context.Context, name string) (found scope, err error) {
	config, err := r.read(ctx, registry.Config(name, isContext(name)).IfKnown())
	if err != nil {
		return found, err
	}
	if config.OK() {
		found.config = string(config.Body)
	}
	if found.mode, err = r.client.Mode(ctx, name); err == nil {
		err = r.fence.adopt(ctx, name, &found)
	}
	if err == nil && !isContext(name) && found.alias() == "" {
		found.versions, err = r.surveyVersions(ctx, name)
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w", describe(name), err)
	}
	return found, nil
}

// surveyVersions goes by the subject's list, since a read by number may be answered by a namesake in another context.
func (r *run) surveyVersions(ctx context.Context, subject string) (map[int]schema.Version, error) {
	numbers, _, err := r.client.Numbers(ctx, subject, true)
	if err != nil {
		return nil, err
	}
	versions := map[int]schema.Version{}
	for _, number := range numbers {
		if isPlaceholder(subject) || slices.ContainsFunc(r.want.bySubject[subject], func(v *version) bool { return v.Version.Version == number }) {
			if versions[number], _, err = r.client.Version(ctx, subject, number); err != nil {
				return nil, fmt.Errorf("version %d: %w", number, err)
			}
		}
	}
	return versions, nil
}
