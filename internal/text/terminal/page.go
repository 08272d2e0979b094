package terminal

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// A Page is text that is safe to print: whatever is added to it stays on its line.
type Page struct{ strings.Builder }

// Line adds a line.
func (p *Page) Line(format string, args ...any) {
	p.WriteString(Line(fmt.Sprintf(format, args...)) + "\n")
}

// Table adds a line for each row, with the columns aligned.
func (p *Page) Table(rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, Line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.Line("%s", strings.TrimRight(line, " \n"))
	}
}
