//go:build external

package usage_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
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
	var trouble atomic.Value
	go p.EachEvent(
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, "file://"+path) && e.Request.URL != "data:," {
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

func report(t *testing.T, flags []string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	harness.MustRun(t, story.Args(flags, "report", "--out", path)...)
	return path
}

func TestReportInBrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	large := report(t, story.Build(t, story.Many(500)))
	const focused = `document.activeElement`

	t.Run("500 subjects by keyboard alone", func(t *testing.T) {
		p := open(t, browser, large, true)
		p.want(`all(".subject").length`, "500")
		p.press(input.Slash)
		p.MustInsertText("TEAM-03 producer-03")
		p.want(`all(".subject h3").map((e) => e.innerText)`, "topic-003-value,topic-303-value")
		p.want(`all("[role=status]")[0].innerText`, "2 of 500")
		p.press(input.ArrowDown, input.ArrowDown, input.Enter)
		p.want(`all(".subject[open] h3, .subject[open] .advice h4").map((e) => e.innerText)`, "topic-303-value,Rollout of v4 ✗ new subject,Rollback ✗ unsafe")
		p.press(input.Tab)
		p.want(focused+`.ariaLabel`, "breaks: v1 cannot read all data of v4")
		p.want(`getComputedStyle(`+focused+`).outlineStyle`, "solid")
		p.press(input.Enter)
		p.want(focused+`.innerText`, "✗ v1 cannot read all data of v4")
		p.want(focused+`.parentElement.querySelector("pre").checkVisibility()`, "true")
		p.want(focused+`.getBoundingClientRect().bottom < innerHeight`, "true")

		p.press(input.Escape, input.Slash, input.Tab, input.ArrowDown)
		p.want(`all(".subject").length`, "375")
		p.press(input.Slash)
		p.MustInsertText("nothing like it")
		p.want(`all(".subject, .workload, .empty").map((e) => e.innerText)`, "No subject matches.")
	})
	t.Run("every link has its target and every red cell a witness", func(t *testing.T) {
		p := open(t, browser, large, true)
		p.want(`[...document.links].filter((a) => !document.getElementById(a.hash.slice(1))).length`, "0")
		p.want(`[...document.querySelectorAll("td.bad")].filter((td) => document.getElementById(td.querySelector("a").hash.slice(1)).querySelector("pre")).length`, "1500")
		p.want(`document.querySelectorAll("td.bad").length`, "1500")
		// A link opens a subject that the search has hidden.
		p.press(input.Slash)
		p.MustInsertText("consumer-07 topic-007")
		p.MustElement(`.workload:not([hidden]) summary`).MustClick()
		p.MustElement(`.workload:not([hidden]) a[href="#s-topic-097-value"]`).MustClick()
		p.want(`all(".subject[open] h3").map((e) => e.innerText)`, "topic-097-value")
	})
	t.Run("without scripts or colour on a phone", func(t *testing.T) {
		p := open(t, browser, report(t, story.Build(t, story.Many(4))), false)
		p.MustSetViewport(360, 700, 1, false)
		p.press(input.Tab, input.Tab, input.Tab, input.Tab, input.Tab, input.Enter)
		p.want(`all("input").length`, "0")
		p.want(`all(".subject > summary .badge").map((e) => e.innerText)`,
			"✓ either order,✓ safe,→ consumers first,✗ unsafe,→ producers first,✓ safe,✗ new subject,✗ unsafe")
		p.want(`all(".matrix tbody tr:first-child td").map((e) => e.innerText.split("\n")[0])`, "same,✓ safe,✓ safe,✗ breaks")
		p.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	})

	// The name reaches the page as a subject, an owner, a workload, a note and a reference.
	const text = "<script>alert(\"x\")</script><img src=x onerror=alert(1)> www.example.com | `a` **b** \\"
	shown := strings.ReplaceAll(story.Hostile, "\x1b", `\x1b`)
	hostile := story.Build(t, map[string]story.Subject{
		story.Hostile: {Owner: text, Compatibility: "NONE", Producers: map[string]int{text: 1}, Consumers: map[string]int{story.Hostile: 1}, Versions: []story.Version{
			{Text: story.Record(story.ID), Note: text}, {Text: story.Record(`{"name":"id","type":"long"}`)},
		}},
		"outer": {Versions: []story.Version{{Text: `{"type":"array","items":"Order"}`, References: []story.Reference{{Name: "Order", Subject: story.Hostile, Version: 1}}}}},
	})
	t.Run("names stay text on the page", func(t *testing.T) {
		p := open(t, browser, report(t, hostile), true)
		p.want(`document.scripts.length + " " + document.images.length`, "1 0")
		p.press(input.Slash)
		p.MustInsertText(`"} or up{`)
		p.want(`all(".subject h3").map((e) => e.innerText)`, shown+",outer")
		p.press(input.ArrowDown, input.ArrowDown, input.Enter, input.Tab, input.Enter)
		p.want(focused+`.querySelector("h3").innerText`, shown)
		p.want(`all(".versions small")[0].innerText`, text)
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
		p.want(`[...all("tbody tr")[0].cells].map((e) => e.innerText).join("\n")`, shown+"\n"+text+"\n1 of 2 needed\n✗ new subject\n✗ unsafe")
		p.want(`all("table")[1].rows[2].cells[3].innerText`, text)
	})
}
