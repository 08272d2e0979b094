package bundle

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/schema"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://github.com/schemacar/schemacar/bundle"
	maxSignatures = 64
	newestFormat  = 2
)

// formatOf returns the format of an API's bundles. Format 2 names the API, and has opaque IDs.
// Confluent's stay in format 1, which every release reads.
func formatOf(api schema.API) int {
	if api == schema.Confluent {
		return 1
	}
	return 2
}

var errUnsigned = errors.New("it has no signature; sign it with `schemacar bundle sign`")

// An envelope is a DSSE envelope whose payload is a statement.
type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

// A signature names no key. A key ID would be a hint and never a credential,
// so every trusted key is tried.
type signature struct {
	Sig []byte `json:"sig"`
}

// A statement is an in-toto Statement about schemas.jsonl.
type statement struct {
	Type          string     `json:"_type"`
	Subject       []artifact `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     predicate  `json:"predicate"`
}

type artifact struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

type predicate struct {
	Format int `json:"format"`
	Header
	Size int64      `json:"size"`
	API  schema.API `json:"api,omitempty"`
}

// signedBytes returns DSSE's pre-authentication encoding, which is what a key signs.
func (e envelope) signedBytes() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

func (e *envelope) sign(key crypto.Signer) error {
	hash := crypto.SHA256
	if _, ok := key.Public().(ed25519.PublicKey); ok {
		hash = 0 // Ed25519 signs the message itself
	}
	sig, err := crypto.SignMessage(key, rand.Reader, e.signedBytes(), hash)
	if err == nil {
		e.Signatures = append(e.Signatures, signature{Sig: sig})
	}
	return err
}

// verify returns the ID of a trusted key that signed the envelope.
func (e envelope) verify(trust Trust) (signer string, err error) {
	switch {
	case len(e.Signatures) == 0:
		return "", errUnsigned
	case len(e.Signatures) > maxSignatures:
		return "", fmt.Errorf("it has %d signatures, past the limit of %d", len(e.Signatures), maxSignatures)
	}
	message := e.signedBytes()
	for _, key := range trust.keys {
		for _, s := range e.Signatures {
			if key.verify(message, s.Sig) {
				return key.id, nil
			}
		}
	}
	return "", errors.New("its signature matches no trusted key: it was signed with another key, or its envelope was changed; check --trust")
}

func (e envelope) statement() (statement, error) {
	var s statement
	err := json.Unmarshal(e.Payload, &s)
	switch {
	case s.PredicateType == predicateType && s.Predicate.Format > newestFormat:
		return s, fmt.Errorf("it has format version %d, and this schemacar reads up to version %d; upgrade schemacar", s.Predicate.Format, newestFormat)
	case s.PredicateType == predicateType && errors.Is(err, schema.ErrUnknownAPI):
		return s, fmt.Errorf("upgrade schemacar: %w", err)
	case err != nil, e.PayloadType != payloadType, s.Type != statementType, s.PredicateType != predicateType, s.Predicate.Format != formatOf(s.Predicate.API),
		len(s.Subject) != 1 || s.Subject[0].Name != payloadName:
		return s, errors.New("its envelope is not a statement about a schemacar bundle")
	}
	return s, s.Predicate.check()
}
