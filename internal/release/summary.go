// Package release works on whole bundles: it describes one, compares two, and
// changes which versions one lets be written.
package release

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// An Identity says which release a bundle is, and whether that was verified.
type Identity struct {
	bundle.Header
	Digest   string `json:"digest"`
	Verified bool   `json:"verified"`
	Signer   string `json:"signer,omitempty"`
	Expired  bool   `json:"expired,omitempty"`
	Versions int    `json:"versions"`
}

// Identify returns a bundle's identity.
func Identify(b *bundle.Bundle) Identity {
	return Identity{b.Header, b.Digest, b.Signer != "", b.Signer, !b.Expires.IsZero() && time.Now().After(b.Expires), len(b.Versions)}
}

func (i Identity) String() string {
	return terminal.Line(fmt.Sprintf("bundle %q for registry %q, sequence %d, %d versions", i.Name, i.Registry, i.Sequence, i.Versions))
}

func (i Identity) trust() string {
	if i.Verified {
		return "verified with key " + i.Signer
	}
	return "UNVERIFIED: give --trust to check the signature"
}

// A Summary is what a bundle holds, without the texts.
type Summary struct {
	Identity
	Subjects  []SubjectSummary `json:"subjects"`
	Snapshots []string         `json:"snapshots"`
}

// A SubjectSummary is one subject with its versions.
type SubjectSummary struct {
	bundle.Subject
	Versions []VersionSummary `json:"versions"`
}

// A VersionSummary is one version.
type VersionSummary struct {
	*bundle.Version
	Type       schema.Type        `json:"schemaType"`
	References []schema.Reference `json:"references,omitempty"`
}

// Summarize describes a bundle.
func Summarize(b *bundle.Bundle) (Summary, error) {
	set, err := bundle.NewSet(b)
	if err != nil {
		return Summary{}, err
	}
	s := Summary{Identity: Identify(b), Subjects: []SubjectSummary{}, Snapshots: []string{}}
	for _, record := range b.Subjects {
		subject := SubjectSummary{Subject: record, Versions: []VersionSummary{}}
		for _, v := range set.Versions(record.Name) {
			decoded, err := v.Decode()
			if err != nil {
				return Summary{}, err
			}
			subject.Versions = append(subject.Versions, VersionSummary{v, decoded.Language(), decoded.References})
		}
		s.Subjects = append(s.Subjects, subject)
	}
	for _, snapshot := range b.Snapshots {
		s.Snapshots = append(s.Snapshots, snapshot.URI)
	}
	return s, nil
}

// Print writes the summary for a person.
func (s Summary) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n%s\ndigest %s\nobserved %s\n", s.Identity, s.trust(), terminal.Line(s.Digest), s.Observed.Format(time.RFC3339))
	if !s.Expires.IsZero() {
		fmt.Fprintln(table, map[bool]string{true: "EXPIRED", false: "expires"}[s.Expired], s.Expires.Format(time.RFC3339))
	}
	if s.Supersede {
		fmt.Fprintln(table, "supersedes earlier releases: it may rebind their ids")
	}
	fmt.Fprint(table, "\nSUBJECT\tVERSION\tID\tTYPE\tSTATE\tNOTE\n")
	for _, subject := range s.Subjects {
		name := terminal.Line(subject.Name)
		if subject.Alias != "" {
			fmt.Fprintf(table, "%s\t\t\t\talias\tof %s\n", name, terminal.Line(subject.Alias))
		}
		for _, v := range subject.Versions {
			fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\n", name, v.Version.Version, v.ID, terminal.Line(string(v.Type)), stateOf(v.Version, subject.Active), terminal.Line(v.Note))
		}
	}
	return table.Flush()
}

func stateOf(v *bundle.Version, active int) string {
	state := string(v.State)
	if v.Version == active {
		state += " active"
	}
	if v.Deleted {
		state += " deleted"
	}
	return strings.TrimSpace(state)
}
