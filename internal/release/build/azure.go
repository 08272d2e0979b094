package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/release/azurepull"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

// A namespace is the api of Azure Event Hubs' registry.
type namespace struct {
	*builder
	client  *azure.Client
	groups  []string         // read once, when the first version is to be registered
	matched []bundle.Version // as the registry has them
}

func newNamespace(b *builder) api {
	n := &namespace{builder: b}
	if b.Client != nil {
		n.client = azure.New(pull.Paced(b.Client, b.Pull.Rate))
		b.theirs = &theirs{Catalog: catalog.FromAzure(n.client)}
	}
	return n
}

func (b *namespace) admit() {
	if len(b.manifest.Topics) > 0 {
		b.problems = append(b.problems, Problem{Kind: Refused, Message: manifest.Name + " lists topics, and Azure's registry has no associations; take them out"})
	}
	firstOf := map[string]*version{} // each group
	for _, s := range b.subjects {
		if s.Alias != "" {
			b.refuseAlias(s, "subject %q is an alias of %q, and Azure's registry has no aliases")
		}
		for _, v := range s.versions {
			group := azure.GroupOf(s.Name)
			switch misnamed, first := azure.CheckSubject(s.Name), cmp.Or(firstOf[group], v); {
			case v.failed() || s.unlisted: // whose importer says why
			case misnamed != nil:
				v.fail(Refused, "%v: %v", v, misnamed)
			case len(v.references) > 0:
				v.fail(Refused, "%v refers to %q, and Azure's registry has no references; write all that it needs into %s", v, v.references[0].Name, v.File)
			case v.Metadata != "" || v.RuleSet != "" || v.Deleted:
				v.fail(Refused, "%v: Azure's registry has no metadata, ruleSet or deleted versions; take that out of %s", v, manifest.Name)
			case v.language != first.language:
				v.fail(Refused, "%v is %s and %v is %s, but a group holds one type", v, v.language, first, first.language)
			default:
				firstOf[group] = first
			}
		}
	}
}

// assignIDs gives a version the ID that it is locked under for some such registry. The others get a hash, since an ID belongs to one version.
func (b *namespace) assignIDs() error {
	registries := append([]string{b.Registry}, b.lock.Names()...)
	for _, v := range b.ordered {
		hash := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", v.subject.Name, v.number(), v.entry.Digest))
		v.entry.ID = schema.ID(fmt.Sprintf("%x", hash[:16]))
		for _, name := range slices.Backward(registries) {
			if entry, ok := b.lock.Registries[name][v.subject.Name][v.number()]; ok && entry.API() == schema.Azure {
				v.entry.ID = entry.ID
			}
		}
		b.lockAs(v, Add)
	}
	return nil
}

func (b *namespace) local() bundle.Content {
	var versions []bundle.Version
	for _, v := range b.ordered {
		own := schema.Version{Subject: v.subject.Name, Version: v.number(), Definition: v.definition()}
		own.SetID(v.entry.ID)
		versions = append(versions, azurepull.Record(own))
	}
	return azurepull.Content(nil, versions)
}

func (b *namespace) match(ctx context.Context, v *version) (theirs, found schema.Version, err error) {
	theirs, err = b.client.Version(ctx, v.subject.Name, v.number())
	switch id := b.lockedID(v); {
	case azure.IsMissing(err):
		return theirs, found, registry.ErrNoVersion
	case err != nil:
		return theirs, found, err
	case id != "" && id != theirs.SchemaID():
		return theirs, found, pull.Difference{Message: fmt.Sprintf("the registry has id %s under this number, not id %s", theirs.SchemaID(), id)}
	}
	asRead := theirs // a custom schema matches by its bytes, and reading the file has dropped any BOM and CRLF
	if asRead.Text, err = textfile.ReadFrom("the registry's schema", strings.NewReader(theirs.Text)); err != nil {
		return theirs, found, err
	}
	if _, same := (schema.Lookup{Asked: v.definition()}).Match([]schema.Version{asRead}); !same {
		if found, err = b.lookUp(ctx, v); found.ID != theirs.ID {
			return theirs, found, cmp.Or[error](err, pull.Difference{Message: "the registry has another schema under that number"})
		}
	}
	b.matched = append(b.matched, azurepull.Record(theirs))
	return theirs, found, nil
}

func (b *namespace) lookUp(ctx context.Context, v *version) (schema.Version, error) {
	found, err := b.client.Lookup(ctx, v.subject.Name, v.definition())
	if azure.IsMissing(err) {
		return schema.Version{}, nil
	}
	return found, err
}

func (b *namespace) taken(ctx context.Context, subject string) ([]int, error) {
	return b.client.Numbers(ctx, subject)
}

// wouldTake can only see that the group is there. No call tells its type or its compatibility.
func (b *namespace) wouldTake(ctx context.Context, v *version) (err error) {
	if b.groups == nil {
		if b.groups, err = b.client.Groups(ctx); err != nil {
			return fmt.Errorf("the list of groups: %w", err)
		}
	}
	if group := azure.GroupOf(v.subject.Name); !slices.Contains(b.groups, group) {
		return fmt.Errorf("the registry lists no group %q, only [%s]; make it in Azure first, since a build cannot", group, strings.Join(b.groups, ", "))
	}
	return nil
}

// checkPlan has nothing to find: no new version can take a lost ID.
func (b *namespace) checkPlan(context.Context) error { return nil }

func (b *namespace) register(ctx context.Context, v *version) error {
	_, err := b.client.Register(ctx, v.subject.Name, v.definition())
	return err
}

// pull marks no version as the latest unless it is, since the manifest may lack a newer one.
func (b *namespace) pull(ctx context.Context) (bundle.Content, error) {
	content := azurepull.Content(nil, b.matched)
	for i, s := range content.Subjects {
		numbers, err := b.taken(ctx, s.Name)
		if err != nil {
			return content, fmt.Errorf("the versions of subject %q: %w", s.Name, err)
		}
		if slices.Max(append(numbers, 0)) != s.Latest {
			content.Subjects[i].Latest = 0
		}
	}
	return content, nil
}
