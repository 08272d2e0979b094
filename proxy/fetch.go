package proxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// fetch asks the registry for a miss. Concurrent misses of one identity share a
// call, which belongs to none of them and so outlives any that leaves.
func (s *sidecar) fetch(v *view, r *request) reply {
	a := s.share(v, r)
	// A slow answer may have been overtaken by a newer one, which a caller has seen by now.
	if v = s.view.Load(); r.route == routeLatest && a.ok() && a.observed.UnixNano() <= v.changedAt(r, a.about, a.body) {
		return s.share(v, r)
	}
	return a
}

func (s *sidecar) share(v *view, r *request) reply {
	key := fmt.Sprint(r.key(), " ", r.deleted)
	// With the epoch, a request that follows a write never joins a call from before it.
	flight := fmt.Sprint(v.epoch, " ", key, "\n", s.client.Identity(r.header))
	shared, _, _ := s.flights.Do(flight, func() (any, error) {
		// An earlier call may have ended since this request missed.
		if a, ok := s.cached(s.view.Load(), r); ok {
			return a, nil
		}
		if a, ok := s.missing.get(key, v.epoch); ok {
			return a, nil
		}
		a := s.ask(r)
		if a.status == http.StatusNotFound {
			s.missing.put(key, v.epoch, a, s.config.NegativeTTL)
		}
		return a, nil
	})
	return shared.(reply)
}

// ask calls the registry, and learns from its answer.
func (s *sidecar) ask(r *request) reply {
	asked := s.now()
	return s.learn(r, s.forward(r), asked)
}

// forward calls the registry, and keeps nothing of its answer.
func (s *sidecar) forward(r *request) reply {
	call := r.call()
	response, err := s.upstream.Do(s.lifetime, call)
	if err != nil {
		return unavailable(err)
	}
	if response.Status == http.StatusOK && call.Check != nil {
		s.acceptCredentials(r.header)
	}
	return relay(response)
}

func (r *request) call() upstream.Request {
	call := upstream.Request{Method: r.method, URI: r.uri, Header: r.header, Body: []byte(r.body), Repeatable: r.route != routeWrite}
	switch r.route {
	case routeWrite, routeOther, routeCheck:
		call.Optional = true
	case routeGUIDIDs, routeAssociations, routeHolders, routeList, routeMetadata:
		call.Optional, call.Check = !r.path.is("subjects"), r.check
	default:
		// Also by GUID, which a client has from this very registry: with one node
		// of several gone, a gateway's 404 would pass for a corrupt record.
		call.Check = r.check
	}
	return call
}

// check refuses JSON that is no answer to the request, such as another version than the one asked for.
func (r *request) check(body []byte) error {
	switch parsed := gjson.ParseBytes(body); {
	case r.route == routeConfig && !parsed.IsObject():
		return errors.New("it is no config")
	case r.route == routeConfig:
		return nil
	case r.route.via() == "" && !parsed.IsArray():
		return errors.New("it is no list")
	case r.route.via() == "":
		return nil
	}
	var got schema.Version
	switch err := json.Unmarshal(body, &got); {
	case err != nil:
		return errors.New("it is no schema")
	case got.Text == "" && r.route != routeRegister:
		return errors.New("it has no schema")
	case r.route == routeID && got.ID != 0 && got.ID != r.id:
		return fmt.Errorf("it gave id %d for id %d", got.ID, r.id)
	case r.route == routeID || r.route == routeGUID:
		return nil
	case !gjson.GetBytes(body, "id").Exists() || got.Version < 1 && r.route != routeRegister:
		return errors.New("it has no id or no version")
	case r.route == routeVersion && got.Version != r.version:
		return fmt.Errorf("it gave version %d for version %d", got.Version, r.version)
	}
	return nil
}

// streamIfLong passes on a list that is too long to hold. A schema is never
// streamed, since it could not be checked.
func (s *sidecar) streamIfLong(r *request, a reply) reply {
	if !errors.Is(a.failure, upstream.ErrTooLarge) || r.method != http.MethodGet || r.route.via() != "" {
		return a
	}
	stream, err := s.client.Stream(s.lifetime, r.call())
	if err != nil {
		return unavailable(err)
	}
	return reply{status: http.StatusOK, source: fromUpstream, stream: stream}
}

// isOurs reports whether a request's target-sr-cluster, which may be empty, is the sidecar's logical registry.
func (s *sidecar) isOurs(cluster string) bool {
	if cluster == "" || cluster == s.config.Upstream.Cluster {
		return true
	}
	return s.upstream == nil && strings.HasSuffix(s.registry, "#"+cluster)
}

// forwardForeign passes on a request for another logical registry. Its IDs have
// nothing to do with ours, so it shares no bundle, cache or credential.
func (s *sidecar) forwardForeign(r *request, cluster string) reply {
	s.foreignWarning.Do(func() {
		s.log.Warn("a request names another logical registry, so no bundle or cache serves it; set --target-sr-cluster if it is this one", "cluster", cluster)
	})
	switch {
	case s.upstream == nil:
		return refuse(fromBundle, reasonUnavailable, schema.CodeUnavailable,
			"The request is for logical registry %q, the bundles are for %q, and there is no --upstream.", cluster, cmp.Or(s.config.Upstream.Cluster, s.registry))
	case s.config.ReadOnly && (r.route == routeWrite || r.route == routeRegister):
		return readOnly(fromMemory, "--read-only is set")
	}
	// Past the breaker too: that registry's failures say nothing of ours.
	response, err := s.client.Do(s.lifetime, r.call())
	if err != nil {
		return s.streamIfLong(r, unavailable(err))
	}
	a := relay(response)
	if r.bare && a.ok() {
		a.body = gjson.Get(a.body, "schema").Str
	}
	return a
}

// acceptCredentials keeps, in memory only, the headers that background work signs in with.
func (s *sidecar) acceptCredentials(header http.Header) {
	kept := header.Clone()
	for _, ofOneRequest := range []string{"Content-Type", "Content-Encoding", "Traceparent", "Tracestate", "X-Request-Id"} {
		kept.Del(ofOneRequest)
	}
	if len(header) > 0 {
		s.credentials.Store(&kept)
	}
}

// inBackground gives a request the last credentials that the registry accepted.
func (s *sidecar) inBackground(r *request) *request {
	if accepted := s.credentials.Load(); accepted != nil {
		r.header = *accepted
	}
	return r
}
