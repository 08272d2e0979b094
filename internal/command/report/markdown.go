package report

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// maxMarkdown leaves room below the 65,536 characters of a comment on GitHub.
const maxMarkdown = 60_000

// maxMarkdownLines is how much of a schema or a change the Markdown shows.
const maxMarkdownLines = 60

// Markdown returns the report for a pull request. What is broken comes first, then the
// subjects that need care, and what would not fit in a comment is counted instead.
func (r *Report) Markdown(ctx context.Context) string {
	var head strings.Builder
	fmt.Fprintf(&head, "## Schema contracts\n\n**%s %s.** %s\n\n", r.Now().Badge().Sign, r.Headline(), prose(r.Coverage()))
	if shown := fill(&head, maxMarkdown/4, r.Breaks, breakItem); shown < len(r.Breaks) {
		fmt.Fprintf(&head, "- And %d more, which `--json` lists.\n", len(r.Breaks)-shown)
	}
	fmt.Fprintf(&head, "\n%s\n\nUsage: %s %s\n\n", prose(r.Summary()), prose(r.Basis()), usage.Caveat)
	for _, notice := range r.Notices() {
		fmt.Fprintf(&head, "> **Warning:** %s\n\n", prose(notice))
	}
	contracts := r.mostUrgentFirst()
	head.WriteString("| Subject | Owner | Versions | Now | Newest rolls out | Rollback |\n| --- | --- | --- | --- | --- | --- |\n")
	rows := fill(&head, maxMarkdown*2/3, contracts, summaryRow)
	sections := fill(&head, maxMarkdown, contracts[:rows], func(c *Contract) string { return r.section(c) + r.changes(ctx, c) })
	if sections < len(contracts) {
		fmt.Fprintf(&head, "\nTo fit in a comment, this lists %d of %d subjects, and gives details of %d. Choose some with `--subject`, or see the HTML report.\n", rows, len(contracts), sections)
	}
	return head.String()
}

// fill writes a part for each item until the limit, and returns how many it wrote.
func fill[Item Break | *Contract](text *strings.Builder, limit int, items []Item, part func(Item) string) int {
	for i, item := range items {
		next := part(item)
		if text.Len()+len(next) > limit {
			return i
		}
		text.WriteString(next)
	}
	return len(items)
}

