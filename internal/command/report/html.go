package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // the page is built into the binary
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/internal/text/terminal"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// WriteHTML writes one page that loads nothing, and that can be read with scripts off.
func (r *Report) WriteHTML(w io.Writer) error {
	// A browser hashes the text with LF line ends, whatever the checkout had.
	style, script := strings.ReplaceAll(pageCSS, "\r", ""), strings.ReplaceAll(pageJS, "\r", "")
	// The template's own indents would be a third of a large report.
	source := regexp.MustCompile(`(?m)^ +`).ReplaceAllString(pageHTML, "")
	page, err := template.New("page").Funcs(template.FuncMap{
		"text": terminal.Line, "witness": witness, "names": names, "anchor": anchor, "keywords": keywords,
		"marks":  func(c *Contract, v *usage.Version) []string { return r.Marks(c.Subject, v) },
		"listed": func(subject string) bool { return r.Subject(subject) != nil },
		"newestFirst": func(versions []*usage.Version) []*usage.Version {
			versions = slices.Clone(versions)
			slices.Reverse(versions)
			return versions
		},
	}).Parse(source)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		*Report
		Policy       string
		Style        template.CSS
		Script       template.JS
		Workloads    []*workload
		Care, Unused int
	}{
		r, fmt.Sprintf("default-src 'none'; base-uri 'none'; img-src data:; style-src %s; script-src %s", hash(style), hash(script)),
		template.CSS(style), template.JS(script), r.workloads(), r.count((*Contract).NeedsCare), r.count((*Contract).HasUnused),
	})
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// anchor is a subject's id on the page. It is the same in every report, so a link stays good.
func anchor(subject string) string {
	id := []byte("s-")
	for _, b := range []byte(subject) {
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
		words = append(words, v.Note, string(v.Type))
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

// A workload is the report seen from the side of one user.
type workload struct {
	Name  string
	Roles [3][]holding // writer, reader, unknown
}

type holding struct {
	Subject  string
	Versions []int
}

func (r *Report) workloads() []*workload {
	byName := map[string]*workload{}
	for _, c := range r.Contracts {
		for _, v := range c.Versions {
			for _, u := range v.Users {
				byName[u.Workload] = cmp.Or(byName[u.Workload], &workload{Name: u.Workload})
				held := &byName[u.Workload].Roles[slices.Index([]usage.Role{usage.Writer, usage.Reader, usage.Either}, u.Role)]
				if len(*held) == 0 || (*held)[len(*held)-1].Subject != c.Name {
					*held = append(*held, holding{Subject: c.Name})
				}
				last := &(*held)[len(*held)-1]
				last.Versions = append(last.Versions, v.Number)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *workload) int { return cmp.Compare(a.Name, b.Name) })
}
