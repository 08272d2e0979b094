package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// Text returns what needs care and a table for each subject, safe to print.
func (r *Report) Text() string {
	var p terminal.Page
	section(&p, "Needs care:", r.troubles())
	for _, s := range r.Subjects {
		if s.Owner != "" {
			p.Line("%s (owner: %s)", s.Name, s.Owner)
		} else {
			p.Line("%s", s.Name)
		}
		r.table(&p, s)
		p.Line("")
	}
	if len(r.Subjects) == 0 {
		p.Line("No use of such a subject was seen. That is no data, and does not mean that it is unused.")
		p.Line("")
	}
	return r.end(&p)
}

func (r *Report) end(p *terminal.Page) string {
	for _, line := range r.footer() {
		p.Line("%s", line)
	}
	return p.String()
}

func (r *Report) table(p *terminal.Page, s *Subject) {
	var rows [][]string
	row := func(cells ...string) { rows = append(rows, append([]string{""}, cells...)) } // the empty cell indents it
	row("VERSION", "ID", "STATUS", "WORKLOAD", "ROLE", "OWN VERSION", "PODS", "LAST SEEN")
	var reasons []string
	for _, v := range s.Versions {
		number, id, status := strings.Join(append([]string{strconv.Itoa(v.Number)}, r.Marks(s, v)...), " "), cmp.Or(string(v.ID), "-"), string(v.Status)
		if len(v.Users) == 0 {
			row(number, id, status, "-", "", "", "", "")
		}
		for _, u := range v.Users {
			row(number, id, status, u.Workload, u.Does()+" ("+u.Evidence()+")", cmp.Or(u.OwnVersion, "-"), u.PodCount(), u.When())
		}
		if v.Status == Referenced {
			reasons = append(reasons, fmt.Sprintf("Version %d is needed: %s.", v.Number, v.Reason))
		} else if v.Reason != "" && v.Reason != r.doubt {
			reasons = append(reasons, "Unknown, because "+v.Reason+".")
		}
	}
	p.Table(rows)
	for _, reason := range sortedSet(reasons) {
		p.Line("  %s", reason)
	}
}

// Notices returns the warnings, and a sentence for each unattributed ID.
func (r *Report) Notices() []string {
	notices := append([]string{}, r.Warnings...)
	const most = 10
	for _, id := range r.Unattributed[:min(most, len(r.Unattributed))] {
		who := id.Workloads[0]
		if len(id.Workloads) > 1 {
			who = "Each of " + List(id.Workloads)
		}
		notices = append(notices, r.unplaced(who, id.ID, id.Context)+".")
	}
	if more := len(r.Unattributed) - most; more > 0 {
		notices = append(notices, fmt.Sprintf("So it is with %s; --json lists all.", Count(more, "more id")))
	}
	return notices
}

// footer returns the sentences that end every report.
func (r *Report) footer() []string {
	lines := []string{r.Basis()}
	for _, notice := range r.Notices() {
		lines = append(lines, "Warning: "+notice)
	}
	return append(lines, Caveat)
}

// Text returns the verdicts, refusals first. It is safe to print.
func (r Retirements) Text() string {
	var p terminal.Page
	for _, verdict := range r.Verdicts {
		if !verdict.Allowed {
			p.Line("Do not retire %s: %s.", verdict.Ref, verdict.Reason)
		}
		for _, u := range verdict.Users {
			p.Line("  %s", u)
		}
	}
	for _, verdict := range r.Verdicts {
		if verdict.Allowed {
			p.Line("%s can be retired: %s.", verdict.Ref, verdict.Reason)
		}
	}
	p.Line("")
	if len(r.Verdicts) > 1 {
		p.Line("%d of these %d versions can be retired.", len(r.Allowed()), len(r.Verdicts))
	}
	return r.end(&p)
}

// Remarks says what Unused has found and what it has kept, for a person. It is safe to print.
func (r Retirements) Remarks() string {
	var kept, readers []string
	for _, verdict := range r.Verdicts {
		if verdict.Allowed {
			readers = append(readers, r.all[verdict.Subject].UndeclaredReaders()...)
		} else {
			kept = append(kept, fmt.Sprintf("%s: %s.", verdict.Ref, verdict.Reason))
		}
	}
	var p terminal.Page
	section(&p, "Unused, but kept:", shortened(kept, "--json"))
	section(&p, "Kept, since their use is not known:", shortened(r.unknowns(), "--json"))
	if allowed := len(r.Allowed()); allowed == 0 {
		p.Line("No version can be retired.")
	} else {
		p.Line("%s can be retired. Give the list to: schemacar bundle reissue --retire-from FILE", Count(allowed, "version"))
	}
	if len(readers) > 0 {
		p.Line("The own version of %s is not declared, and may be in the list.", List(sortedSet(readers)))
	}
	return r.end(&p)
}

// unknowns returns a line for each reason why versions are unknown, but for one that the warnings give.
func (r *Report) unknowns() (lines []string) {
	names := map[string][]string{}
	for _, s := range r.Subjects {
		for _, v := range s.Versions {
			if v.Status == Unknown && !v.isOver() && v.Reason != r.doubt {
				names[v.Reason] = append(names[v.Reason], s.Name)
			}
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, fmt.Sprintf("%s of %s: %s.", Count(len(names[reason]), "version"), List(sortedSet(names[reason])), reason))
	}
	return lines
}
