package usage

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/schema"
)

// Count returns a number with its noun, such as "2 pods".
func Count(n int, noun string) string { return english.Plural(n, noun, "") }

// List joins names for a sentence, and counts those past the fifth.
func List(names []string) string {
	const most = 5
	if len(names) > most+1 {
		names = append(names[:most:most], Count(len(names)-most, "other"))
	}
	return english.WordSeries(names, "and")
}

// Span spells a duration as --since takes it, such as 7d or 1h30m.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	rest := model.Duration(d.Round(time.Second) % day).String()
	if d < day {
		return model.Duration(d.Round(time.Second)).String()
	}
	return fmt.Sprintf("%dd%s", d/day, strings.TrimPrefix(rest, "0s"))
}

// Basis says what the report rests on, in a sentence.
func (r *Report) Basis() string {
	switch {
	case r.Source == "":
		return "No metrics were read: only what the bundles declare is known."
	case r.Since == "":
		return fmt.Sprintf("From %s (%s).", Count(r.Sidecars, "sidecar"), r.Source)
	}
	return fmt.Sprintf("From %s in the last %s (%s).", Count(r.Sidecars, "sidecar"), r.Since, r.Source)
}

// unplaced says that a workload uses an ID that belongs to no known version.
func (r *Report) unplaced(workload string, id schema.ID, context string) string {
	name := fmt.Sprintf("id %s", id)
	if id == noID { // all that a sidecar may know of a lookup by GUID
		name = "a GUID"
	}
	if context != "" {
		name += " in " + context
	}
	text := fmt.Sprintf("%s uses %s, whose version is not known", workload, name)
	if !r.hasCatalog && id != noID {
		text += " (--bundle or --upstream may tell)"
	}
	return text
}

// Marks returns what the bundles or the registry say of a version besides its use.
func (r *Report) Marks(s *Subject, v *Version) []string {
	var marks []string
	if v.Number == s.Active {
		marks = append(marks, "active")
	}
	if v.State != "" {
		marks = append(marks, string(v.State))
	}
	if v.Deleted {
		marks = append(marks, "deleted")
	}
	if r.hasCatalog && v.Type == "" {
		marks = append(marks, "not listed")
	}
	return marks
}

// Does is the user's role as a verb.
func (u *User) Does() string {
	switch u.Role {
	case Writer:
		return "writes"
	case Reader:
		return "reads"
	}
	return "uses"
}

// Evidence says how the role is known.
func (u *User) Evidence() string {
	via := strings.Join(u.Via, ", ")
	switch {
	case u.Inferred:
		return "inferred from " + via
	case via == "":
		return "declared"
	}
	return "declared, seen by " + via
}

// PodCount says how many pods run, and how many have ended.
func (u *User) PodCount() string {
	switch {
	case u.Pods == 0:
		return "-"
	case u.Running == 0:
		return fmt.Sprintf("%d ended", u.Pods)
	case u.Running < u.Pods:
		return fmt.Sprintf("%d running, %d ended", u.Running, u.Pods-u.Running)
	}
	return fmt.Sprintf("%d running", u.Running)
}

// When says when a pod that held the version was last seen.
func (u *User) When() string {
	switch {
	case u.Pods == 0:
		return "-"
	case u.Running > 0:
		return "now"
	}
	return u.LastSeen.UTC().Format("2006-01-02 15:04 UTC")
}

// String describes the user in one line, which is not yet safe to print.
func (u *User) String() string {
	facts := []string{u.Evidence()}
	if u.OwnVersion != "" {
		facts = append(facts, "own version "+u.OwnVersion)
	}
	if u.Pods > 0 {
		facts = append(facts, "pods: "+u.PodCount(), "last seen "+u.When())
	}
	return fmt.Sprintf("%s %s it (%s)", u.Workload, u.Does(), strings.Join(facts, "; "))
}
