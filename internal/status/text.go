package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

const (
	shown = 5 // of each list
	width = 100
)

// Text returns the status for a person: the verdict first, and of each list only its start.
func (s Status) Text() string {
	var p page
	p.readiness(s.Readiness)
	p.Line("")
	p.registry(s)
	p.bundles(s)
	section(&p, "Pins below the registry's latest", s.LaggingPins, func(pin Pin) {
		p.Line("  %s is pinned to version %d, and the latest is %d", pin.Subject, pin.Pinned, pin.Latest)
	})
	section(&p, "Recent refusals", s.Refusals, func(r Refusal) {
		p.Line("  %s", strings.TrimSpace(fmt.Sprintf("%s got %d %s, last %s", r.Request, r.Status, times(r.Count), humanize.Time(r.Last))))
		p.wrapped("    ", r.Cause+" "+r.Next)
	})
	return p.String()
}

// Summary returns the gap on one line.
func (g Gap) Summary() string {
	return fmt.Sprintf("%s. %s %s", english.OxfordWordSeries(first(g.Examples, g.Count, 2), "and"), g.Why, g.Next)
}

// first returns the first few of some names, and then how many more there are of count.
func first(names []string, count, few int) []string {
	names = slices.Clone(names[:min(len(names), few)])
	if count > len(names) {
		names = append(names, fmt.Sprintf("%d more", count-len(names)))
	}
	return names
}

func times(count int64) string {
	if count == 1 {
		return "once"
	}
	return humanize.Comma(count) + " times"
}

func moment(t time.Time) string {
	return fmt.Sprintf("%s (%s)", t.UTC().Format("2006-01-02 15:04 UTC"), humanize.Time(t))
}

type page struct{ terminal.Page }

func (p *page) wrapped(indent, text string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(indent+line+word) > width {
			p.Line("%s%s", indent, strings.TrimSpace(line))
			line = ""
		}
		line += word + " "
	}
	p.Line("%s%s", indent, strings.TrimSpace(line))
}

func section[T any](p *page, title string, items []T, add func(T)) {
	if len(items) == 0 {
		return
	}
	p.Line("")
	p.Line("%s:", title)
	for _, item := range items[:min(len(items), shown)] {
		add(item)
	}
	if len(items) > shown {
		p.Line("  and %d more; --json lists them", len(items)-shown)
	}
}

func (p *page) readiness(r Readiness) {
	switch r.Verdict {
	case Ready:
		p.Line("Ready: a new pod would start with the registry down.")
		p.wrapped("  ", fmt.Sprintf("The bundles answer all that this pod has asked since %s: %s.", moment(r.Since), english.Plural(r.Requests, "different request", "")))
		if !r.Until.IsZero() {
			p.wrapped("  ", fmt.Sprintf("That holds until %s, when an unpinned answer passes --max-stale.", moment(r.Until)))
		}
	case NotReady:
		p.Line("Not ready: a new pod would fail with the registry down.")
	default:
		p.Line("Unknown: this sidecar cannot tell whether a new pod would start with the registry down.")
	}
	if r.Verdict == "" {
		p.Line("  It is of a release that does not check; upgrade it.")
	}
	for _, gap := range r.Gaps {
		p.Line("")
		p.wrapped("  ", gap.Why)
		for _, example := range gap.Examples[:min(len(gap.Examples), shown)] {
			p.Line("    %s", example)
		}
		if gap.Count > shown {
			p.Line("    and %d more", gap.Count-shown)
		}
		p.wrapped("  ", gap.Next)
	}
	if len(r.Gaps) > 0 && len(r.Notes) > 0 {
		p.Line("")
	}
	for _, note := range r.Notes {
		p.wrapped("  ", note)
	}
}

func (p *page) registry(s Status) {
	state := map[string]string{"up": "up", "down": "down", "none": "no --upstream, so the bundles are all of it"}[s.Upstream]
	if s.DataLost {
		state = "it has lost data; restore it with `schemacar bundle restore`"
	}
	p.Line("Registry %s: %s", s.Registry, state)
	if s.Upstream == "down" && slices.ContainsFunc(s.Readiness.Gaps, func(gap Gap) bool { return gap.Pullable }) {
		p.wrapped("  ", "A pull needs the registry. Until it is back, keep the running pods, and release a mirror or another bundle that has what is listed.")
	}
	var ids []string
	for _, id := range s.Drift {
		ids = append(ids, strings.TrimSuffix(fmt.Sprintf("%s in %s", id.ID, id.Context), " in ."))
	}
	if len(ids) > 0 {
		p.wrapped("  ", fmt.Sprintf("It has given bundled ids to other schemas: %s. This pod refuses them, and a new pod in an outage would not know.",
			english.OxfordWordSeries(first(ids, len(ids), shown), "and")))
	}
	used := []string{english.Plural(len(s.Used.Subjects), "subject", ""), english.Plural(len(s.Used.IDs), "id", "")}
	if n := len(s.Used.GUIDs); n > 0 {
		used = append(used, english.Plural(n, "GUID", ""))
	}
	if n := len(s.Used.Topics); n > 0 {
		used = append(used, english.Plural(n, "topic", ""))
	}
	p.Line("In use: %s", english.WordSeries(used, "and"))
}

func (p *page) bundles(s Status) {
	if len(s.Bundles) == 0 {
		p.Line("Bundles: none")
	}
	section(p, "Bundles", s.Bundles, func(b Bundle) {
		line := fmt.Sprintf("%s, sequence %d: %s, read from the registry %s", b.Name, b.Sequence, english.Plural(b.Versions, "version", ""), humanize.Time(b.Observed))
		if !b.Expires.IsZero() {
			line += map[bool]string{true: ", expired ", false: ", expires "}[time.Now().After(b.Expires)] + humanize.Time(b.Expires)
		}
		p.Line("  %s", line)
	})
	var failed []string
	for _, source := range s.Sources {
		if source.Error != "" {
			failed = append(failed, source.Source+": "+source.Error)
		}
	}
	section(p, "Sources that fail to load", failed, func(failure string) { p.wrapped("  ", failure) })
}
