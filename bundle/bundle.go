// Package bundle writes, signs and verifies release bundles, and keeps a set of
// them current in a running sidecar.
//
// A bundle is trusted because a trusted key signed it, never because of where it
// came from. There is one loader: it checks the signature, then the size, then
// the digest, and only then parses a record. For a command it keeps the records
// in memory. For a sidecar it keeps them in a spool, and in memory only an index.
package bundle

import (
	"cmp"
	"crypto"
	"encoding/asn1"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"

	"github.com/schemacar/schemacar/schema"
)

// A Header is what the signature says about a bundle besides its content.
type Header struct {
	Name     string    `json:"name"`
	Registry string    `json:"registry"` // the one registry in which its IDs mean anything
	Sequence int64     `json:"sequence"` // higher in each later release of the same name
	Observed time.Time `json:"observed"` // when the registry was read
	Expires  time.Time `json:"expires,omitzero"`
	// Supersede allows it to bind a known ID or version to another schema.
	Supersede bool `json:"supersede,omitempty"`
}

func (h Header) check() error {
	switch {
	case h.Name == "" || h.Registry == "":
		return errors.New("a bundle needs a name and a registry's name")
	case h.Sequence < 0:
		return fmt.Errorf("sequence %d is negative", h.Sequence)
	}
	return nil
}

func (h Header) checkRegistry(name string) error {
	if name != "" && h.Registry != name {
		return fmt.Errorf("it was made for registry %q, not %q, and IDs differ between registries; check --registry and --target-sr-cluster", h.Registry, name)
	}
	return nil
}

// A Bundle is one release. Nothing in it may be changed once it is shared.
type Bundle struct {
	Header
	Content        // of a Watcher's bundle only the API and the Traits: a Set gives the rest
	Digest  string // of schemas.jsonl, as "sha256:…"
	Signer  string // the ID of the trusted key that verified it; empty if none did

	envelope envelope
	size     int64  // of the payload that New has made
	payload  string // as Open or Inspect has read it
	index    *index // of a Watcher's bundle
}

// CheckAPI refuses a bundle that was made for a registry of another API.
func (b *Bundle) CheckAPI(api schema.API) error {
	if b.API != api {
		return fmt.Errorf("bundle %q was made with --api %s, and this is --api %s", b.Name, b.API, api)
	}
	return nil
}

// VersionCount returns how many versions it has, even if they are not in Content.
func (b *Bundle) VersionCount() int {
	if b.index != nil {
		return len(b.index.versions)
	}
	return len(b.Versions)
}

const (
	// outlinedAbove is how many versions a subject may have without outlines, each of which costs a parse.
	outlinedAbove = 8
	// maxReferred is how many referred versions New keeps decoded.
	maxReferred = 4096
)

// New makes an unsigned bundle, which shares the content's texts. It refuses content
// that a sidecar would refuse, and content that lacks a version which another refers to.
func New(header Header, content Content) (*Bundle, error) {
	b, _, err := NewWithSet(header, content)
	return b, err
}

// NewWithSet is New, and also returns the set of that bundle alone, which it needs for its checks.
func NewWithSet(header Header, content Content) (_ *Bundle, set *Set, err error) {
	if err := header.check(); err != nil {
		return nil, nil, err
	}
	b := &Bundle{Header: header}
	if b.Content, err = content.asRead(header.Observed.UTC()); err != nil {
		return nil, nil, err
	}
	if set, err = NewSet(b); err != nil {
		return nil, nil, err
	}
	if err := b.complete(set); err != nil {
		return nil, nil, err
	}
	digest, size, err := b.writePayload(io.Discard)
	if err != nil {
		return nil, nil, err
	}
	b.Digest, b.size = "sha256:"+digest, size
	return b, set, b.state(header)
}

// WithHeader returns the content of a bundle from New under another header, unsigned. It is for
// signing and writing: the records are shared, so they keep the time at which they were observed.
func (b *Bundle) WithHeader(header Header) (*Bundle, error) {
	other := *b
	return &other, cmp.Or(header.check(), other.state(header))
}

// state gives the bundle a header, and the statement of it that a key signs.
func (b *Bundle) state(header Header) (err error) {
	header.Observed, header.Expires = header.Observed.UTC(), header.Expires.UTC()
	b.Header, b.envelope = header, envelope{PayloadType: payloadType, Signatures: []signature{}}
	b.envelope.Payload, err = json.Marshal(statement{
		Type:          statementType,
		Subject:       []artifact{{Name: payloadName, Digest: map[string]string{"sha256": strings.TrimPrefix(b.Digest, "sha256:")}}},
		PredicateType: predicateType,
		Predicate:     predicate{Format: formatOf(b.API), Header: header, Size: b.size, API: b.API},
	})
	return err
}

// complete sees that every reference is bundled, and adds the outlines that are missing.
func (b *Bundle) complete(set *Set) error {
	referred := map[subjectVersion]schema.Definition{}
	find := func(subject string, number int) (found schema.Definition, err error) {
		found, known := referred[subjectVersion{subject, number}]
		if known {
			return found, nil
		}
		if len(referred) == maxReferred {
			clear(referred)
		}
		if found, err = set.Find(subject, number); err == nil {
			referred[subjectVersion{subject, number}] = found
		}
		return found, err
	}
	for i := range b.Versions {
		held := &b.Versions[i]
		v, err := held.Decode()
		if err != nil {
			return err
		}
		if held.Purged { // the numbers that it refers to, directly or not, may have gone to other schemas
			continue
		}
		if _, err := schema.Resolve(v.Subject, v.Definition, find); err != nil {
			return fmt.Errorf("subject %q, version %d: %w", v.Subject, v.Version, err)
		}
		if held.Outline == 0 && set.Count(v.Subject) > outlinedAbove {
			held.Outline = v.Outline(find)
		}
	}
	return nil
}

// Sign adds a signature, and keeps those that the bundle has.
func (b *Bundle) Sign(key crypto.Signer) error { return b.envelope.sign(key) }

// SignedBytes returns what a key signs, for a KMS or an HSM: with ECDSA the
// signature is over its SHA-256, and with Ed25519 over the bytes themselves.
func (b *Bundle) SignedBytes() []byte { return b.envelope.signedBytes() }

// Attach adds a signature that was made elsewhere, if one of the keys made it.
// An ECDSA signature is in ASN.1 DER, or is the 64 bytes of r and s.
func (b *Bundle) Attach(sig []byte, keys Trust) error {
	forms := [][]byte{sig}
	if len(sig) == 64 {
		der, _ := asn1.Marshal(struct{ R, S *big.Int }{new(big.Int).SetBytes(sig[:32]), new(big.Int).SetBytes(sig[32:])})
		forms = append(forms, der)
	}
	for _, form := range forms {
		alone := b.envelope
		alone.Signatures = []signature{{Sig: form}}
		if _, err := alone.verify(keys); err == nil {
			b.envelope.Signatures = append(b.envelope.Signatures, alone.Signatures...)
			return nil
		}
	}
	return errors.New("the signature is not that key's signature of this bundle")
}
