package report

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

// These keep a page quick to open. The subjects that need care get their share first, and JSON has everything.
const (
	maxPageDetails  = 24 << 20 // bytes of HTML under the subjects' rows
	maxPageTexts    = 8 << 20  // bytes of schemas and changes, before they are made HTML
	maxSubjectTexts = 1 << 20
	maxSchemaLines  = 2000
	maxChangeLines  = 500
	maxPageBreaks   = 1000 // at the top of the page
)

//go:embed page.html subject.html page.css page.js
var pageFiles embed.FS

// indents would be a third of a large report. A browser hashes a script with LF line ends, whatever the checkout had.
var indents = regexp.MustCompile(`(?m)^ +|\r`)

// markup is all that needs an escape between tags. The template would spell each quote as
// an entity too, which makes a schema half as long again, and slow for a browser to read.
var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;")

// namePart ends where a long name may wrap.
var namePart = regexp.MustCompile(`[^./]*[./]?`)

func pageFile(name string) string {
	text, _ := pageFiles.ReadFile(name) // it is built in
	return indents.ReplaceAllString(string(text), "")
}

// WriteHTML writes one page that loads nothing, and that can be read with scripts off.
func (r *Report) WriteHTML(ctx context.Context, w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"text": terminal.Line, "witness": witness, "names": names, "anchor": anchor, "keywords": keywords, "count": usage.Count,
		"source": func(text string) template.HTML { return template.HTML(markup.Replace(text)) },
		"parts":  func(name string) []string { return namePart.FindAllString(terminal.Line(name), -1) },
		"listed": func(subject string) bool { return r.Subject(subject) != nil },
	}).Parse(pageFile("subject.html") + pageFile("page.html"))
	if err != nil {
		return err
	}
	opened, err := r.details(ctx, page)
	if err != nil {
		return err
	}
	style, script := pageFile("page.css"), pageFile("page.js")
	return page.Execute(w, struct {
		*Report
		Policy    string
		Style     template.CSS
		Script    template.JS
		Leading   []Break
		Details   details
		Workloads []*workload
	}{
		r, fmt.Sprintf("default-src 'none'; base-uri 'none'; img-src data:; style-src %s; script-src %s", hash(style), hash(script)),
		template.CSS(style), template.JS(script), r.Breaks[:min(len(r.Breaks), maxPageBreaks)], opened, r.workloads(),
	})
}

// A sheet is what the page shows of a subject that is open.
type sheet struct {
	*Contract
	Recent, Older []panel // newest first
	lacksTexts    bool
}

// A panel is one version on a sheet.
type panel struct {
	*usage.Version
	Subject string
	Marks   []string
	Rollout *Rollout
	Text    *Text
	Schema  string
	Diff    Diff
	Open    bool // the newest version, and the newer one of the worst break
	NoRoom  bool
}

// details is the HTML under each subject's row, for as many as the page has room for.
type details struct {
	HTML       map[string]template.HTML
	LacksTexts bool
}

func (r *Report) details(ctx context.Context, page *template.Template) (details, error) {
	d, room, textRoom := details{HTML: map[string]template.HTML{}}, maxPageDetails, maxPageTexts
	for _, c := range r.mostUrgentFirst() {
		if room <= 0 || ctx.Err() != nil {
			break
		}
		s, used := r.sheet(ctx, c, min(textRoom, maxSubjectTexts))
		var html strings.Builder
		if err := page.ExecuteTemplate(&html, "sheet", s); err != nil {
			return d, err
		}
		d.LacksTexts = d.LacksTexts || s.lacksTexts
		d.HTML[c.Name], room, textRoom = template.HTML(html.String()), room-html.Len(), textRoom-used
	}
	return d, ctx.Err()
}

// sheet adds schemas until they fill the room, and returns their size.
func (r *Report) sheet(ctx context.Context, c *Contract, room int) (s sheet, used int) {
	s.Contract = c.Unpacked()
	for i, v := range slices.Backward(c.Versions) {
		p := panel{Version: v, Subject: c.Name, Marks: r.Marks(c.Subject, v)}
		p.Open = i == len(c.Versions)-1 || len(c.Breaks) > 0 && v.Number == max(c.Breaks[0].Reader, c.Breaks[0].Writer)
		if at := slices.IndexFunc(c.Rollouts, func(r Rollout) bool { return r.To == v.Number }); at > 0 {
			p.Rollout = &c.Rollouts[at]
		}
		if c.matters(v) || slices.Contains(c.Compared, v.Number) {
			s.Recent = append(s.Recent, p)
		} else {
			s.Older = append(s.Older, p)
		}
	}
	for _, panels := range [][]panel{s.Recent, s.Older} {
		for i := range panels {
			if used >= room {
				panels[i].NoRoom, s.lacksTexts = true, true
			} else {
				used += panels[i].show(r.text(ctx, c, panels[i].Version))
			}
		}
	}
	return s, used
}

// show puts as much of a text on the panel as one may have, and returns its size.
func (p *panel) show(t *Text) (size int) {
	if p.Text = t; t == nil {
		return 0
	}
	p.Schema = shownLines(t.Lines, maxSchemaLines)
	if t.Change != nil {
		if p.Diff = t.Change.Diff; len(p.Diff) > maxChangeLines {
			p.Diff = append(p.Diff[:maxChangeLines], Line{Sign: "@", Text: moreLines(len(p.Diff) - maxChangeLines)})
		}
	}
	for _, line := range p.Diff {
		size += min(len(line.Text), maxLine)
	}
	return size + len(p.Schema)
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// anchor spells a name for an id on the page. It is the same in every report, so a link stays good.
func anchor(name string) string {
	var id []byte
	for _, b := range []byte(name) {
		if b == '-' || b == '.' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' {
			id = append(id, b)
		} else {
			id = fmt.Appendf(id, "_%02x", b)
		}
	}
	return string(id)
}

// keywords is what a search finds a subject by.
func keywords(c *Contract) string {
	words := []string{c.Name, c.Owner}
	for _, v := range c.Versions {
		words = append(words, v.Note, string(v.Type), string(v.ID))
		for _, u := range v.Users {
			words = append(words, u.Workload)
		}
		for _, ref := range v.References {
			words = append(words, ref.Subject)
		}
	}
	slices.Sort(words)
	return terminal.Line(strings.TrimSpace(strings.Join(slices.Compact(words), " ")))
}
