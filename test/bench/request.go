package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const contentType = "application/vnd.schemaregistry.v1+json"

var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 256}}

// A request is a GET, or with a body a POST.
type request struct {
	uri, body string
	want      version
}

// byID is what a Confluent deserializer asks.
func byID(v version) request {
	return request{uri: fmt.Sprintf("/schemas/ids/%d?subject=%s", v.ID, v.Subject), want: v}
}

// lookup is what a Confluent serializer asks.
func lookup(v version) request {
	body, _ := json.Marshal(v.Definition)
	return request{uri: "/subjects/" + v.Subject + "?normalize=false&deleted=false", body: string(body), want: v}
}

func requestsFor(versions []version, ask func(version) request) []request {
	requests := make([]request, len(versions))
	for i, v := range versions {
		requests[i] = ask(v)
	}
	return requests
}

func (r request) method() string {
	if r.body != "" {
		return http.MethodPost
	}
	return http.MethodGet
}

type answer struct {
	status       int
	source, body string
}

func (r request) send(ctx context.Context, url string) (answer, error) {
	call, err := http.NewRequestWithContext(ctx, r.method(), url+r.uri, strings.NewReader(r.body))
	if err != nil {
		return answer{}, err
	}
	if r.body != "" {
		call.Header.Set("Content-Type", contentType)
	}
	response, err := client.Do(call)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Schemacar-Source"), string(body)}, err
}

// check fails unless the answer is the wanted version, from the source. A peer names none.
func (r request) check(got answer, source string) error {
	if got.status != http.StatusOK || got.source != source || gjson.Get(got.body, "schema").Str != r.want.Text ||
		r.body != "" && int(gjson.Get(got.body, "id").Int()) != r.want.ID {
		return fmt.Errorf("%s %s: wanted id %d from %q, got status %d from %q: %.300s", r.method(), r.uri, r.want.ID, source, got.status, got.source, got.body)
	}
	return nil
}

// verify sends each request, and checks its answer.
func (l *lab) verify(url, source string, requests ...request) error {
	for _, r := range requests {
		got, err := r.send(l.ctx, url)
		if err == nil {
			err = r.check(got, source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