func breakItem(b Break) string {
	item := fmt.Sprintf("- **%s** %s: %s\n", b.Health.Badge(), code(b.Subject), prose(b.Message))
	if b.Finding != nil {
		item += fmt.Sprintf("  - At %s: %s.\n", code(b.Finding.Path), prose(b.Finding.Message))
	}
	return item + "  - **Next:** " + prose(b.Advice) + "\n"
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func (b Badge) String() string { return b.Sign + " " + b.Text }

func summaryRow(c *Contract) string {
	order, rollback := "-", "-"
	if newest := c.Newest(); newest != nil {
		order, rollback = newest.OrderBadge().String(), newest.RollbackBadge().String()
	}
	return row(code(c.Name), prose(c.Owner), c.Tally(), c.Now.Badge().String(), order, rollback)
}

func (r *Report) section(c *Contract) string {
	c = c.Unpacked()
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n", code(c.Name))
	if facts := c.Facts(); facts != "" {
		fmt.Fprintf(&text, "Contract: %s\n\n", prose(facts))
	}
	if newest := c.Newest(); newest != nil {
		fmt.Fprintf(&text, "- **Rollout of v%d: %s.** %s\n- **Rollback: %s.** %s\n\n",
			newest.To, newest.Order, prose(strings.TrimSpace(newest.Advice()+" "+newest.Reservation())), newest.RollbackBadge().Text, newest.RollbackAdvice())
	}
	text.WriteString("| Version | Status | Users | Notes |\n| --- | --- | --- | --- |\n")
	for _, v := range slices.Backward(c.Versions) {
		var users, notes []string
		for _, u := range v.Users {
			users = append(users, prose(u.String()))
		}
		if v.Note != "" {
			notes = append(notes, prose(v.Note))
		}
		for _, ref := range v.References {
			notes = append(notes, fmt.Sprintf("refers to %s v%d", code(ref.Subject), ref.Version))
		}
		version := strings.Join(append([]string{fmt.Sprintf("v%d", v.Number)}, r.Marks(c.Subject, v)...), ", ")
		text.WriteString(row(version, string(v.Status), cmp.Or(strings.Join(users, "<br>"), prose(v.Reason)), strings.Join(notes, "<br>")))
	}
	if len(c.Compared) > 1 {
		text.WriteString("\n" + matrix(c))
	}
	if problems := c.Problems(); len(problems) > 0 {
		text.WriteString("\n<details><summary>Findings and witnesses</summary>\n" + findings(problems) + "\n</details>\n")
	}
	return text.String()
}

// changes shows the newest schema and what each compared version has changed, up to a share of the comment.
func (r *Report) changes(ctx context.Context, c *Contract) string {
	var text strings.Builder
	for _, number := range slices.Backward(c.Compared) {
		t, part := r.text(ctx, c, c.Version(number)), ""
		if text.Len() == 0 {
			part = fmt.Sprintf("\n**Schema of v%d**\n%s", number, block("", t.Lines))
		}
		if t.Change != nil && len(t.Change.Diff) > 0 {
			part += fmt.Sprintf("\n**Change from v%d to v%d**\n%s", t.Change.From, number, block("diff", t.Change.Diff.lines()))
		}
		if text.Len()+len(part) > maxMarkdown/6 {
			fmt.Fprintf(&text, "\nThe HTML report has v%d and those before it.\n", number)
			break
		}
		text.WriteString(part)
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n<details><summary>Schema and changes</summary>\n" + text.String() + "\n</details>\n"
}

// block sets users' lines as code, within a fence that none of them can close.
func block(language string, lines []string) string {
	text, fence := shownLines(lines, maxMarkdownLines), "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return "\n" + fence + language + "\n" + text + "\n" + fence + "\n"
}

func matrix(c *Contract) string {
	header := []string{"Reader ↓ Writer →"}
	for _, number := range c.Compared {
		header = append(header, fmt.Sprintf("v%d", number))
	}
	text := row(header...) + row(slices.Repeat([]string{"---"}, len(header))...)
	for i, cells := range c.Matrix {
		words := []string{"**" + header[i+1] + "**"}
		for _, cell := range cells {
			switch {
			case cell.Reader == cell.Writer:
				words = append(words, "same")
			case cell.Remark() != "":
				words = append(words, cell.Badge().String()+", "+cell.Remark())
			default:
				words = append(words, cell.Badge().String())
			}
		}
		text += row(words...)
	}
	if left := c.LeftOut(); len(left) > 0 {
		text += "\nNot compared: " + names(left) + ".\n"
	}
	return text
}

// findings stops at a share of the comment, so that one subject cannot fill it.
func findings(problems []Cell) string {
	var text strings.Builder
	for i, cell := range problems {
		if text.Len() > maxMarkdown/6 {
			fmt.Fprintf(&text, "\nThe HTML report has %s.\n", usage.Count(len(problems)-i, "more pair"))
			break
		}
		fmt.Fprintf(&text, "\n**%s**\n", cell.Title())
		for _, f := range cell.Shown() {
			fmt.Fprintf(&text, "\nAt %s: %s.\n", code(f.Path), prose(f.Message))
			if f.Witness != nil {
				// No line of JSON can begin with a backtick, and so end the block.
				fmt.Fprintf(&text, "\n```json\n%s\n```\n", witness(f.Witness))
			}
		}
		if more := cell.More(); more != "" {
			text.WriteString("\n" + more + "\n")
		}
	}
	return text.String()
}

// code sets users' text as code, where no renderer makes a link or a mention
// of it. What could end a code span or a table's cell is spelled as an entity.
func code(text string) string {
	text = terminal.Line(text)
	if text != "" && text == strings.TrimSpace(text) && !strings.ContainsAny(text, "`|\\<>&") {
		return "`" + text + "`"
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "&#%d;", r)
		}
	}
	return "<code>" + escaped.String() + "</code>"
}

// plainWord matches a word that Markdown leaves as it is, with the punctuation around it.
var plainWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[("']*(-*[\pL\pN]+([-_'–][\pL\pN]+)*|\d+:\d+|·)?[)"'.,;:?%]*$`)
})

// prose is for users' text that does not begin a line. It sets as code each word that Markdown could act on.
func prose(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		if !plainWord().MatchString(word) {
			bare := strings.TrimRight(word, ".,;")
			if inner, ok := strings.CutPrefix(bare, "("); ok && strings.HasSuffix(inner, ")") {
				words[i] = "(" + code(inner[:len(inner)-1]) + ")" + word[len(bare):]
			} else {
				words[i] = code(bare) + word[len(bare):]
			}
		}
	}
	return strings.Join(words, " ")
}
