package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart paints its own background, since an image cannot know the colour of the page.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">
<title>Requests a second and CPU time a request, for schemacar and its peers</title>
<rect x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="8" fill="#f6f8fa" stroke="#d0d7de"/>
`

// chart draws two panels of bars, with a row for each contender.
func chart(contenders []*contender) string {
	const width, top, rowHeight, labels, panelWidth, longestBar = 860, 66, 32, 260, 300, 200
	rows := slices.SortedFunc(slices.Values(contenders), func(a, b *contender) int { return cmp.Compare(b.rate(), a.rate()) })
	height := top + rowHeight*len(rows) + 12
	var svg strings.Builder
	fmt.Fprintf(&svg, chartHead, width, height, width-1, height-1)
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	for i, c := range rows {
		name := c.name
		if c.source != "" {
			name = "schemacar, " + name
		}
		text(labels-12, top+i*rowHeight+16, ` text-anchor="end"`, name)
	}
	for column, panel := range []struct {
		title, hint string
		value       func(*contender) float64
		label       func(*contender) string
	}{
		{"Requests a second", "on one core; more is better", (*contender).rate, func(c *contender) string { return count(c.rate()) }},
		{"CPU time a request", "less is better", func(c *contender) float64 { return float64(c.cpu()) }, func(c *contender) string { return micros(c.cpu()) }},
	} {
		x, most := labels+column*panelWidth, slices.Max(sorted(rows, panel.value))
		text(x, 30, ` font-weight="600"`, panel.title)
		text(x, 49, ` font-size="12" fill="#59636e"`, panel.hint)
		for i, c := range rows {
			y, length, colour := top+i*rowHeight, int(longestBar*panel.value(c)/most), "#8c959f"
			if c.source != "" {
				colour = "#0969da"
			}
			fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"22\" rx=\"2\" fill=\"%s\"/>\n", x, y, length, colour)
			text(x+length+8, y+16, "", panel.label(c))
		}
	}
	return svg.String() + "</svg>\n"
}
