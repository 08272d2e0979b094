package pull

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
)

const (
	// politeRate leaves a third of Confluent Cloud's 75 reads a second to the applications.
	politeRate  = 50
	doubleAfter = 2 * time.Second
)

// A limiter keeps to a given rate. Without one it starts at politeRate, doubles
// that every two seconds, and goes back for good once the registry pushes back.
type limiter struct {
	*rate.Limiter
	throttled func() time.Time // nil when the rate is fixed

	mu      sync.Mutex
	doubled time.Time
}

func newLimiter(perSecond float64, throttled func() time.Time) *limiter {
	if perSecond > 0 {
		return &limiter{Limiter: rate.NewLimiter(rate.Limit(perSecond), 1)}
	}
	return &limiter{Limiter: rate.NewLimiter(politeRate, concurrency), throttled: throttled, doubled: time.Now()}
}

func (l *limiter) wait(ctx context.Context) error {
	l.mu.Lock()
	switch {
	case l.throttled == nil:
	case !l.throttled().IsZero():
		l.SetLimit(politeRate)
	case time.Since(l.doubled) > doubleAfter:
		l.SetLimit(min(2*l.Limit(), 1e6))
		l.doubled = time.Now()
	}
	l.mu.Unlock()
	return l.Wait(ctx)
}

// An answer is a success or a refusal, in JSON.
type answer struct {
	uri     string // that was answered
	status  int
	body    string
	refusal error
}

func (a answer) ok() bool      { return a.status == http.StatusOK }
func (a answer) missing() bool { return a.status == http.StatusNotFound }

// unknown reports a route or a parameter that the registry does not know, and answers other than with a 404.
func (a answer) unknown() bool {
	return a.status == http.StatusBadRequest || a.status == http.StatusMethodNotAllowed || a.status == http.StatusNotImplemented
}

// get calls a route that every registry has. Its error is any refusal but a 404.
// A registry that refuses the parameters is asked without, and so is like one that ignores them.
func (p *Puller) get(ctx context.Context, uri string) (answer, error) {
	a, err := p.call(ctx, upstream.Request{URI: uri})
	if path, _, hasQuery := strings.Cut(uri, "?"); hasQuery && a.unknown() {
		a, err = p.call(ctx, upstream.Request{URI: path})
	}
	if err == nil && !a.missing() {
		err = a.refusal
	}
	return a, err
}

func (p *Puller) call(ctx context.Context, r upstream.Request) (answer, error) {
	if err := p.limiter.wait(ctx); err != nil {
		return answer{}, err
	}
	r.Check = func([]byte) error { return nil }
	response, err := p.client.Do(ctx, r)
	if outage, ok := errors.AsType[*upstream.Outage](err); ok && outage.NotImplemented() {
		return answer{uri: r.URI, status: http.StatusNotImplemented, refusal: errors.New(outage.Cause)}, nil
	}
	return answer{r.URI, response.Status, string(response.Body), response.Err()}, err
}

// optional calls a route that an older registry lacks, or that credentials may
// not reach. If it is refused other than with a 404, the answer is empty.
func (p *Puller) optional(ctx context.Context, uri string) (answer, error) {
	a, err := p.call(ctx, upstream.Request{URI: uri, Optional: true})
	// Without these routes there are no associations and no contexts, which a client learns from a 404.
	if a.unknown() && (uri == "/contexts" || strings.Contains(uri, "/associations/resources/")) {
		a.status, a.body = http.StatusNotFound, `{"error_code":404,"message":"The registry does not have this route."}`
	}
	if err == nil && a.status == http.StatusUnauthorized {
		return a, a.refusal
	}
	if err == nil && !a.ok() && !a.missing() {
		p.warn("%s is not bundled, so in an outage it gets 503: %v", uri, a.refusal)
		return answer{}, nil
	}
	return a, err
}

// list reads every page of a list. A registry cuts a list off at a limit of its
// operator's choosing without a sign, so only an empty page ends one. A registry
// that has no paging gives the same page again, or refuses the first offset.
func (p *Puller) list(ctx context.Context, uri string, get func(context.Context, string) (answer, error)) (answer, error) {
	first, err := get(ctx, uri)
	if err != nil || !first.ok() {
		return first, err
	}
	var items []string
	seen := map[string]bool{}
	for page, offset := first, 0; page.ok(); {
		parsed := gjson.Parse(page.body)
		if pastTheEnd := offset > 0 && parsed.Type == gjson.Null; !parsed.IsArray() && !pastTheEnd {
			return answer{}, errors.New("the registry's answer is no list")
		}
		before := len(items)
		for _, item := range parsed.Array() {
			if offset++; !seen[item.Raw] {
				seen[item.Raw], items = true, append(items, item.Raw)
			}
		}
		if len(items) == before {
			break
		}
		next := upstream.Request{URI: registry.WithQuery(first.uri, "offset="+strconv.Itoa(offset)), Optional: before == 0}
		if page, err = p.call(ctx, next); err != nil {
			return answer{}, err
		}
		if noPaging := before == 0 && page.unknown(); !page.ok() && !page.missing() && !noPaging {
			return answer{}, fmt.Errorf("the registry refused a later page of the list: %w", page.refusal)
		}
	}
	first.body = "[" + strings.Join(items, ",") + "]"
	return first, nil
}
