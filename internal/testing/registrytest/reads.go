package registrytest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

var errCrash = rawRefusal{500, "Internal Server Error"}

// named is a version's subject as answers spell it.
func (c call) named(v *version) string {
	if _, bare := c.split(v.subject); c.contextsApart {
		return bare
	}
	return v.subject
}

func (c call) entity(v *version) (e entity, err error) {
	e = entity{Version: c.describe(v), TS: v.ts}
	e.Subject = c.named(v)
	if e.Type == schema.Avro {
		e.Type = ""
	}
	if c.flag("fetchMaxId") {
		e.MaxID = c.contexts[v.context].maxID
	}
	if format := c.query.Get("format"); slices.Contains(c.refusesFormats, format) {
		return e, refusal(501, "Format value '%s' is not supported", format)
	}
	if c.formatsByID && c.query.Get("format") == "serialized" && len(v.References) > 0 {
		return e, errCrash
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

// stamped is for an answer by number, or to a lookup.
func (c call) stamped(e entity) entity {
	if c.stampsVersion {
		e.Metadata = encode(overlay(decodeObject(e.Metadata), object{"properties": object{"confluent:version": strconv.Itoa(e.Version.Version)}}))
	}
	return e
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
	if err != nil && c.Make != AxonOps { // Confluent's fails so
		err = refusal(500, "Internal Server Error")
	}
	if err != nil {
		return nil, err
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

func (c call) askedVersion(deleted bool) (*version, error) {
	number, err := versionNumber(c.args[1])
	if err != nil {
		return nil, err
	}
	for _, subject := range c.searched(c.subject()) {
		v, missing := c.version(subject, number, deleted)
		if missing == nil {
			return v, nil
		}
		err = cmp.Or(err, missing)
	}
	return nil, err
}

// shownVersion is askedVersion for a route that gives the schema.
func (c call) shownVersion() (*version, error) {
	if c.formatsByID {
		c.query.Del("format")
	}
	return c.askedVersion(c.flag("deleted") && (!c.hidesDeleted || c.subjects[c.subject()].newest(false) != nil))
}

func (c call) getVersion() ([]byte, error) {
	v, err := c.shownVersion()
	if err != nil {
		return nil, err
	}
	e, err := c.entity(v)
	return c.ofNumber.encode(c.stamped(e)), err
}

func (c call) getVersionText() ([]byte, error) {
	v, err := c.shownVersion()
	if err != nil {
		return nil, err
	}
	if c.formatsByID && v.Type == schema.Protobuf {
		return nil, errCrash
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
		if c.stampsVersion {
			posted.Metadata = unversioned(posted.Metadata)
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
			return c.ofLookup.encode(c.stamped(e)), err
		}
	}
	return nil, cmp.Or(err, c.noSchema())
}
