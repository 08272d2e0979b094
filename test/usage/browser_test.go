//go:build external

package usage_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

func startBrowser(t *testing.T) *rod.Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	chromium := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update")
	address, err := chromium.Launch()
	if err != nil {
		t.Fatal(err)
	}
	browser := rod.New().ControlURL(address).NoDefaultDevice().MustConnect()
	t.Cleanup(func() {
		if browser.Close() != nil {
			chromium.Kill()
		}
		chromium.Cleanup()
	})
	return browser
}

type page struct {
	*rod.Page
	t *testing.T
}

// open shows a file, and fails the test if the page loads anything else, or has an error or a dialog.
func open(t *testing.T, browser *rod.Browser, path string, scripts bool) page {
	t.Helper()
	p := browser.MustPage().WithPanic(func(failure any) { t.Fatal(failure) }).Timeout(2*harness.Patience).MustSetViewport(1200, 800, 1, false)
	file, _, _ := strings.Cut("file://"+path, "#")
	var trouble atomic.Value
	go p.EachEvent(
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, file) && e.Request.URL != "data:," {
				trouble.Store("a request for " + e.Request.URL)
			}
		},
		func(e *proto.RuntimeExceptionThrown) { trouble.Store(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) { trouble.Store(e.Entry.Text) },
		func(e *proto.PageJavascriptDialogOpening) {
			trouble.Store("a dialog: " + e.Message)
			_ = proto.PageHandleJavaScriptDialog{}.Call(p) // only so that the test can go on
		},
	)()
	t.Cleanup(func() {
		if found := trouble.Load(); found != nil {
			t.Errorf("the page caused %s", found)
		}
	})
	if err := (proto.EmulationSetScriptExecutionDisabled{Value: !scripts}).Call(p); err != nil {
		t.Fatal(err)
	}
	loaded := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
	p.MustNavigate("file://" + path)
	loaded()
	return page{p, t}
}

