//go:build external && linux

package faults

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// A period is the time for which the registry had one answer to a question.
type period struct {
	answer
	target      string   // the subject that the question names, or that its alias stood for
	lower       []answer // of latest or metadata: the other live versions that match, highest first
	from, until int      // changes; until is the first that no longer has this answer
	ended       time.Time
}

const ongoing = math.MaxInt

func (p period) lastedTo(moment time.Time) bool { return p.until == ongoing || p.ended.After(moment) }

// An answer is what the registry says, with the version that it speaks of.
type answer struct {
	gist
	subject    string
	number, id int
	guid, text string
}

// A gist is the part of an answer that two right answers share.
type gist struct {
	status  int
	content string
}

// wouldWrite is the status of a registration whose schema the subject does not hold yet.
const wouldWrite = http.StatusCreated

func gistOf(q *question, status int, body string) gist {
	parsed := gjson.Parse(body)
	switch {
	case status != http.StatusOK:
		return gist{status: status}
	case q.form == bareText:
		return gist{status, body}
	case q.kind == list && parsed.IsArray():
		var items []string
		for _, item := range parsed.Array() {
			items = append(items, item.Raw)
		}
		slices.Sort(items)
		return gist{status, fmt.Sprint(items)}
	case q.kind == list || !gjson.Valid(body):
		return gist{status, "malformed: " + body}
	}
	content := fmt.Sprint(parsed.Get("schemaType").Str, " ", parsed.Get("schema").Str, " ", parsed.Get("references").Raw, " ", parsed.Get("guid").Str)
	if q.kind != byID && q.kind != byGUID {
		content = fmt.Sprintf("version %s, id %s, %s", parsed.Get("version"), parsed.Get("id"), content)
	}
	return gist{status, content}
}

// A model is a registry that the simulation asks directly.
type model struct{ *registrytest.Registry }

func newModel() model { return model{registrytest.New(registrytest.Options{})} }

func (m model) ask(method, uri, body string) (status int, answer string) {
	response := httptest.NewRecorder()
	request, _ := http.NewRequest(method, uri, strings.NewReader(body))
	m.ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

func (m model) get(uri string) gjson.Result {
	_, body := m.ask(http.MethodGet, uri, "")
	return gjson.Parse(body)
}

// observe returns the present answer to each question. Nobody else may use the
// model meanwhile: it is made read-only, so that registrations change nothing.
func (m model) observe(questions []*question) []period {
	m.ask(http.MethodPut, "/mode", `{"mode":"READONLY"}`)
	defer m.ForgetRequests()
	defer m.ask(http.MethodPut, "/mode", `{"mode":"READWRITE"}`)
	targets := map[string]string{}
	for _, alias := range aliases {
		targets[alias] = m.get("/config/" + alias).Get("alias").Str
	}
	periods := make([]period, len(questions))
	for i, q := range questions {
		p := period{answer: m.answer(q, q.uri), target: q.subject, until: ongoing}
		if target := targets[q.subject]; target != "" {
			p.target = target
		}
		if q.kind.newest() && p.status == http.StatusOK {
			p.lower = m.lower(q, p.answer)
		}
		periods[i] = p
	}
	return periods
}

// answer puts a question, or the same kind of question at another URI.
func (m model) answer(q *question, uri string) answer {
	// The registry answers 500 for the bare text of an unknown ID, where it means 404.
	status, body := m.ask(q.method(), strings.TrimSuffix(uri, bareText), q.body)
	parsed := gjson.Parse(body)
	a := answer{
		subject: parsed.Get("subject").Str, number: int(parsed.Get("version").Int()), id: max(q.id, int(parsed.Get("id").Int())),
		guid: parsed.Get("guid").Str, text: parsed.Get("schema").Str,
	}
	if q.kind == registration {
		a.subject = q.subject
	}
	if parsed.Get("error_code").Int() == 42205 {
		status = wouldWrite
	}
	if q.form == bareText {
		body = a.text
	}
	a.gist = gistOf(q, status, body)
	return a
}

func (m model) lower(q *question, highest answer) (lower []answer) {
	path := subjectPath(highest.subject) + "/versions"
	for _, number := range slices.Backward(m.get(path).Array()) {
		uri := path + "/" + number.Raw
		if int(number.Int()) < highest.number && (q.kind == byLatest || m.get(uri).Get("metadata.properties.major").Str == q.major) {
			lower = append(lower, m.answer(q, uri+q.form))
		}
	}
	return lower
}
