package registry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A seed is a version that the suite has registered.
type seed struct {
	label          string            // what is special about it
	schema.Version                   // as the registry gives it, under the subject as we spell it
	posted         schema.Definition // as it was registered
	latest         bool
	hidden         bool // it is deleted, and no longer given by number, so a pull cannot learn its ID
}

// kept reports whether the registry stores the metadata and rules that were posted. Some drop them.
func (s seed) kept() bool {
	return (s.posted.Metadata == nil || s.Metadata != nil) && (s.posted.RuleSet == nil || s.RuleSet != nil)
}

// seeds are what the registry has accepted. A name is empty if it lacks that feature.
type seeds struct {
	*scratch
	versions                   []seed
	context, alias, topic, kek string
	ignoresContextHint         bool // by ID, ?subject=:.context:name gives the schema of another context
}

// cluster is the Kafka cluster of the topic that has an association.
func (s *seeds) cluster() string { return s.subject("cluster") }

// sow fills the prefix. Only Avro with no references is demanded of the registry.
func sow(t testing.TB, r *scratch) *seeds {
	s := &seeds{scratch: r}
	s.sowAvro(t)
	s.sowProtobuf(t)
	s.sowJSON(t)
	s.sowDeleted(t)
	s.sowMetadata(t)
	s.sowContext(t)
	s.sowAlias(t)
	s.sowAssociation(t)
	s.sowKeys(t)
	return s
}

// has reports whether the registry took a write, and says so if it did not.
func has(t testing.TB, feature string, answer harness.Response) bool {
	t.Helper()
	if !succeeded(answer) {
		t.Logf("Left out: %s. The registry said %s", feature, brief(answer))
	}
	return succeeded(answer)
}

// add registers a subject's next version, if the registry takes it.
func (s *seeds) add(t testing.TB, label, subject string, d schema.Definition) bool {
	t.Helper()
	if !has(t, label, s.register(t, subject, d)) {
		return false
	}
	added := s.get(t, subjectURI(subject)+"/versions/latest")
	if !has(t, label, added) {
		return false
	}
	for i := range s.versions {
		s.versions[i].latest = s.versions[i].latest && s.versions[i].Subject != subject
	}
	v := seed{label: label, Version: added.Version(), posted: d, latest: true}
	v.Subject = subject
	if !v.kept() {
		t.Logf("The registry dropped the metadata or the rules of: %s.", label)
	}
	s.versions = append(s.versions, v)
	return true
}

// addOdd is add for a new subject whose name needs escapes. Some registries take those for part of the name.
func (s *seeds) addOdd(t testing.TB, label, subject string, d schema.Definition) bool {
	t.Helper()
	if !s.add(t, label, subject, d) {
		return false
	}
	if s.get(t, subjectURI(subject)+"/versions/latest").Version().Subject != subject {
		t.Logf("Left out: %s. The registry does not unescape a subject.", label)
		s.withdraw(t)
		return false
	}
	return true
}

// withdraw deletes the subject that was added last.
func (s *seeds) withdraw(t testing.TB) {
	t.Helper()
	uri := subjectURI(s.versions[len(s.versions)-1].Subject)
	s.must(t, http.MethodDelete, uri, "")
	s.must(t, http.MethodDelete, uri+"?permanent=true", "")
	s.versions = s.versions[:len(s.versions)-1]
}

func (s *seeds) sowAvro(t testing.TB) {
	t.Helper()
	orders := s.subject("orders-value")
	if !s.add(t, "Avro, an older version", orders, s.record("Order", "id")) || !s.add(t, "Avro", orders, s.record("Order", "id", "note")) {
		t.Fatal("the registry must take plain Avro; check its mode, and the account's rights")
	}
	has(t, "a subject's config", s.configure(t, orders, `{"compatibility":"FULL"}`))
	s.add(t, "a second holder of an id", s.subject("copy-value"), s.record("Order", "id", "note"))
	s.addOdd(t, "an odd name", s.subject("a+b é"), s.record("Odd", "id"))
	s.addAvroPair(t, "Avro", "", "Parcel")
}

