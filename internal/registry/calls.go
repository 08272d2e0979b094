package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// Latest is the version number of "latest".
const Latest = -1

// A Call is a request, together with what tells an answer to it from nonsense.
//
// A call's URI is also the key of a bundle's snapshot, so its spelling is part of
// the bundle format: parameters sorted, and false ones left out.
type Call struct{ upstream.Request }

// With adds an escaped "name=value" to the call, if when is true.
func (c Call) With(when bool, parameter string) Call {
	switch {
	case when && strings.Contains(c.URI, "?"):
		c.URI += "&" + parameter
	case when:
		c.URI += "?" + parameter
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

// Serialized reads a Protobuf version as a descriptor. A server may give the text in its place.
func Serialized(subject string, number int, deletedToo bool) Call {
	return ByNumber(subject, number).Deleted(deletedToo).With(true, "format=serialized").IfKnown()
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
	return shaped(Versions(subject).URI, "it has no id", func(answer gjson.Result) bool {
		return json.Unmarshal([]byte(answer.Raw), new(schema.Version)) == nil && answer.Get("id").Exists()
	}).posting(d)
}

// Subjects lists the subjects.
func Subjects() Call { return listCall("/subjects") }

// Schemas lists a page of the versions, deleted ones too, of a context's subjects whose names have a prefix.
func Schemas(context, prefix string, offset, limit int) Call {
	return List(fmt.Sprintf("%s/schemas?deleted=true&limit=%d&offset=%d", ContextPrefix(context), limit, offset)).With(prefix != "", "subjectPrefix="+url.QueryEscape(prefix))
}

// Versions lists the numbers of a subject's versions.
func Versions(subject string) Call { return listCall("/subjects/" + Escape(subject) + "/versions") }

// Holders lists the versions that have an ID. The subject is a hint, as in IDURI.
func Holders(id int, subject string) Call { return List(IDURI(id, "/versions", subject)) }

// GUIDIDs lists the ID that a GUID has in each context.
func GUIDIDs(guid string) Call { return List("/schemas/guids/" + Escape(guid) + "/ids") }

// Contexts lists the contexts.
func Contexts() Call { return List("/contexts") }

// Cluster reads the registry's own ID, for Reply.Cluster.
func Cluster() Call { return Call{upstream.Request{URI: "/v1/metadata/id", Optional: true}} }

// Types lists the schema languages.
func Types() Call { return List("/schemas/types") }

// Associations lists the subject of a topic's "key" or "value" in any Kafka cluster,
// as clients ask for it. A topic may name a context as a subject does.
func Associations(topic, part string) Call {
	context, topic := schema.SplitSubject(topic)
	return List(ContextPrefix(context) + "/associations/resources/-/" + Escape(topic) + "?associationType=" + part + "&resourceType=topic")
}

// List reads any other list. Not every registry has every one.
func List(uri string) Call { return listCall(uri).IfKnown() }

// Config reads a subject's config, or with no subject the global one.
// An effective config includes what the subject inherits.
func Config(subject string, effective bool) Call {
	uri := strings.TrimSuffix("/config/"+Escape(subject), "/")
	return shaped(uri, "it is no config", gjson.Result.IsObject).With(effective && subject != "", "defaultToGlobal=true")
}

func (c Call) posting(d schema.Definition) Call {
	c.Method, c.Repeatable = http.MethodPost, true
	c.Body, _ = json.Marshal(d) // its raw members came from a JSON decoder
	return c
}

// listCall takes null too, which is how AxonOps writes an empty list.
func listCall(uri string) Call {
	return shaped(uri, "it is no list", func(answer gjson.Result) bool { return answer.IsArray() || answer.Raw == "null" })
}

// shaped makes a call whose answer must pass a test, or else has the fault.
func shaped(uri, fault string, test func(gjson.Result) bool) Call {
	return Call{upstream.Request{URI: uri, Check: func(body []byte) error {
		if !test(gjson.ParseBytes(body)) {
			return errors.New(fault)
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
