package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// This file has the calls that write a registry's content back. Each may be sent twice, and
// none has a check: servers answer 200 to what they have ignored, so only a read tells.

// ErrCannotImport reports a server that would not keep the IDs that it is given.
var ErrCannotImport = errors.New("this server cannot keep ids")

// CanImport finds out, with reads alone, whether the server takes versions with
// their IDs in the contexts. One that is not known to fail passes.
func (c *Client) CanImport(ctx context.Context, contexts []string) error {
	listed, err := c.Read(ctx, Contexts())
	if err = cmp.Or(err, listed.Refusal()); err != nil {
		return err
	}
	first := gjson.GetBytes(listed.Body, "0").Str
	if listed.Header.Get("Schemacar-Source") != "" {
		return fmt.Errorf("%w: it is a schemacar sidecar; give the registry's own URL", ErrCannotImport)
	}
	if first == ":.:" {
		return fmt.Errorf("%w: it answers as Apicurio does, which accepts the mode IMPORT and still chooses each id itself", ErrCannotImport)
	}
	if listed.OK() {
		return nil
	}
	master, err := c.Do(ctx, Call{upstream.Request{URI: "/master_available", Optional: true}})
	switch {
	case err != nil:
		return err
	case master.OK():
		return fmt.Errorf("%w: it answers as Karapace does, which has no mode IMPORT and chooses each id itself", ErrCannotImport)
	case slices.ContainsFunc(contexts, func(name string) bool { return name != schema.DefaultContext }):
		return fmt.Errorf("%w: it has no contexts, and each context of the bundles has ids of its own", ErrCannotImport)
	}
	return nil
}

func write(method, uri, body string) Call {
	return Call{upstream.Request{Method: method, URI: uri, Body: []byte(body), Repeatable: true}}
}

// Write sends a call. Any refusal is the error.
func (c *Client) Write(ctx context.Context, call Call) (Reply, error) {
	reply, err := c.Do(ctx, call)
	return reply, cmp.Or(err, reply.Err())
}

// Import stores a version under its ID and number, in the mode IMPORT. Confluent
// overwrites a number that is taken, so the caller must know that it is free.
func Import(v schema.Version) Call {
	body, _ := json.Marshal(schema.Version{ID: v.ID, Version: v.Version, Definition: v.Definition}) // its raw members came from a JSON decoder
	return write(http.MethodPost, Versions(v.Subject).URI, string(body))
}

// Stored returns the definition that an ID stands for, given its version's answer by ID. AxonOps adds the
// number to the metadata in an answer by number, so two holders of one ID would be two schemas to another server.
func Stored(byNumber schema.Definition, byID string) schema.Definition {
	metadata := string(byNumber.Metadata)
	if !registryjson.MetadataIsPerVersion(metadata, gjson.Get(byID, "metadata").Raw) {
		return byNumber
	}
	rest := registryjson.Without(gjson.Get(metadata, "properties").Raw, "confluent:version")
	if metadata = registryjson.Without(metadata, "properties"); rest != "{}" {
		metadata = registryjson.With(metadata, "properties", rest)
	}
	if byNumber.Metadata = nil; metadata != "{}" {
		byNumber.Metadata = json.RawMessage(metadata)
	}
	return byNumber
}

// SoftDelete deletes a version, and leaves it readable by its ID.
func SoftDelete(subject string, number int) Call {
	return write(http.MethodDelete, VersionURI(subject, number), "")
}

// SetConfig merges a config, as a read gives it, into that of a scope. A
// scope is a subject, a context such as ":.eu:", or "" for the default context.
func SetConfig(scope, config string) Call {
	if level := gjson.Get(config, "compatibilityLevel"); level.Exists() {
		config = registryjson.With(registryjson.Without(config, "compatibilityLevel"), "compatibility", level.Raw)
	}
	return write(http.MethodPut, Config(scope, false).URI, config)
}

// ConfigScope returns the scope whose own config a route gives.
func ConfigScope(uri string) (scope string, ok bool) {
	scope, err := url.PathUnescape(strings.TrimPrefix(strings.TrimPrefix(uri, "/config"), "/"))
	return scope, err == nil && Config(scope, false).URI == uri
}

// A Mode says which writes a scope takes.
type Mode string

// The modes that every server with modes has.
const (
	NoMode    Mode = "" // the scope has none of its own
	ReadWrite Mode = "READWRITE"
	ReadOnly  Mode = "READONLY"
	Importing Mode = "IMPORT"
)

func modeURI(scope string) string { return strings.TrimSuffix("/mode/"+Escape(scope), "/") }

// Mode reads a scope's own mode.
func (c *Client) Mode(ctx context.Context, scope string) (Mode, error) {
	reply, err := c.Read(ctx, shaped(modeURI(scope), "it is no mode", func(answer gjson.Result) bool { return answer.Get("mode").Str != "" }).IfKnown())
	return Mode(gjson.GetBytes(reply.Body, "mode").Str), cmp.Or(err, reply.Refusal())
}