// addAvroPair adds a record and one that refers to it by its bare subject. qualifier is empty, or spells a context.
func (s *seeds) addAvroPair(t testing.TB, label, qualifier, name string) {
	t.Helper()
	part := s.subject(name + "-part")
	if s.add(t, label+" that is referred to", qualifier+part, s.record(name+"Part", "id")) {
		s.add(t, label+" with a reference", qualifier+s.subject(name+"-value"), schema.Definition{
			Text:       fmt.Sprintf(`{"type": "record", "name": %q, "namespace": %q, "fields": [{"name": "part", "type": "%[2]s.%[1]sPart"}]}`, name, s.namespace()),
			References: schema.References{{Name: s.namespace() + "." + name + "Part", Subject: part, Version: 1}},
		})
	}
}

func (s *seeds) sowProtobuf(t testing.TB) {
	t.Helper()
	file := func(body string) schema.Definition {
		return schema.Definition{Type: schema.Protobuf, Text: "syntax = \"proto3\";\npackage " + s.namespace() + ";\n" + body + "\n"}
	}
	// Clients name an import's subject after its path.
	path, money := s.subject("shop/money.proto"), file("// An amount.\nmessage Money { int64 cents = 1; }")
	imported := path
	if !s.addOdd(t, "Protobuf with a slash in its subject", imported, money) {
		if imported = s.subject("money"); !s.add(t, "Protobuf", imported, money) {
			return
		}
	}
	price := file(fmt.Sprintf("import %q;\nimport \"google/protobuf/timestamp.proto\";\nmessage Price { Money net = 1; google.protobuf.Timestamp at = 2; }", path))
	price.References = schema.References{{Name: path, Subject: imported, Version: 1}}
	s.add(t, "Protobuf with imports", s.subject("price-value"), price)
}

func (s *seeds) sowJSON(t testing.TB) {
	t.Helper()
	object := func(property string) schema.Definition {
		return schema.Definition{Type: schema.JSON, Text: fmt.Sprintf(`{"type": "object", "title": %q, "description": "<é>", "properties": {"to": %s}}`, s.prefix, property)}
	}
	if address := s.subject("address"); s.add(t, "JSON Schema", address, object(`{"type": "string"}`)) {
		letter := object(`{"$ref": "address.json"}`)
		letter.References = schema.References{{Name: "address.json", Subject: address, Version: 1}}
		s.add(t, "JSON Schema with a reference", s.subject("letter-value"), letter)
	}
}

func (s *seeds) sowDeleted(t testing.TB) {
	t.Helper()
	thinned, gone := s.subject("thinned-value"), s.subject("gone-value")
	if s.add(t, "a soft-deleted version", thinned, s.record("Thinned")) && s.add(t, "the version after a deleted one", thinned, s.record("Thinned", "id")) {
		s.softDelete(t, thinned, "/versions/1")
	}
	if s.add(t, "a soft-deleted subject", gone, s.record("Gone", "id")) {
		s.softDelete(t, gone, "")
	}
}

// softDelete calls a route that deletes the subject's first version.
func (s *seeds) softDelete(t testing.TB, subject, below string) {
	t.Helper()
	if has(t, "a soft delete", s.do(t, http.MethodDelete, subjectURI(subject)+below, "")) {
		v := &s.versions[slices.IndexFunc(s.versions, func(v seed) bool { return v.Subject == subject })]
		v.Deleted, v.hidden = true, !has(t, v.label+" in a bundle", s.get(t, subjectURI(subject)+"/versions/1?deleted=true"))
	}
}

func (s *seeds) sowMetadata(t testing.TB) {
	t.Helper()
	for major, fields := range [][]string{{"id"}, {"id", "note"}} {
		d := s.record("Tagged", fields...)
		d.Metadata = fmt.Appendf(nil, `{"properties":{"major":"%d","owner":"shop"}}`, major+1)
		s.add(t, fmt.Sprint("metadata with major ", major+1), s.subject("tagged-value"), d)
	}
	twin := s.record("Tagged", "id")
	twin.Metadata = json.RawMessage(`{"properties":{"owner":"depot"}}`)
	if s.add(t, "the same text with other metadata", s.subject("twin-value"), twin) {
		added := s.versions[len(s.versions)-1]
		if added.kept() && slices.ContainsFunc(s.versions, func(v seed) bool { return v.ID == added.ID && v.Subject != added.Subject }) {
			t.Logf("Left out: %s. The registry gives both one ID, so that ID has no one answer to compare with.", added.label)
			s.withdraw(t)
		}
	}
}

