package report

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/schemacar/schemacar/internal/command/usage"
)

// contextLines is how many unchanged lines stand on each side of a changed one.
const contextLines = 3

// A Change is what a version has altered since the one before.
type Change struct {
	From    int  `json:"from"`
	Added   int  `json:"added"` // lines
	Removed int  `json:"removed"`
	Diff    Diff `json:"diff"`
}

// A Diff is for people to read. Its lines are those of layOut, so it is no patch.
type Diff []Line

// A Line of a diff has the sign + or -, a space if it is unchanged, or @ if it stands for lines that are left out.
type Line struct {
	Sign, Text string
	other      string // the line that it replaces, or that replaces it
}

func newChange(from int, before, after []string) *Change {
	c, at := &Change{From: from}, 0
	for _, d := range edits(withoutCommas(before), withoutCommas(after), 0, 0) {
		c.Diff.keep(after[at:d.ReplStart], len(c.Diff) > 0, true)
		removed, added := before[d.Start:d.End], after[d.ReplStart:d.ReplEnd]
		c.Diff.add("-", removed, added)
		c.Diff.add("+", added, removed)
		c.Removed, c.Added, at = c.Removed+len(removed), c.Added+len(added), d.ReplEnd
	}
	if len(c.Diff) > 0 {
		c.Diff.keep(after[at:], true, false)
	}
	return c
}

// edits compares lines that start at the given offsets. The library finds about a hundred edits,
// and calls all that lies between them one more, so each replaced part is compared again.
func edits(before, after []string, beforeAt, afterAt int) (found []lcs.Diff) {
	for _, d := range lcs.DiffLines(before, after) {
		old, fresh := before[d.Start:d.End], after[d.ReplStart:d.ReplEnd]
		d = lcs.Diff{Start: beforeAt + d.Start, End: beforeAt + d.End, ReplStart: afterAt + d.ReplStart, ReplEnd: afterAt + d.ReplEnd}
		if len(old) > 0 && len(fresh) > 0 && len(old) < len(before) {
			found = append(found, edits(old, fresh, d.Start, d.ReplStart)...)
		} else {
			found = append(found, d)
		}
	}
	return found
}

// withoutCommas keeps the last field from counting as changed when another is added after it.
func withoutCommas(lines []string) []string {
	bare := make([]string, len(lines))
	for i, line := range lines {
		bare[i] = strings.TrimSuffix(line, ",")
	}
	return bare
}

func (d *Diff) add(sign string, lines, others []string) {
	for i, text := range lines {
		line := Line{Sign: sign, Text: text}
		if len(others) == len(lines) {
			line.other = others[i]
		}
		*d = append(*d, line)
	}
}

// keep adds those of some unchanged lines that are near a change.
func (d *Diff) keep(lines []string, followsChange, precedesChange bool) {
	start, end := 0, len(lines)
	if followsChange {
		start = contextLines
	}
	if precedesChange {
		end -= contextLines
	}
	if end-start <= contextLines {
		d.add(" ", lines, nil)
		return
	}
	d.add(" ", lines[:start], nil)
	d.add("@", []string{usage.Count(end-start, "unchanged line")}, nil)
	d.add(" ", lines[end:], nil)
}

func (d Diff) lines() []string {
	lines := make([]string, len(d))
	for i, line := range d {
		if lines[i] = line.Sign + line.Text; line.Sign == "@" {
			lines[i] = fmt.Sprintf("@@ %s @@", line.Text)
		}
	}
	return lines
}

// MarshalText spells the diff as git does.
func (d Diff) MarshalText() ([]byte, error) { return []byte(strings.Join(d.lines(), "\n")), nil }

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pN_]+|.`) })

// Parts returns the line as it is shown: its start, the words that have changed, and its end.
// A line that has little in common with another is all start.
func (l Line) Parts() [3]string {
	text := shownLine(l.Text)
	if l.other == "" {
		return [3]string{text}
	}
	words := word().FindAllString(strings.TrimSuffix(text, ","), -1)
	changed := lcs.DiffLines(words, word().FindAllString(strings.TrimSuffix(shownLine(l.other), ","), -1))
	if len(changed) == 0 {
		return [3]string{text}
	}
	start, end := len(strings.Join(words[:changed[0].Start], "")), len(strings.Join(words[:changed[len(changed)-1].End], ""))
	if end-start > len(text)*2/3 {
		return [3]string{text}
	}
	return [3]string{text[:start], text[start:end], text[end:]}
}
