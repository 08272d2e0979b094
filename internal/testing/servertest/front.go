package servertest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A Front sees each request before a model does. Its zero value is ready, and it is safe for concurrent use.
type Front struct {
	mu          sync.Mutex
	interceptor Interceptor
	requests    []string
}

// An Interceptor stands in front of the model, which is next.
type Interceptor func(w http.ResponseWriter, req *http.Request, next http.Handler)

// Intercept sends every later request through f. Nil removes it.
func (r *Front) Intercept(f Interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interceptor = f
}

// Requests returns every request so far, intercepted or not, as "GET /uri?query".
func (r *Front) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Count returns how many of Requests start with prefix.
func (r *Front) Count(prefix string) int {
	return len(slices.DeleteFunc(r.Requests(), func(line string) bool { return !strings.HasPrefix(line, prefix) }))
}

// ForgetRequests empties the list of requests.
func (r *Front) ForgetRequests() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = nil
}

// Pass records a request, and hands it to the interceptor or the model.
func (r *Front) Pass(w http.ResponseWriter, req *http.Request, model http.HandlerFunc) {
	r.mu.Lock()
	r.requests = append(r.requests, req.Method+" "+cmp.Or(req.RequestURI, req.URL.RequestURI()))
	intercept := r.interceptor
	r.mu.Unlock()
	if intercept == nil {
		model(w, req)
		return
	}
	intercept(w, req, model)
}