// sowContext gives the context a namesake of a subject outside it, and IDs that are likely to be taken there too.
func (s *seeds) sowContext(t testing.TB) {
	t.Helper()
	context := "." + s.prefix
	qualifier := schema.Qualify(context, "")
	s.willRemove(trace{route: registry.ContextPrefix(context)})
	if !s.add(t, "a namesake in a context", qualifier+s.subject("orders-value"), s.record("Abroad", "id")) {
		return
	}
	var contexts []string
	list := s.get(t, "/contexts")
	if json.Unmarshal([]byte(list.Body), &contexts) != nil || !slices.Contains(contexts, context) {
		t.Logf("Left out: contexts. The registry took a subject in one, but GET /contexts gives %s", brief(list))
		s.withdraw(t)
		return
	}
	abroad := s.versions[len(s.versions)-1]
	s.context, s.ignoresContextHint = context, s.get(t, fmt.Sprint("/schemas/ids/", abroad.ID, "?subject=", abroad.Subject)).Version().Text != abroad.Text
	if s.ignoresContextHint {
		t.Log("By ID, the registry ignores a context in ?subject=. The sidecar is compared with its answer under /contexts.")
	}
	s.addAvroPair(t, "a schema in a context", qualifier, "Crate")
}

func (s *seeds) sowAlias(t testing.TB) {
	t.Helper()
	alias := s.subject("nickname-value")
	if has(t, "an alias", s.configure(t, alias, fmt.Sprintf(`{"alias":%q}`, s.subject("orders-value")))) && has(t, "an alias", s.get(t, registry.VersionURI(alias, 1))) {
		s.alias = alias
	}
}

func (s *seeds) sowAssociation(t testing.TB) {
	t.Helper()
	topic := s.subject("topic")
	id := s.cluster() + ":" + topic
	body := fmt.Sprintf(`{"resourceName":%q,"resourceNamespace":%q,"resourceId":%q,"resourceType":"topic","associations":[{"subject":%q,"associationType":"value","lifecycle":"WEAK"}]}`,
		topic, s.cluster(), id, s.subject("copy-value"))
	if has(t, "associations", s.create(t, "/associations", body, trace{route: "/associations/resources/" + id, probe: associationURI("-", topic, "value")})) {
		s.topic = topic
	}
}

func associationURI(cluster, topic, part string) string {
	return "/associations/resources/" + cluster + "/" + registry.Escape(topic) + "?resourceType=topic&associationType=" + part
}

const keksURI = "/dek-registry/v1/keks"

// sowKeys makes a key that is not shared, so the registry calls no key service.
func (s *seeds) sowKeys(t testing.TB) {
	t.Helper()
	kek, subject := s.subject("kek"), s.subject("secret-value")
	d := s.record("Secret", "card")
	d.RuleSet = fmt.Appendf(nil, `{"domainRules":[{"name":"hide","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":%q}}]}`, kek)
	s.add(t, "a rule that encrypts", subject, d)
	key := func(route string) trace { return trace{route: route, probe: route + "?deleted=true", permanent: true} }
	deks := keksURI + "/" + kek + "/deks"
	if has(t, "encryption keys", s.create(t, keksURI, fmt.Sprintf(`{"name":%q,"kmsType":"local-kms","kmsKeyId":"none","shared":false}`, kek), key(keksURI+"/"+kek))) &&
		has(t, "data keys", s.create(t, deks, fmt.Sprintf(`{"subject":%q,"version":1,"algorithm":"AES256_GCM","encryptedKeyMaterial":"bm8ga2V5"}`, subject), key(deks+"/"+subject))) {
		s.kek = kek
	}
}
