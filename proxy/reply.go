package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
	"unsafe"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
)

// The values of the Schemacar-Source header.
const (
	fromBundle   = "bundle"
	fromMemory   = "memory"
	fromDisk     = "disk"
	fromUpstream = "upstream"
	fromStale    = "stale"
)

// The values of the reason label.
const (
	reasonUnknownSubject = "unknown_subject"
	reasonUnknownVersion = "unknown_version"
	reasonUnknownSchema  = "unknown_schema"
	reasonUnavailable    = "unavailable"
	reasonDrift          = "drift"
	reasonCandidate      = string(bundle.Candidate)
	reasonRetired        = string(bundle.Retired)
	reasonReadOnly       = "read_only"
	reasonLimit          = "limit"
	reasonBadRequest     = "bad_request"
	reasonForbidden      = "forbidden"
)

var reasons = [...]string{
	reasonUnknownSubject, reasonUnknownVersion, reasonUnknownSchema, reasonUnavailable, reasonDrift,
	reasonCandidate, reasonRetired, reasonReadOnly, reasonLimit, reasonBadRequest, reasonForbidden,
}

const contentType = "application/vnd.schemaregistry.v1+json"

// A reply is an answer, ready to send.
type reply struct {
	status int
	source string
	// If text is set, it is a JSON string that goes into the object in body as
	// its "schema". A bundle holds each text once, and a hit copies it once.
	body, text    string
	textIsBundled bool          // so keeping it costs no memory
	stream        io.ReadCloser // in place of body
	header        http.Header   // the registry's, when its answer is relayed
	observed      time.Time     // when the registry gave this answer

	about   about
	holders []*bundle.Version // when the ID is credited to all of them
	uses    []metrics.Use     // likewise, for an ID that is not bundled
	claim   *claim            // when the registry must be asked who holds the ID

	reason     string // why it is a refusal
	failure    error  // why the registry gave no answer
	retryAfter time.Duration
	lifetime   time.Duration // how long it may be repeated, if nothing else changes
}

// about says which schema an answer is about. What is not known is zero.
type about struct {
	Context string `json:"context,omitempty"`
	ID      int    `json:"id,omitempty"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
}

func (a *reply) ok() bool { return a.status == http.StatusOK }

// whole returns the body with its text in place.
func (a *reply) whole() string {
	if a.text == "" {
		return a.body
	}
	return registryjson.With(a.body, "schema", a.text)
}

func (a *reply) decode() (schema.Version, error) {
	var v schema.Version
	err := json.Unmarshal([]byte(a.whole()), &v)
	return v, err
}

// refuse is the one place that makes an error of our own.
func refuse(source, reason string, code int, format string, args ...any) reply {
	refusal := schema.Error{Code: code, Message: fmt.Sprintf(format, args...)}
	body, _ := json.Marshal(refusal)
	return reply{status: refusal.Status(), source: source, body: string(body), reason: reason}
}

// unavailable is never a 404, which a client would take for a corrupt record.
func unavailable(failure error) reply {
	a := refuse(fromUpstream, reasonUnavailable, schema.CodeUnavailable, "schemacar holds no answer to this request, and %v.", failure)
	if outage, ok := errors.AsType[*upstream.Outage](failure); ok {
		a.retryAfter = outage.RetryAfter
	} else if errors.Is(failure, upstream.ErrTooLarge) {
		a.reason = reasonLimit
	}
	a.failure = failure
	return a
}

func invalidVersion(text string) reply {
	return refuse(fromMemory, reasonBadRequest, schema.CodeInvalidVersion, "%q is no version: give a number from 1 up, or latest.", text)
}

func notFoundReason(code int) string {
	switch code {
	case schema.CodeSubjectNotFound:
		return reasonUnknownSubject
	case schema.CodeVersionNotFound:
		return reasonUnknownVersion
	case schema.CodeSchemaNotFound:
		return reasonUnknownSchema
	}
	return ""
}

func relay(response upstream.Response) reply {
	a := reply{status: response.Status, source: fromUpstream, body: string(response.Body), header: response.Header}
	if refusal, ok := errors.AsType[*schema.Error](response.Err()); ok {
		a.reason = notFoundReason(refusal.Code)
	}
	return a
}

func (a *reply) write(response *fasthttp.Response) {
	writeAnswer(response, a.status, a.source, a.body, a.text)
	for name, values := range a.header {
		for _, value := range values {
			if relayed(name) {
				response.Header.Add(name, value)
			}
		}
	}
	if a.source == fromStale {
		response.Header.Set("Age", strconv.Itoa(max(0, int(time.Since(a.observed).Seconds()))))
	}
	if a.status == http.StatusServiceUnavailable {
		response.Header.Set("Retry-After", strconv.Itoa(max(1, int(a.retryAfter.Round(time.Second).Seconds()))))
	}
	if a.stream != nil {
		response.SetBodyStream(a.stream, -1)
	}
}

func writeAnswer(response *fasthttp.Response, status int, source, body, text string) {
	response.SetStatusCode(status)
	response.Header.SetContentType(contentType)
	response.Header.SetCanonical([]byte("Schemacar-Source"), []byte(source))
	if text == "" {
		response.SetBodyRaw(unsafe.Slice(unsafe.StringData(body), len(body))) // which fasthttp only reads
		return
	}
	response.SetBodyString(`{"schema":`)
	response.AppendBodyString(text)
	if len(body) > len("{}") {
		response.AppendBodyString(",")
	}
	response.AppendBodyString(body[1:])
}

// relayed reports whether a header, in canonical case, goes through the sidecar.
// Those that describe one connection or one encoding of the body do not.
func relayed(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Host", "Expect", "Content-Length", "Accept-Encoding", "Date", "Schemacar-Source",
		"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range":
		return false
	}
	return true
}