// SetMode sets or removes a scope's own mode, and reads it back.
func (c *Client) SetMode(ctx context.Context, scope string, mode Mode) error {
	// Without force, Confluent hard-deletes the soft-deleted versions of a scope that enters IMPORT.
	call := write(http.MethodPut, modeURI(scope)+"?force=true", `{"mode":`+registryjson.Quote(string(mode))+`}`)
	if mode == NoMode {
		call = write(http.MethodDelete, modeURI(scope), "")
	}
	if reply, err := c.Write(ctx, call); err != nil && (mode != NoMode || !reply.Missing()) {
		return err
	}
	return Settle(ctx, func() error {
		got, err := c.Mode(ctx, scope)
		// Some servers give the inherited mode for a scope that has none.
		if err == nil && got != mode && (mode != NoMode || got == Importing) {
			return fmt.Errorf("%w: its mode is %q", ErrNotKept, got)
		}
		return err
	})
}

// RestoreMark is a subject that does not exist. Its mode is IMPORT from a restore's first write until one has finished.
const RestoreMark = "schemacar-restore"

// Restoring reports whether a restore is unfinished. What the registry lacks is then not deleted.
// A server without modes, or one that does not show them to us, has no mark.
func (c *Client) Restoring(ctx context.Context) (bool, error) {
	mode, err := c.Mode(ctx, RestoreMark)
	if _, refused := errors.AsType[*schema.Error](err); refused {
		return false, nil
	}
	return mode == Importing, err
}

// An Association binds the key or the value of a topic to a subject.
type Association struct {
	Subject   string `json:"subject"`
	Part      string `json:"associationType"`
	Lifecycle string `json:"lifecycle,omitempty"`
	Frozen    bool   `json:"frozen,omitempty"`
	Resource
}

// A Resource is a topic of one Kafka cluster.
type Resource struct {
	Name      string `json:"resourceName,omitempty"`
	Namespace string `json:"resourceNamespace,omitempty"`
	ID        string `json:"resourceId,omitempty"`
	Type      string `json:"resourceType,omitempty"`
}

// Associate creates an association. Its subject must have a live version.
func Associate(a Association) Call {
	resource := a.Resource
	a.Resource = Resource{}
	body, _ := json.Marshal(struct { // strings always encode
		Resource
		Associations []Association `json:"associations"`
	}{resource, []Association{a}})
	return write(http.MethodPost, "/associations", string(body))
}

// A Key is a key that wraps data keys or, if it has a subject, one version of a data key.
type Key struct {
	KEK, Subject, Algorithm string
	Version                 int
}

// KeyIn returns the key that a route's answer holds, and whether it holds one.
func KeyIn(uri, answer string) (Key, bool) {
	key := gjson.Parse(answer)
	switch {
	case !strings.HasPrefix(uri, "/dek-registry/"):
	case key.Get("kmsKeyId").Exists():
		return Key{KEK: key.Get("name").Str}, true
	case key.Get("encryptedKeyMaterial").Exists():
		return Key{key.Get("kekName").Str, key.Get("subject").Str, key.Get("algorithm").Str, int(key.Get("version").Int())}, true
	}
	return Key{}, false
}

// SameKey reports whether two answers for one key let a client read the same messages.
func SameKey(a, b string) bool {
	const decisive = "[kmsType,kmsKeyId,encryptedKeyMaterial]"
	return slices.EqualFunc(gjson.Get(a, decisive).Array(), gjson.Get(b, decisive).Array(), func(a, b gjson.Result) bool { return a.Str == b.Str })
}

// Read reads the key, deleted or not.
func (k Key) Read() Call {
	if k.Subject == "" {
		return KEK(k.KEK).Deleted(true)
	}
	return DEK(k.KEK, k.Subject, k.Version).Deleted(true).Algorithm(k.Algorithm)
}

// Create stores the key from its answer. The key is then live, since not every server can create a deleted one.
func (k Key) Create(answer string) Call {
	uri := "/dek-registry/v1/keks"
	if k.Subject != "" {
		uri = KEK(k.KEK).URI + "/deks"
	}
	return write(http.MethodPost, uri, registryjson.Without(answer, "kekName", "ts", "deleted", registryjson.PlainKey))
}

// SoftDelete deletes the key, which consumers can then still read.
func (k Key) SoftDelete() Call {
	if k.Subject == "" {
		return write(http.MethodDelete, KEK(k.KEK).URI, "")
	}
	return write(http.MethodDelete, deksURI(k.KEK, k.Subject)+"/versions/"+strconv.Itoa(k.Version), "").Algorithm(k.Algorithm)
}
