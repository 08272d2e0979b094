package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// The page and the Markdown show this much of a cell. JSON has it all.
const (
	maxFindings = 5
	maxWitness  = 2000 // characters
)

// A Badge is a verdict as a word and a sign, so that it needs no colour.
type Badge struct{ Tone, Sign, Text string }

func good(text string) Badge    { return Badge{"good", "✓", text} }
func careful(text string) Badge { return Badge{"care", "→", text} }
func unsure(text string) Badge  { return Badge{"care", "?", text} }
func bad(text string) Badge     { return Badge{"bad", "✗", text} }

func badge(outcome compat.Outcome, safe, unknown, breaks string) Badge {
	switch outcome {
	case compat.Safe:
		return good(safe)
	case compat.Breaks:
		return bad(breaks)
	}
	return unsure(unknown)
}

// Badge is the cell's verdict on data.
func (c Cell) Badge() Badge { return badge(c.Verdict, "safe", "unknown", "breaks") }

// Remark gives the verdict of the registry's rules where it is not what the badge suggests.
func (c Cell) Remark() string {
	switch breaks := c.Verdict == compat.Breaks; {
	case c.Refused && !breaks:
		return "registry refuses"
	case !c.Refused && breaks:
		return "registry accepts"
	}
	return ""
}

// Title says the cell's verdict in a sentence.
func (c Cell) Title() string {
	if c.Verdict == compat.Safe {
		return fmt.Sprintf("v%d reads data of v%d, but the registry's rules refuse the pair", c.Reader, c.Writer)
	}
	return fmt.Sprintf("v%d %s data of v%d", c.Reader, failsToRead(c.Verdict), c.Writer)
}

// Shown returns the first findings.
func (c Cell) Shown() []compat.Finding { return c.Findings[:min(len(c.Findings), maxFindings)] }

// More says how many findings are not shown, if any.
func (c Cell) More() string {
	if len(c.Findings) <= maxFindings {
		return ""
	}
	return "And " + usage.Count(len(c.Findings)-maxFindings, "more finding") + ", which --json lists."
}

func failsToRead(outcome compat.Outcome) string {
	if outcome == compat.Breaks {
		return "cannot read all"
	}
	return "may not read all"
}

// Badge is the health as a word and a sign.
func (h Health) Badge() Badge {
	switch h {
	case Broken:
		return bad(string(h))
	case AtRisk:
		return Badge{"care", "!", string(h)}
	case Sound:
		return good(string(h))
	}
	return Badge{"plain", "–", string(h)}
}

// Assurance says what is known of a subject that has no breaks.
func (c *Contract) Assurance() string {
	switch undeclared := c.UndeclaredReaders(); {
	case c.Now == Sound:
		return "Every declared reader can read all that is written."
	case len(undeclared) > 0:
		return "No break is known, but no bundle declares the own version of " + usage.List(undeclared) + "."
	}
	return "To judge this subject, declare its producers and consumers."
}

// OrderBadge is the order of the rollout.
func (r Rollout) OrderBadge() Badge {
	switch r.Order {
	case EitherOrder:
		return good(string(r.Order))
	case NewSubject:
		return bad(string(r.Order))
	case NotProved:
		return unsure(string(r.Order))
	}
	return careful(string(r.Order))
}

// RollbackBadge says whether a rollback is safe once the new version has written data.
func (r Rollout) RollbackBadge() Badge { return badge(r.Rollback, "safe", "not proved", "unsafe") }

// Advice says how to roll out, and who must move.
func (r Rollout) Advice() string {
	var advice string
	switch r.Order {
	case EitherOrder:
		return fmt.Sprintf("v%d reads the data of %s, and the other way round, so producers and consumers may move in any order.", r.To, names(r.From))
	case ConsumersFirst:
		advice = fmt.Sprintf("Move every consumer of %s to v%d before any producer writes it.", names(r.Unable), r.To)
	case ProducersFirst:
		advice = fmt.Sprintf("Move every producer to v%d, and let consumers finish the stored messages of %s before they move.", r.To, names(r.Unreadable))
	case NewSubject:
		advice = fmt.Sprintf("Data breaks in both directions, so no order is safe. Publish v%d under a new subject and topic.", r.To)
	case NotProved:
		advice = "Neither direction is proved safe. Check the findings before you choose an order."
	}
	if len(r.NotCompared) > 0 {
		advice += fmt.Sprintf(" Not compared: %s.", names(r.NotCompared))
	}
	if len(r.Producers) > 0 {
		advice += fmt.Sprintf(" Still writing the old data: %s.", usage.List(r.Producers))
	}
	if len(r.Consumers) > 0 {
		advice += fmt.Sprintf(" Still built against an old version: %s.", usage.List(r.Consumers))
	}
	if len(r.Undeclared) > 0 {
		advice += fmt.Sprintf(" Own version unknown: %s.", usage.List(r.Undeclared))
	}
	return advice
}

