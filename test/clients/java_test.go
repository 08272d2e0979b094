//go:build external

package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// replayedJava stands in for Confluent's serializers where their jars are not at hand. It makes the requests
// that version 8.3 makes, and by their source those of Connect, generated Avro classes and record strategies.
var replayedJava = client{
	name: "replayed", title: "Java (replayed)", run: func(j job) (outcome, error) { return javaReplay{j}.run() },
	cannot: func(fixture, mode) bool { return false },
}

type javaReplay struct{ job }

var errNotFound = errors.New("404 Not Found")

// javaCall sends a GET, or a POST if there is a schema to post.
func javaCall[Answer any](r javaReplay, uri string, posted *schema.Definition) (answer Answer, err error) {
	method, body := http.MethodGet, []byte(nil)
	if posted != nil {
		method = http.MethodPost
		body, _ = json.Marshal(posted)
	}
	request, err := http.NewRequest(method, r.URL+uri, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	request.Header.Set("Confluent-Client-Version", "java/8.3.1")
	request.Header.Set("Confluent-Accept-Unknown-Properties", "true")
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return answer, fmt.Errorf("%s %s: %w", method, uri, errNotFound)
	}
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s %s: %s %s", method, uri, response.Status, body)
	}
	return answer, json.Unmarshal(body, &answer)
}

func (r javaReplay) subjectCall(subject, rest string, posted *schema.Definition) (schema.Version, error) {
	return javaCall[schema.Version](r, "/subjects/"+url.PathEscape(subject)+rest, posted)
}

func (r javaReplay) find(subject string, version int) (schema.Definition, error) {
	v, err := r.subjectCall(subject, "/versions/"+strconv.Itoa(version)+"?deleted=true", nil)
	return v.Definition, err
}

func (r javaReplay) run() (outcome, error) {
	associations, err := javaCall[[]schema.Reference](r, "/associations/resources/-/"+r.Topic+"?resourceType=topic&associationType=value", nil)
	if err != nil && !errors.Is(err, errNotFound) {
		return outcome{}, err
	}
	subject := r.Topic + "-value"
	if len(associations) == 1 {
		subject = associations[0].Subject
	}
	if r.Mode.consumes() {
		return r.consume(subject)
	}
	v, err := r.produce(subject)
	if err == nil {
		// It parses any schema that it is given, even in the answer to a registration.
		_, err = schema.Resolve("", v.Definition, r.find)
	}
	return outcome{Message: r.frame(v.ID, v.GUID)}, err
}

func (r javaReplay) produce(subject string) (v schema.Version, err error) {
	normalized := "?normalize=" + strconv.FormatBool(r.Mode == normalize)
	start := func(subject string, d schema.Definition) (schema.Version, error) {
		switch {
		case r.Mode.registers():
			return r.subjectCall(subject, "/versions"+normalized, &d)
		case r.Mode == lookUp || r.Mode == useID:
			return r.subjectCall(subject, normalized+"&deleted=false", &d)
		}
		return r.subjectCall(subject, "/versions/latest", nil)
	}
	own := r.Schema
	if own.Type == schema.Protobuf {
		own.References = nil
		for i, imported := range r.source.Imports {
			if own.Text, err = r.spelling(r.fixture.imports[i].file); err != nil {
				return v, err
			}
			if v, err = start(imported.Name, own); err == nil && (r.Mode.posts() || r.Mode == useID) {
				v, err = r.subjectCall(imported.Name, normalized+"&deleted=true", &own)
			}
			if err != nil {
				return v, err
			}
			own.References = []schema.Reference{{Name: imported.Name, Subject: imported.Name, Version: v.Version}}
		}
	}
	if r.Mode == useID {
		v = schema.Version{ID: r.ID}
		v.Definition, err = javaCall[schema.Definition](r, fmt.Sprintf("/schemas/ids/%d?fetchMaxId=false&subject=%s", r.ID, subject), nil)
		return v, err
	}
	if own.Text, err = r.spelling(r.fixture.file); err != nil {
		return v, err
	}
	return start(subject, own)
}

func (r javaReplay) consume(subject string) (outcome, error) {
	id, guid := r.Message.schemaID()
	// With a record-based subject strategy it asks twice, first with no subject.
	uris := []string{fmt.Sprintf("/schemas/ids/%d?fetchMaxId=false", id), fmt.Sprintf("/schemas/ids/%d?fetchMaxId=false&subject=%s", id, subject)}
	if guid != "" {
		uris = []string{"/schemas/guids/" + guid}
	}
	var d schema.Definition
	var err error
	for _, uri := range uris {
		if d, err = javaCall[schema.Definition](r, uri, nil); err != nil {
			return outcome{}, err
		}
	}
	// Under Connect it also needs the writer's version.
	if v, err := r.subjectCall(subject, "?normalize=false&deleted=true", &d); err != nil {
		return outcome{}, err
	} else if v.ID != r.ID {
		return outcome{}, fmt.Errorf("the writer's version has ID %d, want %d", v.ID, r.ID)
	}
	return consume(r.job, d, r.find)
}

// spelling returns Protobuf as Java 8.3.1 was seen to post it, and JSON compactly. Avro gets the property that generated classes have.
func (r javaReplay) spelling(file string) (string, error) {
	if r.Schema.Type == schema.Protobuf {
		return r.read("as-java/" + file), nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(r.Schema.Text))
	return strings.ReplaceAll(compact.String(), `"type":{"type":"string"}`, `"type":{"type":"string","avro.java.string":"String"}`), err
}
