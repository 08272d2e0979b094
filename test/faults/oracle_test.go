//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schemacar/schemacar/schema"
)

// An oracle is the registry, together with every answer that it has ever had
// for each question. It knows nothing of how a sidecar works.
type oracle struct {
	questions catalog
	tagged    map[string][]*question
	// onLostID hears of a registration that took a bundled ID, in a registry that had lost data since then.
	onLostID func(since time.Time, subject string)

	mu       sync.RWMutex // guards the histories and what follows
	model    model
	changes  int // so far; the oracle's clock
	epoch    int // the change that last replaced the whole registry
	bindings map[contextID][]binding
	rebinds  []rebind
	changed  []*question // the last ones to lose an answer
	// stake is the IDs that tell whether data is lost: the newest bundled one of each subject.
	stake     []int
	lostSince time.Time // zero unless the sidecars must take the data for lost
}

type contextID struct {
	context string
	id      int
}

// A binding is the schema that an ID stood for in one epoch.
type binding struct {
	guid  string
	epoch int
}

// A rebind is an ID that got another schema than it had in an earlier epoch.
type rebind struct{ id, change, earlier int }

func newOracle(questions catalog) *oracle {
	o := &oracle{questions: questions, tagged: map[string][]*question{}, bindings: map[contextID][]binding{}}
	for _, q := range questions {
		for _, tag := range q.tags {
			o.tagged[tag] = append(o.tagged[tag], q)
		}
	}
	return o
}

// changeHeader tells, in the answer to a write, which change that was.
const changeHeader = "X-Change"

func isRead(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodPost && !strings.HasSuffix(r.URL.Path, "/versions")
}

// ServeHTTP is the registry with no faults.
func (o *oracle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isRead(r) {
		o.mu.RLock()
		defer o.mu.RUnlock()
		o.model.ServeHTTP(w, r)
		return
	}
	subject, _ := url.PathUnescape(strings.Split(r.URL.EscapedPath(), "/")[2])
	var lostSince time.Time
	o.change(subject, func(m model) {
		highest := m.MaxID(schema.DefaultContext)
		w.Header().Set(changeHeader, strconv.Itoa(o.changes))
		m.ServeHTTP(w, r)
		if m.MaxID(schema.DefaultContext) > highest {
			lostSince = o.lostSince
		}
	})
	if !lostSince.IsZero() {
		o.onLostID(lostSince, subject)
	}
}

// change alters one subject, and notes the new answers.
func (o *oracle) change(subject string, alter func(model)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes++
	tags := append(o.noteIDs(subject), bareName(subject), listsTag)
	alter(o.model)
	tags = append(tags, o.noteIDs(subject)...)
	var questions []*question
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(tags))) {
		questions = append(questions, o.tagged[tag]...)
	}
	if subject == referenced { // a schema cannot be parsed without those that it refers to
		questions = append(questions, o.tagged["shipments-value"]...)
	}
	o.note(questions, o.model.observe(questions))
}

// replace puts another registry in this one's place. Its answers are worked
// out beforehand, so that no call has to wait for that.
func (o *oracle) replace(next model, stakeIn func(old model) []int) {
	periods := next.observe(o.questions)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes++
	o.model, o.epoch, o.stake, o.lostSince = next, o.changes, stakeIn(o.model), time.Time{}
	o.noteIDs(":*:")
	o.note(o.questions, periods)
}

// backup returns a copy of the registry, and the change and the epoch that it is of.
func (o *oracle) backup() (copied model, change, epoch int) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return model{o.model.Clone()}, o.changes, o.epoch
}

// noteIDs records what the IDs of the subjects with a prefix stand for, and returns their tags.
func (o *oracle) noteIDs(prefix string) (tags []string) {
	for _, v := range o.model.get("/schemas?deleted=true&subjectPrefix=" + url.QueryEscape(prefix)).Array() {
		context, _ := schema.SplitSubject(v.Get("subject").Str)
		key, now := contextID{context, int(v.Get("id").Int())}, binding{v.Get("guid").Str, o.epoch}
		tags = append(tags, idTag(key.id))
		if slices.Contains(o.bindings[key], now) {
			continue
		}
		for _, old := range slices.Backward(o.bindings[key]) {
			if old.guid != now.guid {
				o.rebinds = append(o.rebinds, rebind{key.id, o.changes, old.epoch})
				break
			}
		}
		o.bindings[key] = append(o.bindings[key], now)
	}
	return tags
}