// want compares a JavaScript expression, in which all(selector) lists the elements that can be seen.
func (p page) want(expression, want string) {
	p.t.Helper()
	got := p.MustEval(`() => { const all = (s) => [...document.querySelectorAll(s)].filter((e) => e.checkVisibility()); return String(` + expression + `) }`).Str()
	if got != want {
		p.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (p page) press(keys ...input.Key) {
	p.t.Helper()
	if err := p.Keyboard.Type(keys...); err != nil {
		p.t.Fatal(err)
	}
}

func (p page) emulateDark(media string) {
	p.t.Helper()
	dark := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
	if err := (proto.EmulationSetEmulatedMedia{Media: media, Features: dark}).Call(p); err != nil {
		p.t.Fatal(err)
	}
}

// cutOff lists the elements that pass the edge of the screen, or hide a part of what they hold.
const cutOff = `all("body *").filter((e) => e.getBoundingClientRect().right > innerWidth || e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML.slice(0, 80))`

func report(t *testing.T, flags []string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	harness.MustRun(t, story.Args(flags, "report", "--out", path)...)
	return path
}

// mixed returns a page on which one subject in a hundred is broken: its newest version is written too early.
func mixed(t *testing.T, count int) string {
	t.Helper()
	subjects := story.Many(count)
	for i := 3; i < count; i += 100 {
		s := subjects[fmt.Sprintf("topic-%03d-value", i)]
		s.Producers["early"], s.Versions[3].State = 4, ""
	}
	return report(t, story.Build(t, subjects))
}

func TestReportInBrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	large, small := mixed(t, 500), mixed(t, 4)
	// A closed subject has no innerText until it has been drawn.
	const focused, subjects = `document.activeElement`, `all(".subject h3").map((e) => e.textContent)`

	t.Run("500 subjects by keyboard alone", func(t *testing.T) {
		p := open(t, browser, large, true)
		p.want(`all("h1")[0].lastChild.data`, " Broken now: 5 subjects")
		p.want(`all(".message")[0].innerText`, "consumer-03, on v2, cannot read all data of v4, written by early.")
		p.want(`all(".message")[0].getBoundingClientRect().bottom < innerHeight`, "true")
		p.want(`[all(".break").length, all(".subject").length]`, "3,500")
		p.MustElement("#more").MustFocus()
		p.press(input.Enter)
		p.want(`[all(".break").length, `+focused+`.innerText]`, "5,topic-303-value")

		p.press(input.Slash)
		p.MustInsertText("TEAM-03 producer-03")
		p.want(subjects, "topic-003-value,topic-303-value")
		p.want(`all("h2 span, .workload h3").map((e) => e.innerText)`, "2 of 5,2 of 500,1 of 151,producer-03")
		p.press(input.ArrowDown, input.ArrowDown, input.Enter)
		p.want(`all(".subject[open] h3, .subject[open] .box h4").map((e) => e.innerText)`, "topic-303-value,Now ✗ broken,Rollout of v4 ✗ new subject,Rollback ✗ unsafe")
		p.want(`all("mark").map((e) => e.innerText)`, "string,long")
		p.press(input.Tab, input.Tab, input.Tab)
		p.want(focused+`.ariaLabel`, "breaks: v1 cannot read all data of v4")
		p.want(`getComputedStyle(`+focused+`).outlineStyle`, "solid")
		p.press(input.Enter)
		p.want(focused+`.innerText`, "✗ v1 cannot read all data of v4")
		p.want(focused+`.parentElement.querySelector("pre").checkVisibility()`, "true")
		p.want(focused+`.getBoundingClientRect().bottom < innerHeight`, "true")

		p.press(input.Escape, input.Slash, input.Tab, input.Tab, input.ArrowDown)
		p.want(`[all(".subject").length, location.hash]`, "5,#?show=broken")
		p.press(input.Escape, input.Slash)
		p.MustInsertText("field417")
		p.want(`all(".break, .subject, .workload, .empty").map((e) => e.innerText)`, "No subject matches.")
		p.press(input.Tab, input.Space)
		p.want(subjects, "topic-417-value")
	})
	t.Run("links", func(t *testing.T) {
		p := open(t, browser, large+"#?show=care&owner=team-07&q=producer-07", true)
		p.want(subjects, "topic-007-value,topic-307-value")
		p.want(`[...document.links].filter((a) => !document.getElementById(a.hash.slice(1))).length`, "0")
		p.want(`[...document.querySelectorAll("td.bad")].filter((td) => document.getElementById(td.querySelector("a").hash.slice(1)).querySelector("pre")).length`, "1500")
		p.want(`document.querySelectorAll("td.bad").length`, "1500")
		// A link opens a subject that the filters have hidden.
		p.MustElement(`#w-producer-07 summary`).MustFocus()
		p.press(input.Enter)
		p.MustElement(`#w-producer-07 a[href="#s-topic-067-value"]`).MustFocus()
		p.press(input.Enter)
		p.want(`all(".subject[open] h3").map((e) => e.innerText)`, "topic-067-value")

		p = open(t, browser, small+"#s-topic-002-value_v3", true)
		p.want(`all("#s-topic-002-value_v3 ins").map((e) => e.innerText.trim())`, `{"name": "currency", "type": "string", "default": "EUR"}`)
		p.want(`(({ x, y }) => document.elementFromPoint(x + 2, y + 2).innerText)(`+focused+`.getBoundingClientRect())`, "v3")
	})
	t.Run("without scripts or colour on a phone", func(t *testing.T) {
		p := open(t, browser, small+"#s-topic-003-value", false)
		p.MustSetViewport(360, 700, 1, false)
		p.want(`all("input, button").length`, "0")
		p.want(`all(".subject > summary .badge").map((e) => e.textContent)`,
			"✓ sound,✓ either order,✓ safe,✓ sound,→ consumers first,✗ unsafe,✓ sound,→ producers first,✓ safe,✗ broken,✗ new subject,✗ unsafe")
		p.want(`all(".matrix tbody tr:first-child td").map((e) => e.innerText.split("\n")[0])`, "same,✓ safe,✓ safe,✗ breaks")
		p.MustEval(`() => document.querySelectorAll("details").forEach((e) => { e.open = true })`)
		p.want(cutOff, "")
	})
	t.Run("in print all is open, and none of it dark", func(t *testing.T) {
		p := open(t, browser, small, false)
		p.MustSetViewport(700, 1000, 1, false)
		const colours = `[getComputedStyle(document.body).color, getComputedStyle(document.querySelector(".list")).backgroundColor]`
		p.emulateDark("screen")
		p.want(colours, "rgb(227, 231, 237),rgb(26, 32, 41)")
		p.emulateDark("print")
		p.want(colours, "rgb(28, 36, 48),rgb(255, 255, 255)")
		p.want(`[".schema", ".diff", ".matrix", "figure"].map((s) => all(s).length == document.querySelectorAll(s).length && all(s).length > 3)`, "true,true,true,true")
		p.want(cutOff, "")
	})

	// The name reaches the page as a subject, an owner, a workload, a note and a reference.
	const text = "<script>alert(\"x\")</script><img src=x onerror=alert(1)> www.example.com | `a` **b** \\"
	shown := strings.ReplaceAll(story.Hostile, "\x1b", `\x1b`)
	hostile := story.Build(t, map[string]story.Subject{
		story.Hostile: {Owner: text, Compatibility: "NONE", Producers: map[string]int{text: 2}, Consumers: map[string]int{story.Hostile: 1}, Versions: []story.Version{
			{Text: story.Record(story.ID), Note: text}, {Text: story.Record(`{"name":"id","type":"long","doc":` + strconv.Quote("</pre>"+text) + `}`)},
		}},
		"outer": {Versions: []story.Version{{Text: `{"type":"array","items":"Order"}`, References: []story.Reference{{Name: "Order", Subject: story.Hostile, Version: 1}}}}},
	})
	t.Run("names stay text on the page", func(t *testing.T) {
		p := open(t, browser, report(t, hostile), true)
		p.want(`document.scripts.length + " " + document.images.length`, "1 0")
		p.press(input.Slash)
		p.MustInsertText(`"} or up{`)
		p.want(subjects, shown+",outer")
		p.press(input.ArrowDown, input.ArrowDown, input.Enter, input.Tab, input.Tab, input.Tab, input.Enter)
		p.want(focused+`.closest(".subject").querySelector("h3").innerText`, shown)
		p.want(`all(".note")[0].innerText`, text)
		p.want(`all("ins").some((e) => e.innerText.includes("</pre><script>"))`, "true")
		p.MustSetViewport(360, 700, 1, false)
		p.want(cutOff, "")
	})
	t.Run("names stay text in Markdown", func(t *testing.T) {
		var rendered bytes.Buffer
		markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
		if err := markdown.Convert([]byte(harness.MustRun(t, story.Args(hostile, "report", "--markdown")...).Stdout), &rendered); err != nil {
			t.Fatal(err)
		}
		p := open(t, browser, story.File(t, t.TempDir(), "markdown.html", `<!doctype html><meta charset="utf-8">`+rendered.String()), true)
		p.want(`document.querySelectorAll("script, img, a, em").length`, "0")
		p.want(`all("h3")[0].innerText`, shown)
		p.want(`[...all("tbody tr")[0].cells].map((e) => e.innerText).join("\n")`, shown+"\n"+text+"\n2 of 2 needed\n✗ broken\n✗ new subject\n✗ unsafe")
		p.want(`all("table")[1].rows[2].cells[3].innerText`, text)
	})
}
