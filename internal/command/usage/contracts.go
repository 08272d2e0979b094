package usage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/text/glob"
	"github.com/schemacar/schemacar/schema"
)

// registryCalls is how many subjects are read at once: few, as registries limit their rate.
const registryCalls = 4

// An Observer reports the uses of the subjects that match a glob, or with none
// of all subjects. It may report others too.
type Observer func(ctx context.Context, globs []string) (Observation, error)

// Gather reports on the subjects that match a glob, or with none on all. Either
// the catalog or the observer may be nil.
func Gather(ctx context.Context, versions *catalog.Catalog, observer Observer, globs []string) (Report, error) {
	globs = slices.Clone(globs)
	for i := range globs {
		globs[i] = strings.TrimPrefix(globs[i], ":.:") // the default context is not spelled
	}
	wanted := func(subject string) bool {
		return len(globs) == 0 || slices.ContainsFunc(globs, func(pattern string) bool { return glob.Match(pattern, subject) })
	}
	var contracts []Subject
	var err error
	switch {
	case versions == nil:
	case versions.Set() != nil:
		contracts, err = bundledContracts(versions.Set())
	default:
		contracts, err = registeredContracts(ctx, versions, globs, wanted)
	}
	if err != nil {
		return Report{}, err
	}
	var seen Observation
	if observer != nil {
		// To use a version is to use what it refers to.
		if seen, err = observer(ctx, slices.Concat(globs, referrers(contracts, wanted))); err != nil {
			return Report{}, err
		}
	}
	return merge(contracts, versions != nil, seen, wanted), nil
}

func bundledContracts(set *bundle.Set) ([]Subject, error) {
	var contracts []Subject
	for _, name := range set.Subjects() {
		declared := set.Subject(name)
		s := Subject{Name: name, Owner: declared.Owner, Active: declared.Active, producers: declared.Producers, consumers: declared.Consumers}
		for _, bundled := range set.Versions(name) {
			decoded, err := bundled.Decode()
			if err != nil {
				return nil, err
			}
			v := listed(decoded)
			v.State, v.Note = bundled.State, bundled.Note
			s.Versions = append(s.Versions, v)
		}
		contracts = append(contracts, s)
	}
	return contracts, nil
}

// registeredContracts reads the wanted subjects, and those that refer to them, however indirectly.
func registeredContracts(ctx context.Context, versions *catalog.Catalog, globs []string, wanted func(string) bool) (contracts []Subject, err error) {
	names := sortedSet(slices.Clone(globs))
	if len(globs) == 0 || !glob.IsLiteral(strings.Join(globs, "")) {
		all, err := versions.Subjects(ctx)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(all, func(name string) bool { return !wanted(name) })
	}
	if contracts, err = readContracts(ctx, versions, names); err != nil || len(globs) == 0 {
		return contracts, err
	}
	for i := 0; i < len(contracts); i++ {
		for _, v := range contracts[i].Versions {
			others, err := versions.Referrers(ctx, contracts[i].Name, v.Number)
			if _, cannotTell := errors.AsType[*schema.Error](err); cannotTell {
				return registeredContracts(ctx, versions, nil, func(string) bool { return true })
			} else if err != nil {
				return nil, err
			}
			others = slices.DeleteFunc(sortedSet(others), func(name string) bool { return slices.Contains(names, name) })
			more, err := readContracts(ctx, versions, others)
			if err != nil {
				return nil, err
			}
			names, contracts = append(names, others...), append(contracts, more...)
		}
	}
	return contracts, nil
}

func readContracts(ctx context.Context, versions *catalog.Catalog, names []string) ([]Subject, error) {
	contracts := make([]Subject, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(registryCalls)
	for i, name := range names {
		group.Go(func() error {
			entries, err := versions.Versions(ctx, name)
			if catalog.IsNotFound(err) {
				return nil
			}
			for _, entry := range entries {
				if entry.Version.Subject == name { // or else it is an alias, whose uses are its target's
					contracts[i].Name, contracts[i].Versions = name, append(contracts[i].Versions, listed(entry.Version))
				}
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(contracts, func(s Subject) bool { return len(s.Versions) == 0 }), err
}

func listed(v schema.Version) *Version {
	version := &Version{Number: v.Version, ID: v.SchemaID(), Type: v.Language(), Deleted: v.Deleted}
	for _, ref := range v.References {
		version.References = append(version.References, catalog.Ref{Subject: schema.Beside(v.Subject, ref.Subject), Version: ref.Version})
	}
	return version
}

// referrers returns the other subjects that refer to a wanted one, however indirectly.
func referrers(contracts []Subject, wanted func(string) bool) []string {
	found := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, s := range contracts {
			if found[s.Name] || wanted(s.Name) {
				continue
			}
			for _, v := range s.Versions {
				if slices.ContainsFunc(v.References, func(ref catalog.Ref) bool { return found[ref.Subject] || wanted(ref.Subject) }) {
					found[s.Name], grew = true, true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
