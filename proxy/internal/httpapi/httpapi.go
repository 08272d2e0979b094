// Package httpapi has what is alike in every API that the sidecar speaks over HTTP:
// a request, a response, and the way to the registry on a caller's behalf.
package httpapi

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A Request is all of a caller's request that may change its answer, exactly as it was spelled.
type Request struct {
	Method, URI, Body string
	// Variant is the value of the one header that matters in the API.
	Variant string
}

// A Response is an answer, ready to send.
type Response struct {
	Status int
	Header http.Header // may be nil; without a Content-Type, the API's usual one is sent
	Body   string
	Stream io.ReadCloser // in place of Body
}

// Relayed reports whether a header, in canonical case, goes through the sidecar.
// Those that describe one connection, one host or one encoding of the body do not.
func Relayed(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Host", "Expect", "Content-Length", "Accept-Encoding", "Date", "Schemacar-Source",
		"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range", "Strict-Transport-Security":
		return false
	}
	return true
}

// HeaderOf returns the headers of an answer that goes out with a status. theirs are the registry's, or nil.
func HeaderOf(a query.Answer, status int, theirs http.Header) http.Header {
	header := http.Header{}
	for name, values := range theirs {
		if Relayed(name) && a.Source == query.FromUpstream {
			header[name] = values
		}
	}
	if a.Source == query.FromStale {
		header.Set("Age", strconv.Itoa(max(0, int(time.Since(a.Observed).Seconds()))))
	}
	if status == http.StatusServiceUnavailable {
		header.Set("Retry-After", strconv.Itoa(max(1, int(a.RetryAfter.Round(time.Second).Seconds()))))
	}
	return header
}
