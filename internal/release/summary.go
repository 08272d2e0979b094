// Package release works on whole bundles: it describes one, compares two, and
// changes which versions one lets be written.
package release

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/schema"
)

// A Release is a bundle whose records agree with each other.
type Release struct {
	*bundle.Bundle
	Set *bundle.Set // of this bundle alone
}

// An Identity says which release a bundle is, and whether that was verified.
type Identity struct {
	bundle.Header
	API      schema.API `json:"api,omitempty"`
	Digest   string     `json:"digest"`
	Verified bool       `json:"verified"`
	Signer   string     `json:"signer,omitempty"`
	Expired  bool       `json:"expired,omitempty"`
	Versions int        `json:"versions"`
}

// Identify returns a bundle's identity.
func Identify(b *bundle.Bundle) Identity {
	return Identity{b.Header, b.API, b.Digest, b.Signer != "", b.Signer, !b.Expires.IsZero() && time.Now().After(b.Expires), len(b.Versions)}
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
	bundle.Head
	Type       schema.Type        `json:"schemaType"`
	References []schema.Reference `json:"references,omitempty"`
}

// Summarize describes a bundle.
func Summarize(b *Release) (Summary, error) {
	s := Summary{Identity: Identify(b.Bundle), Subjects: []SubjectSummary{}, Snapshots: []string{}}
	replaced := map[string][]*bundle.Version{} // which have no number now, but still answer for their IDs
	for i, v := range b.Versions {
		if v.Replaced {
			replaced[v.Subject] = append(replaced[v.Subject], &b.Versions[i])
		}
	}
	for _, record := range b.Subjects {
		subject := SubjectSummary{Subject: record, Versions: []VersionSummary{}}
		for _, v := range append(b.Set.Versions(record.Name), replaced[record.Name]...) {
			decoded, err := v.Decode()
			if err != nil {
				return Summary{}, err
			}
			subject.Versions = append(subject.Versions, VersionSummary{v.Head(), decoded.Language(), decoded.References})
		}
		s.Subjects = append(s.Subjects, subject)
	}
	for _, snapshot := range b.Snapshots {
		s.Snapshots = append(s.Snapshots, snapshot.URI)
	}
	return s, nil
}

// Text returns the summary for a person.
func (s Summary) Text() string {
	var page terminal.Page
	page.Line("%s", s.Identity)
	page.Line("%s", s.trust())
	if s.API != schema.Confluent {
		page.Line("api %s", s.API)
	}
	page.Line("digest %s", s.Digest)
	page.Line("observed %s", s.Observed.Format(time.RFC3339))
	if !s.Expires.IsZero() {
		page.Line("%s %s", map[bool]string{true: "EXPIRED", false: "expires"}[s.Expired], s.Expires.Format(time.RFC3339))
	}
	if s.Supersede {
		page.Line("supersedes earlier releases: it may rebind their ids")
	}
	rows := [][]string{{"SUBJECT", "VERSION", "ID", "TYPE", "STATE", "NOTE"}}
	for _, subject := range s.Subjects {
		if subject.Alias != "" {
			rows = append(rows, []string{subject.Name, "", "", "", "alias", "of " + subject.Alias})
		}
		for _, v := range subject.Versions {
			rows = append(rows, []string{subject.Name, strconv.Itoa(v.Number), string(v.ID), string(v.Type), stateOf(v.Version, subject.Active), v.Note})
		}
	}
	page.Line("")
	page.Table(rows)
	return page.String()
}

func stateOf(v *bundle.Version, active int) string {
	state := string(v.State)
	if v.Version == active && !v.Replaced {
		state += " active"
	}
	if v.Purged {
		state += " purged"
	} else if v.Deleted {
		state += " deleted"
	}
	return strings.TrimSpace(state)
}
