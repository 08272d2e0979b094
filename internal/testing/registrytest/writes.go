package registrytest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/schema"
)

func (c call) decodeBody(into any) error {
	switch err := json.Unmarshal(c.body, into); {
	case err == nil:
		return nil
	case c.listsFaults:
		return listedFault(err.Error())
	case len(c.body) == 0:
		return refusal(422, "The request body must not be null")
	default:
		return refusal(400, "%v", err)
	}
}

func (c call) posted() (posted schema.Version, err error) {
	if err = c.decodeBody(&posted); err == nil && c.listsFaults && posted.Text == "" {
		err = listedFault("Field required")
	}
	if c.dropsMetadata {
		posted.Metadata, posted.RuleSet = nil, nil
	}
	return posted, err
}

func (c call) postVersion() ([]byte, error) {
	posted, err := c.posted()
	if err != nil {
		return nil, err
	}
	if c.noJSONReferences && posted.Type == schema.JSON && len(posted.References) > 0 {
		return nil, rawRefusal{422, `{"error_code":44302,"message":"A JSON schema cannot have references"}`}
	}
	if c.dropsRules {
		posted.RuleSet = nil
	}
	var v *version
	before := c.clock
	if subject := c.subject(); posted.ID <= 0 || c.mode(subject) != "IMPORT" {
		v, err = c.register(subject, posted.Definition, c.flag("normalize"))
	} else {
		v, err = c.importVersion(subject, posted)
	}
	if err != nil {
		return nil, err
	}
	if c.completed != "" && (v.ts > before || c.configAdds(c.subject())) && (v.Metadata != nil || v.RuleSet != nil) {
		return c.answer(v, c.completed)
	}
	return c.answer(v, c.registered)
}

func (c call) deleteVersion() ([]byte, error) {
	number, err := versionNumber(c.args[1])
	if err != nil {
		return nil, err
	}
	v, err := c.version(c.subject(), number, true)
	switch permanent := c.flag("permanent"); {
	case err != nil:
		return nil, err
	case v.deleted && !permanent:
		return nil, refusal(40406, "Subject '%s' Version %d was soft deleted.", v.subject, v.number)
	case !v.deleted && permanent:
		return nil, refusal(40407, "Subject '%s' Version %d was not deleted first before being permanently deleted", v.subject, v.number)
	}
	return encode(v.number), c.deleteAll(versions{v})
}

func (c call) deleteSubject() ([]byte, error) {
	subject, permanent := c.subject(), c.flag("permanent")
	switch live := c.subjects[subject].newest(false) != nil; {
	case c.subjects[subject] == nil:
		return nil, noSubject(subject)
	case !live && !permanent:
		return nil, refusal(40404, "Subject '%s' was soft deleted.", subject)
	case live && permanent:
		return nil, refusal(40405, "Subject '%s' was not deleted first before being permanently deleted", subject)
	}
	doomed := c.subjects[subject].where(func(v *version) bool { return v.deleted == permanent })
	var numbers []int
	for _, v := range doomed {
		numbers = append(numbers, v.number)
	}
	return encode(numbers), c.deleteAll(doomed)
}

func (c call) deleteAll(doomed versions) error {
	if mode := c.mode(c.subject()); mode != "READWRITE" && mode != "IMPORT" {
		return refusal(42205, "Subject %s is in read-only mode", c.subject())
	}
	if slices.ContainsFunc(doomed, func(v *version) bool { return len(c.referrers(v, c.flag("permanent"))) > 0 }) {
		return refusal(42206, "One or more references exist to the schema")
	}
	c.remove(doomed, c.flag("permanent"))
	return nil
}

// A setting is the routes of /config or of /mode.
type setting struct {
	of               func(*store) settings
	field            string
	values           []string
	missing, invalid int // error codes
}

var (
	configs = setting{
		func(s *store) settings { return s.configs }, "compatibility",
		[]string{"NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"}, 40408, 42203,
	}
	modes = setting{
		func(s *store) settings { return s.modes }, "mode",
		[]string{"READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"}, 40409, 42204,
	}
)

// scope is the subject of a config or mode route, which follows no alias.
func (c call) scope() string {
	if len(c.args) == 0 {
		return c.qualify(c.context, "")
	}
	return c.qualify(c.context, c.args[0])
}

func (s setting) get(c call) ([]byte, error) {
	all := s.of(c.store)
	if c.flag("defaultToGlobal") || c.scope() == "" || c.configsFallBack && c.subjects[c.scope()] != nil {
		return encode(c.effective(all, c.scope())), nil
	}
	if all[c.scope()] == nil {
		return nil, refusal(s.missing, "Subject '%s' does not have subject-level %s configured", c.scope(), s.field)
	}
	own := maps.Clone(all[c.scope()])
	if level := c.effective(all, c.scope())["compatibilityLevel"]; level != nil { // a config always names one
		own["compatibilityLevel"] = level
	}
	return encode(own), nil
}

func (s setting) put(c call) ([]byte, error) {
	var changes object
	if err := json.Unmarshal(c.body, &changes); err != nil {
		return nil, refusal(400, "%v", err)
	}
	if value, given := changes[s.field].(string); given && !slices.Contains(s.values, value) {
		return nil, refusal(s.invalid, "Invalid %s %s", s.field, value)
	}
	s.of(c.store).merge(c.scope(), changes)
	return encode(changes), nil
}

func (s setting) delete(c call) ([]byte, error) {
	all := s.of(c.store)
	old := all[c.scope()]
	if old == nil || c.scope() == "" {
		return nil, noSubject(c.scope())
	}
	delete(all, c.scope())
	return encode(old), nil
}
