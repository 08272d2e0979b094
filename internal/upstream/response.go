package upstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/schemacar/schemacar/schema"
)

// ErrTooLarge reports an answer past Config.MaxAnswer. Stream can fetch it.
var ErrTooLarge = errors.New("the registry's answer is larger than --max-answer")

// An Outage is a call that got no answer from the registry: it was unreachable
// or silent, it failed, it was overloaded, or something else answered for it.
type Outage struct {
	Cause      string
	RetryAfter time.Duration // what the registry asked for, or zero

	status   int  // the HTTP status, if there was one
	unsent   bool // no byte of the request left
	rejected bool // the TLS handshake failed over the client certificate, or for want of one
}

func (o *Outage) Error() string { return "the registry is unavailable: " + o.Cause }

// Throttled reports whether the answer was 429.
func (o *Outage) Throttled() bool { return o.status == http.StatusTooManyRequests }

func throttled(err error) bool {
	outage, failed := errors.AsType[*Outage](err)
	return failed && outage.Throttled()
}

// MayHaveWritten reports whether the registry may have done what it did not answer.
func (o *Outage) MayHaveWritten() bool { return !o.unsent && !o.Throttled() }

// A Response is the registry's own answer. From status 400 up, its body is
// always an error in the registry's JSON shape. The only 5xx is 501, which no
// patience will change. A 204 from a read by metadata has no body to check.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	api schema.API
}

// Err returns the registry's refusal as a *schema.Error, or nil for a success.
func (r Response) Err() error {
	if r.Status < http.StatusBadRequest {
		return nil
	}
	refusal, _, _ := dialects[r.api].read(r.Status, r.Body)
	if refusal.Status() != r.Status {
		refusal.Code = r.Status
	}
	return &refusal
}

// metadataURI matches the read that Apicurio answers with 204. On another route that
// has a Check, an empty answer is an outage, so that it cannot displace a held schema.
var metadataURI = regexp.MustCompile(`^(/contexts/[^/?]+)?/subjects/[^/?]+/metadata/?(\?|$)`)

// errForeign404 is a 404 that is not in the registry's shape. It may come from
// a gateway whose backend is gone, so it does not say that anything is missing.
var errForeign404 = errors.New("it answered 404, but not in a registry's words; check the URL and any gateway in between")

// errNoRoute is a 404 in the registry's shape whose code names nothing that is
// missing. It is what a wrong path in the URL gets, whatever is asked for,
// so only a request that merely passes through takes it without a health check.
var errNoRoute = errors.New("it answered that it has no such route; check the path in the URL")

// judge decides whether a response is the registry's answer. It rewrites a
// gateway's refusal, such as an HTML 401, in the registry's shape.
func (r *Response) judge(request Request) error {
	var shaped, names bool
	if r.Status >= http.StatusBadRequest {
		_, shaped, names = dialects[r.api].read(r.Status, r.Body)
	}
	switch {
	case r.Status >= http.StatusInternalServerError && r.Status != http.StatusNotImplemented,
		r.Status == http.StatusTooManyRequests, r.Status == http.StatusRequestTimeout, r.Status == http.StatusProxyAuthRequired:
		return fmt.Errorf("it answered %d %s", r.Status, http.StatusText(r.Status))
	case r.Status == http.StatusNotFound && shaped && !names && (request.Check != nil || !request.Optional):
		return errNoRoute
	case shaped:
		return nil
	case r.Status == http.StatusNotFound:
		return fmt.Errorf("%w%s", errForeign404, r.otherAPI())
	case r.Status >= http.StatusBadRequest:
		r.reshape()
		return nil
	case r.Status >= http.StatusMultipleChoices:
		return fmt.Errorf("it answered %d, and redirects are never followed; use the final address", r.Status)
	case r.Status == http.StatusNoContent && metadataURI.MatchString(request.URI):
		return nil
	case request.Judge != nil:
		return request.Judge(*r)
	}
	kind := r.Header.Get("Content-Type")
	if json.Valid(r.Body) {
		if request.Check == nil {
			return nil
		}
		if err := request.Check(r.Body); err != nil {
			return fmt.Errorf("its answer makes no sense: %w", err)
		}
		return nil
	}
	if strings.Contains(kind, "html") || bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("<")) {
		return errors.New("it answered with HTML")
	}
	if request.Check != nil || len(r.Body) > 0 && strings.Contains(kind, "json") {
		return errors.New("its answer is not whole JSON")
	}
	return nil
}

func (r *Response) reshape() {
	r.rewrite(fmt.Sprintf("The registry answered %d %s%s.", r.Status, http.StatusText(r.Status), r.otherAPI()))
}

// otherAPI returns the end of a sentence, if an error that is not in our API's shape is in that of another.
func (r *Response) otherAPI() string {
	for api, other := range dialects {
		if _, shaped, _ := other.read(r.Status, r.Body); shaped {
			return fmt.Sprintf("; the answer looks like one of --api %s", api)
		}
	}
	return ""
}

func (r *Response) rewrite(message string) {
	r.Body = dialects[r.api].refusal(r.Status, message)
	r.Header.Del("Content-Encoding")
	r.Header.Set("Content-Type", "application/json")
}
