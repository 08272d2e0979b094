package usage

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// A page is text for a terminal. Whatever is added to it stays on its line.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(terminal.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) end(r *Report) string {
	for _, line := range r.footer() {
		p.line("%s", line)
	}
	return p.String()
}

// Text returns a table for each subject, safe to print.
func (r *Report) Text() string {
	var p page
	for _, s := range r.Subjects {
		if s.Owner != "" {
			p.line("%s (owner: %s)", s.Name, s.Owner)
		} else {
			p.line("%s", s.Name)
		}
		r.table(&p, s)
		p.line("")
	}
	if len(r.Subjects) == 0 {
		p.line("No use of such a subject was seen. That is no data, and does not mean that it is unused.")
		p.line("")
	}
	return p.end(r)
}

func (r *Report) table(p *page, s *Subject) {
	var rows strings.Builder
	table := tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprint(table, "\t", terminal.Line(cell))
		}
		fmt.Fprintln(table)
	}
	row("VERSION", "ID", "STATUS", "WORKLOAD", "ROLE", "OWN VERSION", "PODS", "LAST SEEN")
	var reasons []string
	for _, v := range s.Versions {
		number, id, status := strings.Join(append([]string{strconv.Itoa(v.Number)}, r.Marks(s, v)...), " "), "-", string(v.Status)
		if v.ID != 0 {
			id = strconv.Itoa(v.ID)
		}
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
	table.Flush()
	for line := range strings.Lines(rows.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	for _, reason := range sortedSet(reasons) {
		p.line("  %s", reason)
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

// RetirementsText returns the verdicts, safe to print.
func (r *Report) RetirementsText(verdicts []Retirement) string {
	var p page
	for _, verdict := range verdicts {
		if verdict.Allowed {
			p.line("%s can be retired: %s.", verdict.Ref, verdict.Reason)
		} else {
			p.line("Do not retire %s: %s.", verdict.Ref, verdict.Reason)
		}
		for _, u := range verdict.Users {
			p.line("  %s", u)
		}
	}
	p.line("")
	return p.end(r)
}