// Reservation names the versions that could change the advice, if there are any.
func (r Rollout) Reservation() string {
	if len(r.Uncounted) == 0 {
		return ""
	}
	return fmt.Sprintf("This leaves out %s, whose use is not known.", names(r.Uncounted))
}

// RollbackAdvice says what can be rolled back once the new version has written data.
func (r Rollout) RollbackAdvice() string {
	if r.Rollback == compat.Safe {
		advice := fmt.Sprintf("Data of v%d stays readable by %s.", r.To, names(r.From))
		if r.Backward != compat.Safe {
			advice += " Roll consumers back before producers."
		}
		return advice
	}
	advice := fmt.Sprintf("Once v%d has written data, %s %s of it.", r.To, names(r.Unable), failsToRead(r.Rollback))
	if r.Backward == compat.Safe {
		advice += fmt.Sprintf(" Producers can go back; consumers must stay on v%d while those messages are stored.", r.To)
	}
	return advice
}

// names spells versions for a sentence, and a run of them as a range.
func names(numbers []int) string {
	var words []string
	for start := 0; start < len(numbers); {
		end := start
		for end+1 < len(numbers) && numbers[end+1] == numbers[end]+1 {
			end++
		}
		if end-start < 2 {
			end = start
			words = append(words, "v"+strconv.Itoa(numbers[start]))
		} else {
			words = append(words, fmt.Sprintf("v%d–v%d", numbers[start], numbers[end]))
		}
		start = end + 1
	}
	return usage.List(words)
}

// Tally counts the subject's versions, and those that somebody needs.
func (c *Contract) Tally() string {
	needed := len(slices.DeleteFunc(slices.Clone(c.Versions), func(v *usage.Version) bool { return !v.Needed() }))
	if needed == 0 {
		return strconv.Itoa(len(c.Versions))
	}
	return fmt.Sprintf("%d of %d needed", needed, len(c.Versions))
}

// Facts returns the subject's type, mode and active version.
func (c *Contract) Facts() string {
	var facts []string
	for _, v := range slices.Backward(c.Versions) {
		if v.Type != "" {
			facts = append(facts, string(v.Type))
			break
		}
	}
	if c.Compatibility != "" {
		facts = append(facts, c.Compatibility)
	}
	if c.Active != 0 {
		facts = append(facts, fmt.Sprintf("v%d is active", c.Active))
	}
	return strings.Join(facts, " · ")
}

// HasUnused reports whether a version is unused that is not yet retired.
func (c *Contract) HasUnused() bool {
	return slices.ContainsFunc(c.Versions, func(v *usage.Version) bool {
		return v.Status == usage.Unused && v.State == "" && !v.Deleted && v.Number != c.Active
	})
}

// count returns how many contracts pass a test.
func (r *Report) count(test func(*Contract) bool) int {
	return len(slices.DeleteFunc(slices.Clone(r.Contracts), func(c *Contract) bool { return !test(c) }))
}

func (r *Report) having(h Health) int { return r.count(func(c *Contract) bool { return c.Now == h }) }

// Now is the health of the subject that is worst off.
func (r *Report) Now() Health {
	for _, h := range []Health{Broken, AtRisk, NotKnown} {
		if r.having(h) > 0 {
			return h
		}
	}
	return Sound
}

// Headline says what is broken now, in a few words.
func (r *Report) Headline() string {
	switch broken, atRisk := r.having(Broken), r.having(AtRisk); {
	case broken > 0 && atRisk > 0:
		return fmt.Sprintf("Broken now: %s, and %d more at risk", usage.Count(broken, "subject"), atRisk)
	case broken > 0:
		return "Broken now: " + usage.Count(broken, "subject")
	case atRisk > 0:
		return "At risk now: " + usage.Count(atRisk, "subject")
	case r.having(NotKnown) > 0:
		return "Nothing is known to be broken now"
	}
	return "Nothing is broken now"
}

// Coverage says how much of the report the headline cannot speak for, if any.
func (r *Report) Coverage() string {
	unknown := r.having(NotKnown)
	if unknown == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %s cannot be judged in full, since not all producers and consumers are declared in schemacar.yaml.", unknown, usage.Count(len(r.Contracts), "subject"))
}

// Owners returns the owners of the subjects, sorted.
func (r *Report) Owners() (owners []string) {
	for _, c := range r.Contracts {
		if c.Owner != "" {
			owners = append(owners, c.Owner)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

// Summary counts the subjects, and those that need care.
func (r *Report) Summary() string {
	return fmt.Sprintf("%s from %s. The order of rollout matters for %d.", usage.Count(len(r.Contracts), "subject"), r.Origin, r.count((*Contract).NeedsCare))
}

// witness spells a witness for people, with no character that could hide another.
func witness(value json.RawMessage) string {
	const fitsALine = 72
	var text bytes.Buffer
	if len(value) <= fitsALine || json.Indent(&text, value, "", "  ") != nil {
		text.Write(value)
	}
	if characters := []rune(text.String()); len(characters) > maxWitness {
		return terminal.Lines(string(characters[:maxWitness])) + "\n… (--json has all of it)"
	}
	return terminal.Lines(text.String())
}
