package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/schema"
)

// The layers at which FuzzOpen's bytes enter. The checksum of gzip and the
// signature would stop nearly every input, so the inner ones are sealed anew.
const (
	asFile uint8 = iota
	asTar
	asEnvelope
	asSignedStatement
	asSignedPayload
	layers
)

const fuzzPayload = `{"kind":"subject","subject":"orders","active":1,"latest":2,"producers":{"checkout":1}}
{"kind":"subject","subject":"other-name","alias":"orders"}
{"kind":"version","subject":":.eu:orders","version":1,"id":7,"deleted":true,"answer":{},"byId":{},"schema":"\"long\""}
{"kind":"version","subject":"orders","version":1,"id":7,"guid":"ab-01","answer":{"id":7},"byId":{},"holders":[{"subject":"orders","version":1}],"schema":"\"int\""}
{"kind":"version","subject":"orders","version":2,"id":8,"state":"candidate","note":"n","answer":{"schemaType":"PROTOBUF","references":[{"name":"a","subject":"orders","version":1}]},"byId":{},"schema":"message A {}","serialized":"IgMKAUE="}
{"kind":"snapshot","uri":"/contexts","status":200,"body":[".",".eu"]}
`

// A forger makes bundles with any part replaced. Its key is fixed, so that a saved input means the same in every run.
type forger struct{ key ed25519.PrivateKey }

var fuzzHeader = Header{Name: "orders", Registry: "production", Sequence: 7, Observed: time.Unix(1_700_000_000, 0).UTC()}

func (forger) statement(payload []byte) []byte {
	text, _ := json.Marshal(statement{
		Type: statementType, PredicateType: predicateType,
		Subject:   []artifact{{payloadName, map[string]string{"sha256": fmt.Sprintf("%x", sha256.Sum256(payload))}}},
		Predicate: predicate{Format: 1, Header: fuzzHeader, Size: int64(len(payload))},
	})
	return text
}

func (f forger) envelope(statement []byte) []byte {
	e := envelope{PayloadType: payloadType, Payload: statement}
	_ = e.sign(f.key) // Ed25519 cannot fail
	text, _ := json.Marshal(e)
	return text
}

// Writes to memory cannot fail.
func (forger) tar(envelope, payload []byte) []byte {
	var file bytes.Buffer
	archive := tar.NewWriter(&file)
	for _, m := range []member{{envelopeName, string(envelope)}, {payloadName, string(payload)}} {
		_ = archive.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.value))})
		_, _ = archive.Write([]byte(m.value))
	}
	archive.Close()
	return file.Bytes()
}

