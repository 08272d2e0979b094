//go:build external && linux

package faults

import (
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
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

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // the caller may have gone
}

// longestStorm keeps the storms that slow every request from taking most of the run.
const longestStorm = 3 * timeout

func storm(name string, spoil spoiler, grace time.Duration) fault {
	return fault{name, func(s *simulation) func() {
		own := &weather{pick(s.random, []float64{0.2, 0.6, 1}), spoil}
		end := s.beginWeather(grace)
		s.weather.Store(own)
		mend := sync.OnceFunc(func() {
			s.event("the end of: %s", name)
			s.weather.CompareAndSwap(own, nil)
			end()
		})
		time.AfterFunc(longestStorm, mend)
		return mend
	}}
}

func (s *simulation) refuseConnections() (mend func()) {
	s.event("connections are refused")
	end := s.beginWeather(grace)
	for _, n := range s.nodes() {
		n.Stop()
	}
	return func() {
		s.event("connections are taken")
		for _, n := range s.nodes() {
			n.Resume()
		}
		end()
	}
}

// beginWeather ends a lag first: nothing is promised of a lagging node while the other does not answer.
func (s *simulation) beginWeather(grace time.Duration) (end func()) {
	s.catchUp()
	s.await(laggingNode)
	end = s.diary.begin(badWeather, grace)
	s.weatherEnds = append(s.weatherEnds, end)
	return end
}

func (s *simulation) clearWeather() {
	s.weather.Store(nil)
	for _, n := range s.nodes() {
		n.Resume()
	}
	for _, end := range s.weatherEnds {
		end()
	}
	s.weatherEnds = nil
}

// calmDown clears the weather, and waits until it is no excuse.
func (s *simulation) calmDown() {
	s.clearWeather()
	s.await(badWeather, stall)
}

// await waits out the grace of causes that have ended. Otherwise requests
// would pass so quickly that most of the run were excused.
func (s *simulation) await(causes ...cause) {
	for deadline := time.Now().Add(throttledGrace); s.diary.holds(time.Now(), causes...) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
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

// delay holds a request up before the registry sees it, so that an earlier question gets the later answer.
func delay(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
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
