//go:build external && linux

package faults

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

// The weather is what goes wrong between the sidecars and the registry.
type weather struct {
	share float64 // of the calls
	spoil spoiler
}

// A spoiler answers in the registry's place. serve has the registry do the
// request, so a write may happen though its caller never hears of it.
type spoiler func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder)

// intercept draws without the seed: which call meets it first is chance anyway.
func (s *simulation) intercept(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	serve := func() *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		s.oracle.ServeHTTP(answer, r)
		return answer
	}
	if now := s.weather.Load(); now != nil && rand.Float64() < now.share {
		s.count("spoiled upstream calls")
		now.spoil(w, r, serve)
		return
	}
	answer := serve()
	relay(w, answer, answer.Body.Bytes())
}

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // the caller may have gone
}

func storm(name string, spoil spoiler) fault {
	return fault{name, func(s *simulation) func() {
		own := &weather{pick(s.random, []float64{0.2, 0.6, 1}), spoil}
		s.weather.Store(own)
		return func() {
			if s.weather.CompareAndSwap(own, nil) {
				s.awaitRecovery()
			}
		}
	}}
}

func refuseConnections(s *simulation) func() {
	s.registry.Stop()
	return func() {
		s.registry.Resume()
		s.awaitRecovery()
	}
}

func (s *simulation) clearWeather() {
	s.weather.Store(nil)
	s.registry.Resume()
}

// awaitRecovery gives the breakers a moment to close, or the requests would
// pass so quickly that most of the run were one long outage.
func (s *simulation) awaitRecovery() {
	s.event("the weather clears")
	for range 100 {
		if s.status(s.steady).Upstream == "up" && s.status(s.mortal.Load()).Upstream == "up" {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func reset(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
	if rand.N(2) == 0 {
		serve()
	}
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0) // else it is a plain close, which will do
		conn.Close()
	}
}

func hang(_ http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
	if rand.N(2) == 0 {
		serve()
	}
	<-r.Context().Done()
}

// drip is sometimes quick enough, so that answers overtake each other.
func drip(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
	answer, pause := serve(), rand.N(timeout/6)
	relay(w, answer, nil)
	for piece := answer.Body.Len()/4 + 1; answer.Body.Len() > 0 && r.Context().Err() == nil; {
		_ = http.NewResponseController(w).Flush() // the loop ends if the caller has gone
		time.Sleep(pause)
		_, _ = w.Write(answer.Body.Next(piece))
	}
}

// lag holds a request up before the registry sees it, so that an earlier question gets the later answer.
func lag(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
	time.Sleep(rand.N(timeout / 3))
	answer := serve()
	relay(w, answer, answer.Body.Bytes())
}

// cutOff ends a body early. Half the time the length agrees, as after a gateway that buffers.
func cutOff(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
	answer := serve()
	if rand.N(2) == 0 && r.Method != http.MethodDelete { // a part of a number is a number
		answer.Header().Del("Content-Length")
	}
	relay(w, answer, answer.Body.Next(rand.N(answer.Body.Len())))
}

func html(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader([]int{http.StatusOK, http.StatusNotFound, http.StatusBadGateway}[rand.N(3)])
	_, _ = io.WriteString(w, "<html><body>Down for maintenance</body></html>")
}

func throttle(w http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) {
	if rand.N(2) == 0 {
		w.Header().Set("Retry-After", "1")
	}
	registrytest.Refuse(42901)(w, r, nil)
}

func serverError(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
	if rand.N(2) == 0 {
		serve()
	}
	registrytest.Refuse([]int{50001, 50002, 50003, 502, 503, 504}[rand.N(6)])(w, r, nil)
}