func (o *oracle) note(questions []*question, periods []period) {
	for i, q := range questions {
		next := periods[i]
		next.from = o.changes
		if n := len(q.history); n > 0 {
			last := &q.history[n-1]
			if last.answer == next.answer && last.target == next.target && slices.Equal(last.lower, next.lower) {
				continue
			}
			last.until, last.ended = o.changes, time.Now()
			if last.status == http.StatusOK && last.gist != next.gist && q.kind != registration {
				o.changed = append(o.changed[max(0, len(o.changed)-500):], q)
			}
		}
		q.history = append(q.history, next)
	}
	if !o.hasLostData() {
		o.lostSince = time.Time{}
	} else if o.lostSince.IsZero() {
		o.lostSince = time.Now()
	}
}

// hasLostData is the rule of docs/serving.md: the registry is empty, or it
// lacks the newest bundled IDs of two subjects and has given out none higher.
func (o *oracle) hasLostData() bool {
	highest := o.model.MaxID(schema.DefaultContext)
	lacking := slices.DeleteFunc(slices.Clone(o.stake), func(id int) bool { return id <= highest })
	return len(lacking) >= 2 || len(lacking) == 1 && o.model.get("/subjects?deleted=true").Raw == "[]"
}

// dropStake ends the demand that the sidecars take the data for lost.
func (o *oracle) dropStake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stake, o.lostSince = nil, time.Time{}
}

// lostBefore reports whether the registry has lost data, and had by some moment.
func (o *oracle) lostBefore(moment time.Time) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return !o.lostSince.IsZero() && o.lostSince.Before(moment)
}

// rebindsSince returns, in order, those of IDs that had another schema in an epoch or later.
func (o *oracle) rebindsSince(epoch int) (found []rebind) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for i := len(o.rebinds) - 1; i >= 0 && o.rebinds[i].change > epoch; i-- {
		if o.rebinds[i].earlier >= epoch {
			found = append(found, o.rebinds[i])
		}
	}
	slices.Reverse(found)
	return found
}

// last returns a question's last periods, as far back as they pass a test. The present one is always among them.
func (o *oracle) last(q *question, test func(period) bool) []period {
	o.mu.RLock()
	defer o.mu.RUnlock()
	first := len(q.history) - 1
	for first > 0 && test(q.history[first-1]) {
		first--
	}
	return slices.Clone(q.history[first:])
}

func (o *oracle) now(q *question) period { return o.since(q, ongoing)[0] }

// since returns the period that a change is in, and the later ones.
func (o *oracle) since(q *question, change int) []period {
	return o.last(q, func(p period) bool { return p.until > change })
}

// versionsChanged reports whether a subject has gained or lost a version since a change.
func (o *oracle) versionsChanged(subject string, change int) bool {
	return slices.ContainsFunc(o.questions, func(q *question) bool {
		return q.uri == subjectPath(subject)+"/versions" && len(o.since(q, change)) > 1
	})
}

// after returns the period that a moment is in, and the later ones.
func (o *oracle) after(q *question, moment time.Time) []period {
	return o.last(q, func(p period) bool { return p.lastedTo(moment) })
}

func (o *oracle) lastChanged() []*question {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return slices.Clone(o.changed)
}

// clock returns the number of changes, and the one that last replaced the registry.
func (o *oracle) clock() (changes, epoch int) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.changes, o.epoch
}

// recent describes a question's last answers, for a failure's message.
func (o *oracle) recent(q *question) (text string) {
	history := o.since(q, 0)
	for _, p := range history[max(0, len(history)-5):] {
		text += fmt.Sprintf("\n\tfrom change %d", p.from)
		if p.until != ongoing {
			text += " until " + p.ended.Format(clockLayout)
		}
		text += fmt.Sprintf(": %d %s %q", p.status, p.subject, p.content)
	}
	return text
}

const clockLayout = "15:04:05.000"
