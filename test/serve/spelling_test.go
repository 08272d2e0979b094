package serve_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/test/harness"
)

func TestFalseSpellingGivesNoID(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	claimed := status.Status{Registry: "r", Used: status.Demand{Subjects: []string{"s"}}}
	others := []string{lookupOf("B"), `{"schema":"{"}`, "{", ""}
	for _, body := range append(others, respelled) {
		request := bundle.TextDigest(fmt.Sprintf("POST /subjects/s %x", sha256.Sum256([]byte(body))))
		claimed.Spellings = append(claimed.Spellings, bundle.Spelling{Request: request, Subject: "s", Version: 1, ID: "1", Schema: bundle.TextDigest(enumOf("A"))})
	}
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(claimed) }))
	defer admin.Close()
	s.release(nil, "--registry", "r", "--used-by", admin.URL)

	pod := s.serveDown("--registry", "r")
	s.expect(pod.Post("/subjects/s", respelled), "A")
	for _, body := range others {
		pod.Post("/subjects/s", body).Refused(t, unavailable)
		pod.Post("/subjects/s/versions", body).Refused(t, unavailable)
	}
}

func TestPodThatStartedInAnOutagePassesItsSpellingOn(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.Intercept(ignoreDocs)
	first := s.serve()
	s.expect(first.Post("/subjects/s", respelled), "A")
	s.release(nil, "--used-by", first.Admin)

	second := s.serveDown()
	s.expect(second.Post("/subjects/s", respelled), "A")
	s.Resume()
	s.release(second, "--used-by", second.Admin)
	harness.Expect(t, "the verdict", verdictOf(second), "ready")
}
