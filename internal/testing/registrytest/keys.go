package registrytest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A kek is a key that wraps data keys. The registry can use it only if it is shared.
type kek struct {
	Name     string            `json:"name"`
	KMSType  string            `json:"kmsType"`
	KMSKeyID string            `json:"kmsKeyId"`
	KMSProps map[string]string `json:"kmsProps,omitzero"`
	Doc      string            `json:"doc,omitempty"`
	Shared   bool              `json:"shared"`
	TS       int64             `json:"ts"`
	Deleted  bool              `json:"deleted,omitempty"`
}

type dekID struct {
	KEK       string `json:"kekName"`
	Subject   string `json:"subject"`
	Version   int    `json:"version"`
	Algorithm string `json:"algorithm"`
}

// A dek is a data key.
type dek struct {
	dekID
	Wrapped string `json:"encryptedKeyMaterial"`
	Plain   []byte `json:"keyMaterial,omitempty"`
	TS      int64  `json:"ts"`
	Deleted bool   `json:"deleted,omitempty"`
}

const defaultAlgorithm = "AES256_GCM"

// The sizes of the algorithms' keys.
var keySizes = map[string]int{"AES128_GCM": 16, defaultAlgorithm: 32, "AES256_SIV": 64}

var kekName = regexp.MustCompile(`^[\pL_][\pL\pN_-]{0,255}$`)

func noKey(name string) error      { return refusal(40470, "Key '%s' not found", name) }
func keyExists(name string) error  { return refusal(40971, "Key '%s' already exists", name) }
func invalidKey(what string) error { return refusal(42271, "The key has an invalid %s", what) }
func liveKey(name string) error {
	return refusal(40471, "Key '%s' was not deleted first before being permanently deleted", name)
}

// wrap stands in for a key service. It is its own inverse.
func wrap(key []byte) []byte {
	wrapped := slices.Clone(key)
	for i := range wrapped {
		wrapped[i] ^= 0x5a
	}
	return wrapped
}

// newKey makes a key in the form that clients read: Tink's message, with the bytes in one field.
func newKey(algorithm string) []byte {
	key, tag := make([]byte, keySizes[algorithm]), byte(0x1a)
	_, _ = rand.Read(key) // it never fails
	if algorithm == "AES256_SIV" {
		tag = 0x12
	}
	return append([]byte{tag, byte(len(key))}, key...)
}

func (c call) askedKEK(deleted bool) (kek, error) {
	found, ok := c.keks[c.args[0]]
	switch {
	case !kekName.MatchString(c.args[0]):
		return found, invalidKey("name")
	case !ok || found.Deleted && !deleted:
		return found, noKey(c.args[0])
	}
	return found, nil
}

func (c call) getKEK() ([]byte, error) {
	found, err := c.askedKEK(c.flag("deleted"))
	return encode(found), err
}

func (c call) listKEKs() ([]byte, error) {
	prefixes := c.query["subjectPrefix"]
	return page(c, slices.DeleteFunc(slices.Sorted(maps.Keys(c.keks)), func(name string) bool {
		if prefixes == nil {
			return c.keks[name].Deleted && !c.flag("deleted")
		}
		return !slices.ContainsFunc(c.deksOf(name, c.flag("deleted")), func(d dek) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(d.Subject, prefix) })
		})
	}), 0)
}

func (c call) postKEK() ([]byte, error) {
	var posted kek
	if !c.plainKeys {
		posted.KMSProps = map[string]string{}
	}
	if err := c.decodeBody(&posted); err != nil {
		return nil, err
	}
	if !kekName.MatchString(posted.Name) || posted.KMSType == "" || posted.KMSKeyID == "" {
		return nil, invalidKey("name, kmsType or kmsKeyId")
	}
	if old, ok := c.keks[posted.Name]; ok && (old.Deleted == posted.Deleted || old.KMSKeyID != posted.KMSKeyID || old.Shared != posted.Shared) {
		return nil, keyExists(posted.Name)
	}
	posted.TS = c.tick()
	c.keks[posted.Name] = posted
	return encode(posted), nil
}

func (c call) deleteKEK() ([]byte, error) {
	doomed, err := c.askedKEK(true)
	switch permanent := c.flag("permanent"); {
	case err != nil:
		return nil, err
	case len(c.deksOf(doomed.Name, permanent)) > 0:
		return nil, refusal(42272, "One or more references exist to the key %s", doomed.Name)
	case permanent && !doomed.Deleted:
		return nil, liveKey(doomed.Name)
	case permanent:
		delete(c.keks, doomed.Name)
	case !doomed.Deleted:
		doomed.Deleted, doomed.TS = true, c.tick()
		c.keks[doomed.Name] = doomed
	}
	return nil, nil
}

