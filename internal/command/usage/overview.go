package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// These keep an answer to about one screen.
const (
	mostTableRows = 40 // of all subjects together
	mostListed    = 10 // the items of any list
)

// An Overview is a report that prints its tables only if they are short.
type Overview struct{ *Report }

// Text returns what needs care, and then the tables or a summary of them. It is safe to print.
func (o Overview) Text() string {
	rows := 0
	for _, s := range o.Subjects {
		rows += 3 // its name, the heads of the columns and a blank line
		for _, v := range s.Versions {
			rows += max(1, len(v.Users))
		}
	}
	if rows <= mostTableRows || len(o.Subjects) == 1 {
		return o.Report.Text()
	}
	var p terminal.Page
	section(&p, "Needs care:", shortened(o.troubles(), "--all"))
	p.Line("%s", o.census())
	o.busiest(&p)
	p.Line("")
	p.Line("--subject GLOB or --owner NAME shows who uses each version, --unused what can be retired, and --all everything.")
	return o.end(&p)
}

// section adds a heading, indented lines and a blank one, or with no lines nothing.
func section(p *terminal.Page, heading string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.Line("%s", heading)
	for _, line := range lines {
		p.Line("  %s", line)
	}
	p.Line("")
}

// shortened counts the lines past the first few, and names the flag that shows them.
func shortened(lines []string, flag string) []string {
	if len(lines) <= mostListed+1 {
		return lines
	}
	return append(lines[:mostListed:mostListed], fmt.Sprintf("And %d more, which %s shows.", len(lines)-mostListed, flag))
}

// troubles returns the uses that a new pod would be refused, and then those that the catalog lacks.
func (r *Report) troubles() []string {
	var refused, unlisted []string
	for _, s := range r.Subjects {
		for _, v := range s.Versions {
			writers := v.Workloads(func(u *User) bool { return u.Role == Writer && (u.Running > 0 || u.Declared) })
			switch {
			case !r.hasCatalog:
			case v.Type == "" && len(v.Users) > 0:
				unlisted = append(unlisted, fmt.Sprintf("%s is used by %s, but the bundles or the registry lack it.", s.ref(v), List(v.everybody())))
			case !v.isWritable() && len(writers) > 0:
				refused = append(refused, fmt.Sprintf("%s is written by %s, but may not be (%s).", s.ref(v), List(writers), strings.Join(r.Marks(s, v), ", ")))
			}
		}
	}
	return append(refused, unlisted...)
}

// census counts the versions by their status, in a sentence.
func (r *Report) census() string {
	counts, total := map[Status]int{}, 0
	for _, s := range r.Subjects {
		for _, v := range s.Versions {
			counts[v.Status]++
			total++
		}
	}
	var parts []string
	for _, status := range []Status{InUse, Declared, Referenced, Unused, Unknown} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return fmt.Sprintf("%s of %s: %s.", Count(total, "version"), Count(len(r.Subjects), "subject"), List(parts))
}

// busiest adds a row for each of the subjects that most workloads use, and counts the others.
func (r *Report) busiest(p *terminal.Page) {
	type row struct {
		cells     []string
		workloads int
	}
	var used []row
	for _, s := range r.Subjects {
		if !s.sighted {
			continue
		}
		var workloads []string
		numbers := map[Status][]string{}
		for _, v := range s.Versions {
			workloads, numbers[v.Status] = append(workloads, v.everybody()...), append(numbers[v.Status], strconv.Itoa(v.Number))
		}
		workloads = sortedSet(workloads)
		used = append(used, row{[]string{"", s.Name, cmp.Or(s.Owner, "-"), List(numbers[InUse]), cmp.Or(List(numbers[Unused]), "-"), List(workloads)}, len(workloads)})
	}
	slices.SortStableFunc(used, func(a, b row) int { return b.workloads - a.workloads })
	rows := [][]string{{"", "SUBJECT", "OWNER", "IN USE", "UNUSED", "WORKLOADS"}}
	for _, row := range used[:min(len(used), mostListed)] {
		rows = append(rows, row.cells)
	}
	if len(used) > 0 {
		p.Line("")
		p.Table(rows)
	}
	if more := len(used) - mostListed; more > 0 {
		p.Line("  And %s in use, none with more workloads.", Count(more, "other subject"))
	}
	if silent := len(r.Subjects) - len(used); silent > 0 {
		p.Line("  No sidecar reports any use of %s.", Count(silent, "subject"))
	}
}
