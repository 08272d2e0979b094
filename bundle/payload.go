package bundle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
)

// A record is one line of a payload. Its strings are slices of the line.
type record struct {
	kind     string // says which of the others it has
	version  Version
	subject  Subject
	snapshot Snapshot
	traits   Traits
}

// The kinds of record. In a payload, the traits are a snapshot.
const (
	versionKind  = "version"
	subjectKind  = "subject"
	snapshotKind = "snapshot"
	traitsKind   = "traits"
)

// decode reads a payload whose digest has been checked. It copies no schema.
func decode(payload string, observed time.Time) (Content, error) {
	c := Content{Versions: make([]Version, 0, strings.Count(payload, `{"kind":"version"`))}
	lines := lineParser{observed: observed}
	for line := range strings.Lines(payload) {
		r, err := lines.next(line)
		if err != nil {
			return Content{}, err
		}
		c.add(r)
	}
	return c, nil
}

func (c *Content) add(r *record) {
	switch r.kind {
	case versionKind:
		c.Versions = append(c.Versions, r.version)
	case subjectKind:
		c.Subjects = append(c.Subjects, r.subject)
	case snapshotKind:
		c.Snapshots = append(c.Snapshots, r.snapshot)
	case traitsKind:
		c.Traits = r.traits
	}
}

// A lineParser reads the lines of a payload in turn.
type lineParser struct {
	observed time.Time
	number   int
	record   record // one for all lines, so that a large bundle makes no garbage
}

// next returns a record that is good until the next call.
func (p *lineParser) next(line string) (*record, error) {
	p.number++
	if err := p.record.parse(line, p.observed); err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", payloadName, p.number, err)
	}
	return &p.record, nil
}

func (r *record) parse(line string, observed time.Time) error {
	r.kind, r.version, r.snapshot = "", Version{Observed: observed}, Snapshot{Observed: observed}
	var wholeAnswer, wholeByID string
	isObject := eachMember(line, func(name, value string) {
		switch name {
		case "kind":
			r.kind = unquote(value)
		case "wholeAnswer":
			wholeAnswer = value
		case "wholeById":
			wholeByID = value
		case "uri":
			r.snapshot.URI = unquote(value)
		case "status":
			r.snapshot.Status = int(gjson.Parse(value).Int())
		case "body":
			r.snapshot.Body = value
		default:
			r.version.set(name, value)
		}
	})
	switch v, s := &r.version, &r.snapshot; {
	case !isObject:
		return errors.New("not JSON, or no object")
	case r.kind == versionKind:
		v.Answer, v.ByID = cmp.Or(wholeAnswer, v.Answer), cmp.Or(wholeByID, v.ByID)
		return v.check()
	case r.kind == subjectKind:
		subject := Subject{Observed: observed}
		err := json.Unmarshal([]byte(line), &subject)
		r.subject = subject
		return err
	case r.kind != snapshotKind:
		return fmt.Errorf("unknown kind of record %q", r.kind)
	case s.URI == traitsURI:
		traits := Traits{Observed: observed}
		err := json.Unmarshal([]byte(s.Body), &traits)
		slices.Sort(traits.Elsewhere)
		r.kind, r.traits = traitsKind, traits
		return err
	case s.URI == "" || s.Body == "" || s.Status != 200 && s.Status != 404:
		return errors.New("a snapshot needs a uri, a body, and a status of 200 or 404")
	}
	return nil
}

// set takes one member of a version's record, and ignores one that it does not know.
func (v *Version) set(name, value string) {
	switch name {
	case "subject":
		v.Subject = unquote(value)
	case "version":
		v.Version = int(gjson.Parse(value).Int())
	case "id":
		if value[0] == '"' {
			v.SetID(schema.ID(unquote(value)))
		} else {
			v.ID = int(gjson.Parse(value).Int())
		}
	case "guid":
		v.GUID = unquote(value)
	case "state":
		v.State = State(unquote(value))
	case "note":
		v.Note = unquote(value)
	case "outline":
		if v.Outline.UnmarshalText([]byte(unquote(value))) != nil {
			v.Outline = 0
		}
	case "answer":
		v.Answer = value
	case "byId":
		v.ByID = value
	case "holders":
		v.Holders = value
	case "schema":
		v.Schema = value
	case "serialized":
		v.Serialized = value
	default:
		if at := slices.Index(markNames[:], name); at >= 0 {
			*v.marks()[at] = gjson.Parse(value).Bool()
		}
	}
}

var markNames = [...]string{"deleted", "purged", "replaced", "dangling", "bare", "bareId", "inferred"}

// marks returns the fields that markNames names.
func (v *Version) marks() [len(markNames)]*bool {
	return [...]*bool{&v.Deleted, &v.Purged, &v.Replaced, &v.Dangling, &v.Bare, &v.BareID, &v.Inferred}
}

func (v *Version) check() error {
	switch {
	case v.Subject == "" || v.Version < 1 || v.ID < 0 && v.OpaqueID == "":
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
