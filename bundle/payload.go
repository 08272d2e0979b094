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

	"github.com/schemacar/schemacar/internal/registry/registryjson"
)

// encode writes one record a line, sorted, so equal content gives equal bytes.
func (c Content) encode() (string, error) {
	var payload payloadWriter
	for _, s := range slices.SortedFunc(slices.Values(c.Subjects), func(a, b Subject) int { return cmp.Compare(a.Name, b.Name) }) {
		head, _ := json.Marshal(s)
		payload.record("subject", head)
	}
	for _, v := range slices.SortedFunc(slices.Values(c.Versions), func(a, b Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version), cmp.Compare(a.ID, b.ID))
	}) {
		head, _ := json.Marshal(v)
		answers := []member{{"answer", v.Answer}, {"byId", v.ByID}}
		if c.Traits.Withholds != nil && *c.Traits.Withholds { // format 1 has there what any caller may be given
			answers = []member{
				{"answer", registryjson.Abridged(v.Answer, false)}, {"byId", registryjson.Abridged(v.ByID, true)},
				{"wholeAnswer", v.Answer}, {"wholeById", v.ByID},
			}
		}
		payload.record("version", head, append(answers, member{"holders", v.Holders}, member{"schema", v.Schema}, member{"serialized", v.Serialized})...)
	}
	if c.Traits.known() {
		traits, _ := json.Marshal(c.Traits)
		c.Snapshots = append(slices.Clip(c.Snapshots), Snapshot{URI: traitsURI, Status: 200, Body: string(traits)})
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
	members := map[string]gjson.Result{} // one for all lines, so that a large bundle makes no garbage
	for line := range strings.Lines(payload) {
		number++
		if err := c.add(line, members, observed); err != nil {
			return Content{}, fmt.Errorf("%s, line %d: %w", payloadName, number, err)
		}
	}
	return c, nil
}

func (c *Content) add(line string, members map[string]gjson.Result, observed time.Time) error {
	if !gjson.Valid(line) {
		return errors.New("not JSON")
	}
	clear(members)
	for name, value := range gjson.Parse(line).ForEach {
		members[name.Str] = value
	}
	switch kind := members["kind"].Str; kind {
	case "version":
		v := Version{
			Subject: members["subject"].Str, Version: int(members["version"].Int()),
			ID: int(members["id"].Int()), GUID: members["guid"].Str,
			Deleted: members["deleted"].Bool(), State: State(members["state"].Str), Note: members["note"].Str,
			Purged: members["purged"].Bool(), Replaced: members["replaced"].Bool(), Dangling: members["dangling"].Bool(),
			Bare: members["bare"].Bool(), BareID: members["bareId"].Bool(), Inferred: members["inferred"].Bool(),
			Answer: cmp.Or(members["wholeAnswer"].Raw, members["answer"].Raw), ByID: cmp.Or(members["wholeById"].Raw, members["byId"].Raw),
			Holders: members["holders"].Raw, Schema: members["schema"].Raw, Serialized: members["serialized"].Raw,
			Observed: observed,
		}
		c.Versions = append(c.Versions, v)
		return v.check()
	case "subject":
		s := Subject{Observed: observed}
		err := json.Unmarshal([]byte(line), &s)
		c.Subjects = append(c.Subjects, s)
		return err
	case "snapshot":
		s := Snapshot{URI: members["uri"].Str, Status: int(members["status"].Int()), Body: members["body"].Raw, Observed: observed}
		if s.URI == traitsURI {
			c.Traits = Traits{Observed: observed}
			err := json.Unmarshal([]byte(s.Body), &c.Traits)
			slices.Sort(c.Traits.Elsewhere)
			return err
		}
		c.Snapshots = append(c.Snapshots, s)
		if s.URI == "" || s.Body == "" || s.Status != 200 && s.Status != 404 {
			return errors.New("a snapshot needs a uri, a body, and a status of 200 or 404")
		}
		return nil
	default:
		return fmt.Errorf("unknown kind of record %q", kind)
	}
}

func (v *Version) check() error {
	switch {
	case v.Subject == "" || v.Version < 1 || v.ID < 0:
		return errors.New("a version needs a subject, a number and an id")
	case !strings.HasPrefix(v.Answer, "{") || !strings.HasPrefix(v.ByID, "{") || !strings.HasPrefix(v.Schema, `"`):
		return errors.New("a version needs an answer, a byId and a schema")
	case v.Serialized != "" && v.Serialized[0] != '"' || v.Holders != "" && v.Holders[0] != '[':
		return errors.New("a version's serialized must be a string, and its holders a list")
	case gjson.Get(v.Answer, "schema").Exists() || gjson.Get(v.ByID, "schema").Exists():
		return errors.New("a version's answer and byId must not have a schema of their own")
	case v.Purged && !v.Deleted || v.Replaced && !v.Purged:
		return errors.New("a version that is replaced must be purged, and one that is purged deleted")
	case v.State != "" && v.State != Candidate && v.State != Retired:
		return fmt.Errorf("unknown state %q", v.State)
	}
	return nil
}
