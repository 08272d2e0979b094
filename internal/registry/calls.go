package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// Latest is the version number of "latest".
const Latest = -1

// A Call is a request, together with what tells an answer to it from nonsense.
type Call struct{ upstream.Request }

// With adds an escaped "name=value" to the call, if when is true.
func (c Call) With(when bool, parameter string) Call {
	if when {
		c.URI = WithQuery(c.URI, parameter)
	}
	return c
}

// Deleted lets the call see soft-deleted versions too, if include is true.
func (c Call) Deleted(include bool) Call { return c.With(include, "deleted=true") }

// IfKnown marks the call as optional: this registry may lack its route or parameters.
func (c Call) IfKnown() Call {
	c.Optional = true
	return c
}

// ByID reads a schema. The subject is a hint, as in IDURI.
func ByID(id int, subject string) Call {
	return schemaCall(IDURI(id, "", subject), func(got schema.Version, _ bool) error {
		if got.ID != 0 && got.ID != id {
			return fmt.Errorf("it gave id %d for id %d", got.ID, id)
		}
		return nil
	})
}

// ByGUID reads a schema. The call is not optional, since a client has its GUID from
// this very registry: a gateway's 404 would pass for a corrupt record.
func ByGUID(guid string) Call {
	return schemaCall("/schemas/guids/"+Escape(guid), func(schema.Version, bool) error { return nil })
}

// ByNumber reads one version of a subject, or with Latest its highest live one.
func ByNumber(subject string, number int) Call {
	return schemaCall(VersionURI(subject, number), func(got schema.Version, hasID bool) error {
		if err := isVersion(got, hasID); err != nil || number == Latest || got.Version == number {
			return err
		}
		return fmt.Errorf("it gave version %d for version %d", got.Version, number)
	})
}

// ByMetadata reads the newest version that has some properties, which With adds.
func ByMetadata(subject string) Call {
	return schemaCall("/subjects/"+Escape(subject)+"/metadata", isVersion).IfKnown()
}

// Serialized reads a Protobuf version, deleted or not, as a descriptor. A server may give the text in its place.
func Serialized(subject string, number int) Call {
	return ByNumber(subject, number).Deleted(true).With(true, "format=serialized").IfKnown()
}

// HighestID reads a schema together with the highest ID of its context, for Reply.MaxID.
func HighestID(id int, subject string) Call { return ByID(id, subject).With(true, "fetchMaxId=true") }

// Lookup finds the version of a subject that is a schema.
func Lookup(subject string, d schema.Definition) Call {
	return schemaCall("/subjects/"+Escape(subject), isVersion).posting(d)
}

// Register adds a schema to a subject, unless the subject holds it. Some
// registries answer with the ID alone.
func Register(subject string, d schema.Definition) Call {
	return Call{upstream.Request{URI: VersionsURI(subject, false), Check: func(body []byte) error {
		if json.Unmarshal(body, new(schema.Version)) != nil || !gjson.GetBytes(body, "id").Exists() {
			return errors.New("it has no id")
		}
		return nil
	}}}.posting(d)
}

// Subjects lists the subjects.
func Subjects() Call { return listCall(SubjectsURI(false), false) }

// Versions lists the numbers of a subject's versions.
func Versions(subject string) Call { return listCall(VersionsURI(subject, false), false) }

// Holders lists the versions that have an ID. The subject is a hint, as in IDURI.
func Holders(id int, subject string) Call { return List(IDURI(id, "/versions", subject)) }

// GUIDIDs lists the ID that a GUID has in each context.
func GUIDIDs(guid string) Call { return List("/schemas/guids/" + Escape(guid) + "/ids") }

// Contexts lists the contexts.
func Contexts() Call { return List("/contexts") }

// Types lists the schema languages.
func Types() Call { return List("/schemas/types") }

// Associations lists the subject of a topic's "key" or "value", as in AssociationsURI.
func Associations(topic, part string) Call { return List(AssociationsURI(topic, part)) }

// List reads any other list. Not every registry has every one.
func List(uri string) Call { return listCall(uri, true) }

// Config reads a config, as in ConfigURI.
func Config(subject string, effective bool) Call {
	return Call{upstream.Request{URI: ConfigURI(subject, effective), Check: func(body []byte) error {
		if !gjson.ParseBytes(body).IsObject() {
			return errors.New("it is no config")
		}
		return nil
	}}}
}

func (c Call) posting(d schema.Definition) Call {
	c.Method, c.Repeatable = http.MethodPost, true
	c.Body, _ = json.Marshal(d) // its raw members came from a JSON decoder
	return c
}

func listCall(uri string, optional bool) Call {
	return Call{upstream.Request{URI: uri, Optional: optional, Check: func(body []byte) error {
		if !gjson.ParseBytes(body).IsArray() {
			return errors.New("it is no list")
		}
		return nil
	}}}
}

func schemaCall(uri string, check func(got schema.Version, hasID bool) error) Call {
	return Call{upstream.Request{URI: uri, Check: func(body []byte) error {
		var got schema.Version
		if json.Unmarshal(body, &got) != nil {
			return errors.New("it is no schema")
		}
		if got.Text == "" {
			return errors.New("it has no schema")
		}
		return check(got, gjson.GetBytes(body, "id").Exists())
	}}}
}

func isVersion(got schema.Version, hasID bool) error {
	if !hasID || got.Version < 1 {
		return errors.New("it has no id or no version")
	}
	return nil
}
