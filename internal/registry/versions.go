package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// ErrNoVersion reports a version that the registry lacks, deleted or not.
var ErrNoVersion = errors.New("the registry has no such version")

// ErrHidden is the ErrNoVersion of a server, such as Apicurio, that lists the versions of a
// soft-deleted subject and gives none of them. It still gives their schemas by ID.
var ErrHidden = fmt.Errorf("%w to give: its whole subject is soft-deleted", ErrNoVersion)

// Version reads a version, deleted or not. Its subject is the one that answered, which
// may be an alias's target or a namesake in another context, as schema.Qualify spells it.
func (c *Client) Version(ctx context.Context, subject string, number int) (schema.Version, Reply, error) {
	// The plain route comes first, since not every server marks a deleted version.
	reply, err := c.Read(ctx, ByNumber(subject, number))
	// Past a deleted version, the registry goes on to the same name in another context.
	answered := reply.Schema().Subject
	_, name := schema.SplitSubject(answered)
	namesake := name == subject && answered != subject
	deleted := reply.Missing()
	if deleted || namesake {
		reply, err = c.Read(ctx, ByNumber(subject, number).Deleted(true))
		deleted = deleted || reply.Schema().Subject != answered
	}
	if err != nil {
		return schema.Version{}, reply, err
	}
	if reply.Missing() {
		return schema.Version{}, reply, c.whyMissing(ctx, subject, number, reply)
	}
	v := reply.Schema()
	v.Deleted = deleted || v.Deleted
	v.Subject, err = c.qualify(ctx, subject, cmp.Or(v.Subject, subject))
	return v, reply, err
}

// whyMissing returns the error for a version that was not given.
func (c *Client) whyMissing(ctx context.Context, subject string, number int, reply Reply) error {
	cause := ErrNoVersion
	if refusal, _ := errors.AsType[*schema.Error](reply.Err()); refusal.Code == schema.CodeSubjectNotFound {
		all, _, err := ReadAll[int](ctx, c, Versions(subject).Deleted(true))
		if err != nil {
			return err
		}
		if slices.Contains(all, number) {
			live, _, err := ReadAll[int](ctx, c, Versions(subject))
			if err != nil {
				return err
			}
			if len(live) == 0 {
				cause = ErrHidden
			}
		}
	}
	return fmt.Errorf("%w: %w", cause, reply.Err())
}

// MayBeCut reports whether a list of a subject's versions is so long that Numbers doubts its
// end. Apicurio's ends at 500. From this length on, the doubt adds few calls to those for the versions.
func MayBeCut(listed []int) bool { return len(listed) >= 100 }

// Numbers returns the numbers of a subject's versions in ascending order, and the registry's list as
// ReadAll gives it. That may lack the newest whatever the paging, so those are looked for one by one:
// up to the latest, and on through any deleted ones above it.
func (c *Client) Numbers(ctx context.Context, subject string, deletedToo bool) (numbers []int, listed Reply, err error) {
	numbers, listed, err = ReadAll[int](ctx, c, Versions(subject).Deleted(deletedToo))
	slices.Sort(numbers)
	if err != nil || !MayBeCut(numbers) {
		return numbers, listed, err
	}
	latest, _, err := c.Version(ctx, subject, Latest)
	if errors.Is(err, ErrNoVersion) {
		return numbers, listed, nil
	} else if err != nil {
		return nil, listed, err
	}
	for number := numbers[len(numbers)-1] + 1; number <= latest.Version || deletedToo; number++ {
		v, _, err := c.Version(ctx, subject, number)
		switch found := err == nil && v.Subject == latest.Subject; {
		case err != nil && !errors.Is(err, ErrNoVersion):
			return nil, listed, err
		case !found && number > latest.Version:
			return numbers, listed, nil
		case found && (deletedToo || !v.Deleted):
			numbers = append(numbers, number)
		}
	}
	return numbers, listed, nil
}

// Descriptor is Read of Serialized. Apicurio fails with 500 on that format for a file that has a package,
// and AxonOps for one with an enum field. So a failure is only a refusal if the registry then gives the same
// version as text. Such a registry is not asked again, since each failure costs all the retries of a call.
func (c *Client) Descriptor(ctx context.Context, subject string, number int, deletedToo bool) (Reply, error) {
	if !c.noDescriptors.Load() {
		reply, err := c.Read(ctx, Serialized(subject, number, deletedToo))
		if outage, failed := errors.AsType[*upstream.Outage](err); !failed || outage.Throttled() {
			return reply, err
		}
		if _, _, unwell := c.Version(ctx, subject, number); unwell != nil {
			return reply, err
		}
		c.noDescriptors.Store(true)
	}
	return refusal(http.StatusNotImplemented, "The registry fails to give descriptors."), nil
}

// qualify spells out the subject that answered for another. Some servers leave the context out,
// so for an alias in a context only its config tells whether a bare name is the default context's.
func (c *Client) qualify(ctx context.Context, asked, answered string) (string, error) {
	beside := schema.Beside(asked, answered)
	if beside == asked || beside == answered {
		return beside, nil
	}
	config, err := c.Read(ctx, Config(asked, false))
	return schema.Beside(asked, cmp.Or(SettingsIn(config.Body).Alias, answered)), err
}

// Aliases lists the aliases of every context. An alias has no version, so no list
// of subjects names it. A refusal other than a 404 is a *schema.Error.
func (c *Client) Aliases(ctx context.Context) (aliases []string, err error) {
	targets, reply, err := ReadAll[struct{ Aliases []string }](ctx, c, List("/schemas?aliases=true&latestOnly=true&subjectPrefix=%3A%2A%3A"))
	for _, target := range targets {
		aliases = append(aliases, target.Aliases...)
	}
	return aliases, cmp.Or(err, reply.Refusal())
}
