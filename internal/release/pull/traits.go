package pull

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// pullSettings reads what holds for the whole registry.
func (p *Puller) pullSettings(ctx context.Context) error {
	p.keepMode(ctx, "", false)
	_, configErr := p.keepConfig(ctx, "", false)
	_, typesErr := keepList[string](ctx, p, registry.Types())
	contexts, contextsErr := keepList[string](ctx, p, registry.Contexts())
	if len(contexts) > 1 {
		p.enqueue("the names in other contexts", p.pullElsewhere)
	}
	return cmp.Or(configErr, typesErr, contextsErr)
}

// pullElsewhere leaves the names unknown if any list of them cannot be had.
func (p *Puller) pullElsewhere(ctx context.Context) error {
	listed, lacksPath := true, true
	subjects, err := p.Client.SubjectsOfContexts(ctx, func(_ registry.Call, reply registry.Reply) {
		listed, lacksPath = listed && reply.OK(), lacksPath && reply.NoRoute()
	})
	if err == nil && !listed && lacksPath { // a server with no path for a context has them all in its one list
		all, _, failure := registry.ReadAll[string](ctx, p.Client, registry.Subjects().Deleted(true).IfKnown())
		subjects = slices.DeleteFunc(all, func(subject string) bool { return schema.Beside(subject, "") == "" })
		listed, err = len(subjects) > 0, failure
	}
	if err != nil {
		return err
	}
	aliases, err := p.aliases(ctx)
	if _, refused := errors.AsType[*schema.Error](err); refused || !listed || errors.Is(err, upstream.ErrTooLarge) {
		return nil
	}
	digests := []string{}
	for _, subject := range slices.Concat(subjects, aliases) {
		_, name := schema.SplitSubject(subject)
		digests = append(digests, bundle.NameDigest(name))
	}
	slices.Sort(digests)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traits.Elsewhere = slices.Compact(digests)
	return err
}

// aliases lists them once, since that reads the latest schema of every subject.
func (p *Puller) aliases(ctx context.Context) ([]string, error) {
	p.listAliases.Do(func() { p.allAliases, p.aliasesErr = p.Client.Aliases(ctx) })
	return p.allAliases, p.aliasesErr
}

// findTraits completes the traits. It runs alone, once the versions are read.
func (p *Puller) findTraits(ctx context.Context) (err error) {
	if p.traits.Cluster == "" {
		reply, _ := p.Client.Do(ctx, registry.Cluster()) // without it, only the sidecar's flag names the registry
		p.traits.Cluster = reply.Cluster()
	}
	p.traits.OwnRules = p.traits.Cluster == "" && p.snapshots[registry.Contexts().URI].Status == http.StatusNotFound
	withholds, versions := false, slices.Concat(p.sortedVersions(), p.base.versions)
	if at := slices.IndexFunc(versions, func(v bundle.Version) bool { return v.GUID != "" && !v.Purged }); at >= 0 {
		withholds, err = p.Client.Withholds(ctx, versions[at].Subject, versions[at].Version)
	}
	p.traits.Withholds = &withholds
	return err
}
