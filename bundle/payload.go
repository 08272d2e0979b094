package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// encode writes one record a line, sorted, so equal content gives equal bytes.
func (c Content) encode() (string, error) {
	var payload payloadWriter
	for _, s := range slices.SortedFunc(slices.Values(c.Subjects), func(a, b Subject) int { return cmp.Compare(a.Name, b.Name) }) {
		head, _ := json.Marshal(s)
		payload.record("subject", head)
	}
	for _, v := range slices.SortedFunc(slices.Values(c.Versions), func(a, b Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	}) {
		head, _ := json.Marshal(v)
		payload.record("version", head, member{"answer", v.Answer}, member{"byId", v.ByID}, member{"holders", v.Holders},
			member{"schema", v.Schema}, member{"serialized", v.Serialized})
	}
	for _, s := range slices.SortedFunc(slices.Values(c.Snapshots), func(a, b Snapshot) int { return cmp.Compare(a.URI, b.URI) }) {
		head, _ := json.Marshal(s)
		payload.record("snapshot", head, member{"body", s.Body})
	}
	return payload.String(), payload.err
}

// A member has a value that is JSON already. An empty one is left out.
type member struct{ name, value string }

type payloadWriter struct {
	bytes.Buffer
	err error
}

func (w *payloadWriter) record(kind string, head []byte, members ...member) {
	fmt.Fprintf(w, `{"kind":%q,%s`, kind, head[1:len(head)-1])
	for _, m := range members {
		if m.value == "" {
			continue
		}
		fmt.Fprintf(w, ",%q:", m.name)
		if err := json.Compact(&w.Buffer, []byte(m.value)); err != nil {
			w.err = fmt.Errorf("%s %s: %s: %w", kind, head, m.name, err)
		}
	}
	w.WriteString("}\n")
}

// decode reads a payload whose digest has been checked. It copies no schema.
func decode(payload string, observed time.Time) (Content, error) {
	c := Content{Versions: make([]Version, 0, strings.Count(payload, `{"kind":"version"`))}
	number := 0
	for line := range strings.Lines(payload) {
		number++
		if err := c.add(line, observed); err != nil {
			return Content{}, fmt.Errorf("%s, line %d: %w", payloadName, number, err)
		}
	}
	return c, nil
}

func (c *Content) add(line string, observed time.Time) error {
	if !gjson.Valid(line) {
		return errors.New("not JSON")
	}
	switch kind := gjson.Get(line, "kind").Str; kind {
	case "version":
		v, err := decodeVersion(line)
		v.Observed = observed
		c.Versions = append(c.Versions, v)
		return err
	case "subject":
		s := Subject{Observed: observed}
		err := json.Unmarshal([]byte(line), &s)
		c.Subjects = append(c.Subjects, s)
		return err
	case "snapshot":
		s := Snapshot{URI: gjson.Get(line, "uri").Str, Status: int(gjson.Get(line, "status").Int()), Body: gjson.Get(line, "body").Raw, Observed: observed}
		c.Snapshots = append(c.Snapshots, s)
		if s.URI == "" || s.Body == "" || s.Status != 200 && s.Status != 404 {
			return errors.New("a snapshot needs a uri, a body, and a status of 200 or 404")
		}
		return nil
	default:
		return fmt.Errorf("unknown kind of record %q", kind)
	}
}

func decodeVersion(line string) (Version, error) {
	var v Version
	gjson.Parse(line).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "subject":
			v.Subject = value.Str
		case "version":
			v.Version = int(value.Int())
		case "id":
			v.ID = int(value.Int())
		case "guid":
			v.GUID = value.Str
		case "deleted":
			v.Deleted = value.Bool()
		case "state":
			v.State = State(value.Str)
		case "note":
			v.Note = value.Str
		case "answer":
			v.Answer = value.Raw
		case "byId":
			v.ByID = value.Raw
		case "holders":
			v.Holders = value.Raw
		case "schema":
			v.Schema = value.Raw
		case "serialized":
			v.Serialized = value.Raw
		}
		return true
	})
	switch {
	case v.Subject == "" || v.Version < 1 || v.ID < 0:
		return v, errors.New("a version needs a subject, a number and an id")
	case !strings.HasPrefix(v.Answer, "{") || !strings.HasPrefix(v.ByID, "{") || !strings.HasPrefix(v.Schema, `"`):
		return v, errors.New("a version needs an answer, a byId and a schema")
	case v.Serialized != "" && v.Serialized[0] != '"' || v.Holders != "" && v.Holders[0] != '[':
		return v, errors.New("a version's serialized must be a string, and its holders a list")
	case gjson.Get(v.Answer, "schema").Exists() || gjson.Get(v.ByID, "schema").Exists():
		return v, errors.New("a version's answer and byId must not have a schema of their own")
	case v.State != "" && v.State != Candidate && v.State != Retired:
		return v, fmt.Errorf("unknown state %q", v.State)
	}
	return v, nil
}
