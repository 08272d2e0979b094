package pull

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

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
	throttled func() bool // nil when the rate is fixed

	mu      sync.Mutex
	doubled time.Time
}

func newLimiter(perSecond float64, throttled func() bool) *limiter {
	if perSecond > 0 {
		return &limiter{Limiter: rate.NewLimiter(rate.Limit(perSecond), 1)}
	}
	return &limiter{Limiter: rate.NewLimiter(politeRate, concurrency), throttled: throttled, doubled: time.Now()}
}

func (l *limiter) wait(ctx context.Context) error {
	l.mu.Lock()
	switch {
	case l.throttled == nil:
	case l.throttled():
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
	status  int
	body    string
	refusal error
}

func (a answer) ok() bool      { return a.status == http.StatusOK }
func (a answer) missing() bool { return a.status == http.StatusNotFound }

// get calls a route that every registry has. Its error is any refusal but a 404.
func (p *Puller) get(ctx context.Context, uri string) (answer, error) {
	a, err := p.call(ctx, upstream.Request{URI: uri})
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
	return answer{response.Status, string(response.Body), response.Err()}, err
}

// optional calls a route that an older registry lacks, or that credentials may
// not reach. If it is refused other than with a 404, the answer is empty.
func (p *Puller) optional(ctx context.Context, uri string) (answer, error) {
	a, err := p.call(ctx, upstream.Request{URI: uri, Optional: true})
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
// operator's choosing without a sign, so only an empty page ends one, or the same
// page again, from a registry that has no paging.
func (p *Puller) list(ctx context.Context, uri string, get func(context.Context, string) (answer, error)) (answer, error) {
	first, err := get(ctx, uri)
	if err != nil || !first.ok() {
		return first, err
	}
	var items []string
	seen := map[string]bool{}
	for page, offset := first, 0; page.ok(); {
		parsed := gjson.Parse(page.body)
		if !parsed.IsArray() {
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
		if page, err = get(ctx, upstream.WithQuery(uri, "offset="+strconv.Itoa(offset))); err != nil {
			return answer{}, err
		}
		if !page.ok() && !page.missing() {
			return answer{}, errors.New("the registry refused a later page of the list")
		}
	}
	first.body = "[" + strings.Join(items, ",") + "]"
	return first, nil
}
