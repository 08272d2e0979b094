package credentials

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/sethvargo/go-retry"
	"golang.org/x/oauth2"
)

const (
	maxPause = 30 * time.Second
	// maxRetryAfter keeps one wrong header from locking a sidecar out.
	maxRetryAfter = 5 * time.Minute
)

// A NoToken reports that nothing was sent to the registry, for want of an OAuth token.
type NoToken struct {
	// RetryAfter is what is left of the pause, if the identity provider throttles us or asked for one.
	RetryAfter time.Duration

	host  string
	cause error
}

func (e *NoToken) Error() string {
	return "no token from the identity provider " + e.host + ": " + e.cause.Error()
}

// A pause follows a failed fetch. Until it ends, calls get its cause and the provider is left alone.
type pause struct {
	cause  error
	secret *string // another one is worth trying at once
	count  uint64  // of failures in a row
	until  time.Time
	asked  bool // by the provider
}

// next returns the pause after one more failure. p is nil at the first, which
// may be a blip or a secret in mid-rotation, and so is tried again at once.
func (p *pause) next(err error, secret *string, now time.Time) *pause {
	next := &pause{cause: explain(err), secret: secret, count: 1}
	var wait time.Duration
	if p != nil {
		next.count = p.count + 1
		wait, _ = retry.WithJitterPercent(25, retry.WithCappedDuration(maxPause, retry.NewExponential(time.Second)))(p.count - 1)
	}
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		asked := RetryAfter(answer.Response.Header)
		if next.asked = asked > 0 || answer.Response.StatusCode == http.StatusTooManyRequests; next.asked {
			wait = max(wait, time.Second, min(asked, maxRetryAfter))
		}
	}
	next.until = now.Add(wait)
	return next
}

// RetryAfter returns the wait that an answer asks for, or zero.
func RetryAfter(answer http.Header) time.Duration {
	value := answer.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