func FuzzOpen(f *testing.F) {
	forge := forger{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	key, err := newPublicKey(forge.key.Public())
	if err != nil {
		f.Fatal(err)
	}
	policy := Policy{Trust: Trust{[]publicKey{key}}, Registry: fuzzHeader.Registry, MaxSize: 1 << 20}
	packer, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	pack := func(archive []byte) []byte {
		var file bytes.Buffer
		packer.Reset(&file)
		_, _ = packer.Write(archive)
		packer.Close()
		return file.Bytes()
	}
	payload := []byte(fuzzPayload)
	signed := forge.envelope(forge.statement(payload))
	genuine := pack(forge.tar(signed, payload))
	if _, err := Open(bytes.NewReader(genuine), policy); err != nil {
		f.Fatalf("the seed is refused, so no input would get far: %v", err)
	}
	f.Add(asFile, genuine)
	f.Add(asTar, forge.tar(signed, payload))
	f.Add(asEnvelope, signed)
	f.Add(asSignedStatement, forge.statement(payload))
	f.Add(asSignedPayload, payload)
	for line := range bytes.Lines(payload) {
		f.Add(asSignedPayload, line)
	}
	for _, member := range []string{`"serialized":7`, `"holders":null`, `"byId":{"schema":"another"}`} {
		f.Add(asSignedPayload, []byte(`{"kind":"version","subject":"s","version":1,"id":1,"answer":{},"byId":{},"schema":"",`+member+"}\n"))
	}

	f.Fuzz(func(t *testing.T, layer uint8, input []byte) {
		file, wantPayload := input, payload
		switch layer %= layers; layer {
		case asTar:
			file = pack(input)
		case asEnvelope:
			file = pack(forge.tar(input, payload))
		case asSignedStatement:
			file = pack(forge.tar(forge.envelope(input), payload))
		case asSignedPayload:
			file, wantPayload = pack(forge.tar(forge.envelope(forge.statement(input)), input)), input
		}
		b, err := Open(bytes.NewReader(file), policy)
		spooled, errOfSpooled := read(bytes.NewReader(file), policy, policy.signer, &inSpool{spool: new(spool)})
		if fmt.Sprint(err) != fmt.Sprint(errOfSpooled) {
			t.Fatalf("a command says %v, and a sidecar %v", err, errOfSpooled)
		}
		if isObject := eachMember(string(input), nil); isObject != (json.Valid(input) && bytes.HasPrefix(bytes.TrimSpace(input), []byte("{"))) {
			t.Fatalf("eachMember says %t of %q", isObject, input)
		}
		if err != nil {
			if b != nil {
				t.Fatalf("a bundle comes with the error %v", err)
			}
			return
		}
		if b.payload != string(wantPayload) || b.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256(wantPayload)) || b.Signer != key.id ||
			b.Registry != policy.Registry || layer != asSignedStatement && b.Header != fuzzHeader {
			t.Fatalf("accepted what was not signed: %+v", b)
		}
		if _, err := Open(bytes.NewReader(file), Policy{}); err == nil {
			t.Fatal("accepted with no key trusted")
		}
		checkRecords(t, b)
		for _, from := range []*Bundle{b, spooled} {
			if set, err := NewSet(from); err == nil {
				checkSet(t, set, b)
			}
		}
	})
}

// checkRecords holds that what will be sent is JSON, and that a reissue changes no record.
func checkRecords(t *testing.T, b *Bundle) {
	for _, v := range b.Versions {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		for _, part := range []struct {
			text string
			into any
		}{{v.Answer, &object}, {v.ByID, &object}, {v.Schema, new(string)}, {v.Serialized, new(string)}, {v.Holders, &list}} {
			if part.text == "" {
				continue
			}
			clear(object)
			if err := json.Unmarshal([]byte(part.text), part.into); err != nil || part.text == "null" || object["schema"] != nil {
				t.Fatalf("accepted %s as a part of %+v (%v)", part.text, v, err)
			}
		}
	}
	var written strings.Builder
	_, _, err := (&Bundle{Content: b.Content}).writePayload(&written)
	first := written.String()
	if err != nil {
		t.Fatalf("accepted what cannot be written: %v", err)
	}
	again, err := decode(first, b.Observed)
	if err != nil {
		t.Fatalf("cannot read %q, which it wrote: %v", first, err)
	}
	counts := func(c Content) []int { return []int{len(c.Subjects), len(c.Versions), len(c.Snapshots)} }
	if !reflect.DeepEqual(counts(again), counts(b.Content)) || strings.Count(first, "\n") != strings.Count(strings.TrimSuffix(b.payload, "\n")+"\n", "\n") && b.payload != "" {
		t.Fatalf("%q is written again as %q", b.payload, first)
	}
}

// checkSet holds that each version is found as itself, by number and by ID.
func checkSet(t *testing.T, set *Set, b *Bundle) {
	for i := range b.Versions {
		v := &b.Versions[i]
		context, _ := schema.SplitSubject(v.Subject)
		byNumber, holders := set.Version(v.Subject, v.Version), set.Holders(context, v.ID)
		if !v.Replaced && (byNumber == nil || byNumber.ID != v.ID || set.Subject(v.Subject) == nil) || len(holders) == 0 || !holders[0].SameSchema(v) {
			t.Fatalf("%+v is found as %+v by number, and %+v by id", v, byNumber, holders)
		}
		if v.GUID != "" && set.ByGUID(v.GUID) == nil {
			t.Fatalf("%+v is not found by its GUID", v)
		}
	}
	for _, subject := range b.Subjects {
		if merged := set.Subject(subject.Name); merged.Active != 0 && set.Version(merged.Name, merged.Active) == nil {
			t.Fatalf("%+v is pinned to a version that is not there", merged)
		}
	}
}
