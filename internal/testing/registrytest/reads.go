package registrytest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

func (c call) entity(v *version) (e entity, err error) {
	e = entity{Version: c.describe(v), TS: v.ts}
	if e.Type == schema.Avro {
		e.Type = ""
	}
	if c.flag("fetchMaxId") {
		e.MaxID = c.contexts[v.context].maxID
	}
	if format := c.query.Get("format"); slices.Contains(c.refusesFormats, format) {
		return e, refusal(501, "Format value '%s' is not supported", format)
	}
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

func (c call) answer(v *version, as shape) ([]byte, error) {
	e, err := c.entity(v)
	return as.encode(e), err
}

func (c call) askedID() (*version, error) {
	id, err := strconv.ParseInt(c.args[0], 10, 32)
	if err != nil {
		return nil, noRoute()
	}
	if c.ignoresHint {
		c.query.Del("subject")
	}
	return c.byID(int(id), c.unalias(c.qualify(c.context, c.query.Get("subject"))))
}

func (c call) getByID() ([]byte, error) {
	v, err := c.askedID()
	if err != nil {
		return nil, err
	}
	return c.answer(v, c.ofID)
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
	return c.answer(found[0].uses[0], c.ofGUID)
}

func versionNumber(asked string) (int, error) {
	if strings.EqualFold(asked, "latest") {
		return latest, nil
	}
	number, err := strconv.ParseInt(asked, 10, 32)
	if err != nil || number < 1 && number != latest {
		return 0, refusal(42202, "The specified version '%s' is not a valid version id.", asked)
	}
	return int(number), nil
}

func (c call) askedVersion() (*version, error) {
	number, err := versionNumber(c.args[1])
	if err != nil {
		return nil, err
	}
	for _, subject := range c.searched(c.subject()) {
		v, missing := c.version(subject, number, c.flag("deleted") && (!c.hidesDeleted || c.subjects[subject].newest(false) != nil))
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
	return c.answer(v, c.ofNumber)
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
	if c.emptyMetadata {
		return nil, nil
	}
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
	return c.answer(v, c.ofNumber)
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
			e, err := c.entity(v)
			if d.GUID() == v.guid { // a hit by hash has no stored record to report from
				e.TS, e.Deleted = 0, false
			}
			return c.ofLookup.encode(e), err
		}
	}
	return nil, cmp.Or(err, c.noSchema())
}