// deksOf is in the order of subjects, and then of versions.
func (s *store) deksOf(kekName string, deleted bool) []dek {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.deks), func(a, b dek) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	}), func(d dek) bool { return d.KEK != kekName || d.Deleted && !deleted })
}

// dekSubject follows no alias, and no other context is searched for it.
func (c call) dekSubject() string {
	if strings.HasPrefix(c.args[1], ":.") {
		return c.args[1]
	}
	return c.qualify(c.context, c.args[1])
}

// askedDEKs returns every version of the subject's key.
func (c call) askedDEKs(deleted bool) ([]dek, error) {
	algorithm := cmp.Or(c.query.Get("algorithm"), defaultAlgorithm)
	if keySizes[algorithm] == 0 {
		return nil, noRoute()
	}
	_, err := c.askedKEK(deleted)
	return slices.DeleteFunc(c.deksOf(c.args[0], deleted), func(d dek) bool {
		return d.Subject != c.dekSubject() || d.Algorithm != algorithm
	}), err
}

// askedDEK returns the version that the path names, or else the first.
func (c call) askedDEK(deleted bool) (found dek, err error) {
	number := 1
	if len(c.args) > 2 {
		if c.plainKeys && c.args[2] == "-1" {
			return found, refusal(42202, "The version must be positive")
		}
		if number, err = versionNumber(c.args[2]); err != nil {
			return found, err
		}
	}
	all, err := c.askedDEKs(deleted)
	for _, d := range slices.Backward(all) {
		if d.Version == number || number == latest {
			return d, err
		}
	}
	return found, cmp.Or(err, noKey(c.dekSubject()))
}

func (c call) answerDEK(d dek) []byte {
	if c.keks[d.KEK].Shared {
		wrapped, _ := base64.StdEncoding.DecodeString(d.Wrapped) // what is no base64 unwraps to less
		d.Plain = wrap(wrapped)
	}
	return encode(d)
}

func (c call) getDEK() ([]byte, error) {
	found, err := c.askedDEK(c.flag("deleted"))
	return c.answerDEK(found), err
}

func (c call) listDEKSubjects() ([]byte, error) {
	if _, err := c.askedKEK(c.flag("deleted")); err != nil {
		return nil, err
	}
	var subjects []string
	for _, d := range c.deksOf(c.args[0], c.flag("deleted")) {
		subjects = append(subjects, d.Subject)
	}
	return page(c, slices.Compact(subjects), 0)
}

func (c call) listDEKVersions() ([]byte, error) {
	all, err := c.askedDEKs(c.flag("deleted"))
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, d := range all {
		numbers = append(numbers, d.Version)
	}
	return page(c, numbers, 0)
}

// postDEK takes the subject from the path, or else as it is in the body, whatever the path's context.
func (c call) postDEK() ([]byte, error) {
	var posted dek
	if err := c.decodeBody(&posted); err != nil {
		return nil, err
	}
	if len(c.args) > 1 {
		posted.Subject = c.dekSubject()
	}
	owner, err := c.askedKEK(posted.Deleted)
	posted.dekID, posted.Plain = dekID{owner.Name, posted.Subject, cmp.Or(posted.Version, 1), cmp.Or(posted.Algorithm, defaultAlgorithm)}, nil
	switch old, exists := c.deks[posted.dekID]; {
	case keySizes[posted.Algorithm] == 0:
		return nil, refusal(400, "Unknown algorithm %s", posted.Algorithm)
	case posted.Subject == "":
		return nil, invalidKey("subject")
	case err != nil:
		return nil, err
	case exists && (old.Deleted == posted.Deleted || owner.Shared || old.Wrapped != posted.Wrapped):
		return nil, keyExists(posted.Subject)
	case posted.Wrapped == "" && !owner.Shared:
		return nil, invalidKey("encryptedKeyMaterial")
	case posted.Wrapped == "":
		posted.Wrapped = base64.StdEncoding.EncodeToString(wrap(newKey(posted.Algorithm)))
	}
	posted.TS = c.tick()
	c.deks[posted.dekID] = posted
	return c.answerDEK(posted), nil
}

func (c call) deleteDEK() ([]byte, error) {
	doomed, err := c.askedDEKs(true)
	if len(c.args) > 2 {
		doomed = make([]dek, 1)
		doomed[0], err = c.askedDEK(true)
	}
	if err != nil || len(doomed) == 0 {
		return nil, cmp.Or(err, noKey(c.dekSubject()))
	}
	if c.flag("permanent") && slices.ContainsFunc(doomed, func(d dek) bool { return !d.Deleted }) {
		return nil, liveKey(c.dekSubject())
	}
	for _, d := range doomed {
		if c.flag("permanent") {
			delete(c.deks, d.dekID)
		} else if !d.Deleted {
			d.Deleted, d.TS = true, c.tick()
			c.deks[d.dekID] = d
		}
	}
	return nil, nil
}
