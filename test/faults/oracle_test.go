//go:build external && linux

package faults

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// An oracle is the model of the registry, together with every answer that it
// has ever had for each question. It knows nothing of how a sidecar works.
type oracle struct {
	model     *registrytest.Registry
	questions []*question
	tagged    map[string][]*question

	// still is held by whoever changes the model, or needs it unchanged for a while.
	still sync.Mutex

	mu      sync.RWMutex // guards the model's content, the histories and what follows
	changes int          // so far; the oracle's clock
	rebuilt int          // the change that last rebuilt the registry
}

// A period is the time for which a question had one answer.
type period struct {
	gist
	holder      string // the subject that the answer names
	from, until int    // changes; until is the first that no longer has this answer
	ended       time.Time
}

const ongoing = math.MaxInt

// A gist is the part of an answer that two right answers share.
type gist struct {
	status  int
	content string
}

func gistOf(q *question, status int, body string) gist {
	answer := gjson.Parse(body)
	switch {
	case status != http.StatusOK:
		return gist{status: status}
	case q.bare():
		return gist{status, body}
	case q.kind == list && answer.IsArray():
		var items []string
		for _, item := range answer.Array() {
			items = append(items, item.Raw)
		}
		slices.Sort(items)
		return gist{status, fmt.Sprint(items)}
	case q.kind == list || !gjson.Valid(body):
		return gist{status, "malformed: " + body}
	}
	content := fmt.Sprint(answer.Get("schemaType").Str, " ", answer.Get("schema").Str, " ", answer.Get("references").Raw, " ", answer.Get("guid").Str)
	if q.kind != byID && q.kind != byGUID {
		content = fmt.Sprintf("version %s, id %s, %s", answer.Get("version"), answer.Get("id"), content)
	}
	return gist{status, content}
}

func newOracle(questions []*question) *oracle {
	o := &oracle{model: registrytest.New(registrytest.Options{}), questions: questions, tagged: map[string][]*question{}}
	for _, q := range questions {
		for _, tag := range q.tags {
			o.tagged[tag] = append(o.tagged[tag], q)
		}
	}
	return o
}

// changeHeader tells, in the answer to a write, which change that was.
const changeHeader = "X-Change"

// ServeHTTP is the registry with no faults.
func (o *oracle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || r.Method == http.MethodPost && !strings.HasSuffix(r.URL.Path, "/versions") {
		o.mu.RLock()
		defer o.mu.RUnlock()
		o.model.ServeHTTP(w, r)
		return
	}
	subject, _ := url.PathUnescape(strings.Split(r.URL.EscapedPath(), "/")[2])
	o.change(subject, func() {
		w.Header().Set(changeHeader, strconv.Itoa(o.changes))
		o.model.ServeHTTP(w, r)
	})
}

// change alters one subject, or with no name the whole registry, and notes the new answers.
func (o *oracle) change(subject string, alter func()) {
	o.still.Lock()
	defer o.still.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.model.ForgetRequests()
	o.changes++
	before := o.idTags(subject)
	if alter(); subject == "" {
		o.rebuilt = o.changes
		o.note(o.questions)
		return
	}
	tags := slices.Concat(before, o.idTags(subject), []string{bareName(subject), listsTag})
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(tags))) {
		o.note(o.tagged[tag])
	}
}

func (o *oracle) idTags(subject string) (tags []string) {
	_, body := o.ask(http.MethodGet, "/schemas?deleted=true&subjectPrefix="+url.QueryEscape(subject), "")
	for _, id := range gjson.Get(body, "#.id").Array() {
		tags = append(tags, idTag(int(id.Int())))
	}
	return tags
}

func (o *oracle) ask(method, uri, body string) (status int, answer string) {
	response := httptest.NewRecorder()
	request, _ := http.NewRequest(method, uri, strings.NewReader(body))
	o.model.ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

func (o *oracle) note(questions []*question) {
	for _, q := range questions {
		// The registry answers 500 for the bare text of an unknown ID, where it means 404.
		status, body := o.ask(q.method(), strings.TrimSuffix(q.uri, "/schema"), q.body)
		next := period{holder: gjson.Get(body, "subject").Str, from: o.changes, until: ongoing}
		if q.bare() {
			body = gjson.Get(body, "schema").Str
		}
		next.gist = gistOf(q, status, body)
		if n := len(q.history); n == 0 {
			q.history = append(q.history, next)
		} else if last := &q.history[n-1]; last.gist != next.gist || last.holder != next.holder {
			last.until, last.ended = o.changes, time.Now()
			q.history = append(q.history, next)
		}
	}
}

// now returns a question's present answer.
func (o *oracle) now(q *question) period {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return q.history[len(q.history)-1]
}

// find returns the first period that had an answer and passes a test.
func (o *oracle) find(q *question, answer gist, test func(period) bool) (period, bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, p := range q.history {
		if p.gist == answer && test(p) {
			return p, true
		}
	}
	return period{}, false
}

// clock returns the number of changes, and the one that last rebuilt the registry.
func (o *oracle) clock() (changes, rebuilt int) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.changes, o.rebuilt
}

// recent describes a question's last answers, for a failure's message.
func (o *oracle) recent(q *question) (text string) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, p := range q.history[max(0, len(q.history)-5):] {
		text += fmt.Sprintf("\n\tfrom change %d", p.from)
		if p.until != ongoing {
			text += " until " + p.ended.Format(clockLayout)
		}
		text += fmt.Sprintf(": %d %s %q", p.status, p.holder, p.content)
	}
	return text
}

const clockLayout = "15:04:05.000"
