package registrytest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// An entity is an answer that holds a schema.
type entity struct {
	schema.Version
	MaxID   int             `json:"maxId,omitempty"`
	TS      int64           `json:"ts,omitempty"`
	Unknown json.RawMessage `json:"x-model"`
}

func (c call) entity(v *version) (e entity, err error) {
	e = entity{Version: c.describe(v), TS: v.ts, Unknown: json.RawMessage(`{"kept":[1.50,"<é>"]}`)}
	if !c.NoFormat {
		e.Text, err = c.format(v, strings.ToLower(c.query.Get("format")))
	}
	if c.query.Get("referenceFormat") == "qualified" {
		e.References = slices.Clone(e.References)
		for i, r := range e.References {
			e.References[i].Subject = c.qualify(v.context, r.Subject)
		}
	}
	return e, err
}

// answer encodes a version, after edit has taken out what the route leaves out.
func (c call) answer(v *version, edit func(*entity)) ([]byte, error) {
	e, err := c.entity(v)
	if edit != nil {
		edit(&e)
	}
	return encode(e), err
}

func (c call) askedID() (*version, error) {
	id, err := strconv.ParseInt(c.args[0], 10, 32)
	if err != nil {
		return nil, refusal(404, "HTTP 404 Not Found")
	}
	return c.byID(int(id), c.unalias(c.qualify(c.context, c.query.Get("subject"))))
}

func (c call) getByID() ([]byte, error) {
	v, err := c.askedID()
	if err != nil {
		return nil, err
	}
	return c.answer(v, func(e *entity) {
		if e.ID = 0; c.flag("fetchMaxId") {
			e.MaxID = c.contexts[v.context].maxID
		}
	})
}

func (c call) getTextByID() ([]byte, error) {
	v, err := c.askedID()
	if err != nil { // the real one fails so
		return nil, refusal(500, "Internal Server Error")
	}
	e, err := c.entity(v)
	return []byte(e.Text), err
}

func (c call) getByGUID() ([]byte, error) {
	found := c.byGUID(c.args[0])
	if len(found) == 0 {
		return nil, refusal(40403, "Schema %s not found", c.args[0])
	}
	return c.answer(found[0].uses[0], func(e *entity) { e.ID, e.Subject, e.Version.Version, e.Deleted = 0, "", 0, false })
}

func (c call) askedNumber() (int, error) {
	if strings.EqualFold(c.args[1], "latest") {
		return latest, nil
	}
	number, err := strconv.ParseInt(c.args[1], 10, 32)
	if err != nil || number < 1 && number != latest {
		return 0, refusal(42202, "The specified version '%s' is not a valid version id.", c.args[1])
	}
	return int(number), nil
}

func (c call) askedVersion() (*version, error) {
	number, err := c.askedNumber()
	if err != nil {
		return nil, err
	}
	for _, subject := range c.searched(c.subject()) {
		v, missing := c.version(subject, number, c.flag("deleted"))
		if missing == nil {
			return v, nil
		}
		err = cmp.Or(err, missing)
	}
	return nil, err
}

func (c call) getVersion() ([]byte, error) {
	v, err := c.askedVersion()
	if err != nil {
		return nil, err
	}
	return c.answer(v, nil)
}

func (c call) getVersionText() ([]byte, error) {
	v, err := c.askedVersion()
	if err != nil {
		return nil, err
	}
	e, err := c.entity(v)
	return []byte(e.Text), err
}

func (c call) getByMetadata() ([]byte, error) {
	keys, values := c.query["key"], c.query["value"]
	v := c.subjects[c.subject()].where(func(v *version) bool {
		held := properties(decodeObject(v.Metadata))
		for i := range min(len(keys), len(values)) {
			if held[keys[i]] != values[i] {
				return false
			}
		}
		return held != nil
	}).newest(c.flag("deleted"))
	if v == nil {
		return nil, c.noSchema()
	}
	return c.answer(v, nil)
}

func (c call) noSchema() error {
	if c.subjects[c.subject()].newest(c.flag("deleted")) == nil {
		return noSubject(c.subject())
	}
	return refusal(40403, "Schema not found")
}

func (c call) postLookup() ([]byte, error) {
	posted, err := c.posted()
	if err != nil {
		return nil, err
	}
	for _, subject := range c.searched(c.subject()) {
		if c.subjects[subject].newest(c.flag("deleted")) == nil {
			continue
		}
		d, invalid := c.parse(subject, posted.Definition, c.flag("normalize"))
		if err = cmp.Or(err, invalid); invalid != nil {
			continue
		}
		if v := c.lookup(subject, d, c.flag("deleted")); v != nil {
			return c.answer(v, func(e *entity) {
				if d.GUID() == v.guid { // a hit by hash has no stored record to report from
					e.TS, e.Deleted = 0, false
				}
			})
		}
	}
	return nil, cmp.Or(err, c.noSchema())
}
