package registry_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/test/harness"
)

// departure names the way in which an answer that is not the registry's is meant to differ, or returns "".
// docs/servers.md lists these. A schema in such an answer is checked against what the registry gives by number.
func (s *seeds) departure(e exchange, ours harness.Response) string {
	wordless := e.theirs.Status == http.StatusNotFound && e.theirs.ErrorCode() == 0
	noRoute := wordless || e.theirs.ErrorCode() == http.StatusNotFound
	failed := e.theirs.Status >= http.StatusInternalServerError && e.theirs.Status != http.StatusNotImplemented
	switch {
	case isUnavailable(ours) && (failed || strings.HasPrefix(e.theirs.Header.Get("Content-Type"), "text/html") || wordless && strings.HasPrefix(e.uri, "/schemas/guids/")):
		return "503 where the registry fails"
	case wordless && ours.Status == http.StatusNotFound && ours.ErrorCode() == http.StatusNotFound:
		return "a 404 in JSON"
	case ours.Status != http.StatusOK:
		return ""
	case (noRoute || failed) && s.isRight(e, ours):
		return "an answer where the registry has none"
	case e.theirs.Status != http.StatusOK:
		return ""
	case e.isLookup() && addsOnly(membersOf(e.theirs.Body), membersOf(ours.Body), membersOf(e.byNumber)):
		return "a fuller lookup"
	case strings.HasPrefix(e.route, "POST /subjects/{S}/versions") && e.seed.GUID == "" && sameJSON([]byte(ours.Body), fmt.Appendf(nil, `{"id":%d}`, e.theirs.Version().ID)):
		return "the id alone for a registration"
	case difference(e.theirs.Body, ours.Body) == "another schema" && e.asksForDescriptor() && describes(ours.Version().Text, e.seed.Text):
		return "another descriptor of the same file"
	case e.route == "GET /schemas/ids/{id}" && ours.Source == "bundle" && s.namesOtherHolder(e, ours):
		return "another holder of a shared id"
	case strings.HasPrefix(e.uri, "/schemas?") && sameItems(e.theirs.Body, ours.Body):
		return "a list in another order"
	}
	return ""
}

func (e exchange) asksForDescriptor() bool {
	return e.seed != nil && strings.HasSuffix(e.uri, "format=serialized")
}

// namesOtherHolder reports whether an answer by ID differs only in which of the ID's versions it names.
func (s *seeds) namesOtherHolder(e exchange, ours harness.Response) bool {
	named := ours.Version()
	return difference(e.theirs.Body, ours.Body) == "another subject, another ts, another version" && slices.ContainsFunc(s.versions, func(v seed) bool {
		return v.ID == e.seed.ID && v.Subject == named.Subject && v.Version.Version == named.Version
	})
}

// isRight reports whether an answer agrees with the seeds.
func (s *seeds) isRight(e exchange, ours harness.Response) bool {
	if strings.HasPrefix(e.route, "GET /schemas/ids/{id}/subjects") {
		holders := []string{}
		for _, v := range s.versions {
			if strings.HasPrefix(e.uri, fmt.Sprint("/schemas/ids/", v.ID, "/")) && !v.Deleted {
				holders = append(holders, v.Subject)
			}
		}
		list, _ := json.Marshal(holders) // strings always encode
		return sameItems(string(list), ours.Body)
	}
	if strings.HasPrefix(e.route, "POST /compatibility/") { // of a version with itself
		return string(membersOf(ours.Body)["is_compatible"]) == "true"
	}
	if strings.HasPrefix(e.route, "GET /subjects/{S}/metadata") {
		e.seed = s.withProperties(e.uri)
	}
	if e.seed == nil {
		return false
	}
	if route, _, _ := strings.Cut(e.route, "?"); path.Base(route) == "schema" {
		return ours.Body == e.seed.Text
	}
	got, want := ours.Version(), e.seed.Version
	return (got.Text == want.Text || e.asksForDescriptor() && describes(got.Text, want.Text)) && got.Language() == want.Language() &&
		slices.Equal(got.References, want.References) && sameJSON(got.Metadata, want.Metadata) && sameJSON(got.RuleSet, want.RuleSet) &&
		(got.ID == 0 || got.ID == want.ID)
}

// withProperties returns the version that a search by metadata should find, or nil.
func (s *seeds) withProperties(uri string) (found *seed) {
	_, rawQuery, _ := strings.Cut(uri, "?")
	query, _ := url.ParseQuery(rawQuery) // we have spelled it
	for _, v := range s.versions {
		fits := strings.HasPrefix(uri, subjectURI(v.Subject)+"/")
		for i, key := range query["key"] {
			fits = fits && gjson.GetBytes(v.Metadata, "properties."+key).Str == query["value"][i]
		}
		if fits {
			found = &v
		}
	}
	return found
}

// addsOnly reports whether got is want with more of whole's members.
func addsOnly(want, got, whole members) bool {
	maps.DeleteFunc(got, func(name string, value json.RawMessage) bool {
		return want[name] == nil && sameJSON(value, whole[name])
	})
	return want != nil && want.differences(got) == nil
}

func sameItems(a, b string) bool {
	var lists [2][]string
	for i, body := range []string{a, b} {
		var items []json.RawMessage
		if json.Unmarshal([]byte(body), &items) != nil {
			return false
		}
		for _, item := range items {
			lists[i] = append(lists[i], string(item))
		}
		slices.Sort(lists[i])
	}
	return slices.Equal(lists[0], lists[1])
}

// describes reports whether a descriptor in base64 has all that a seed's text declares, and no more.
func describes(encoded, text string) bool {
	var got descriptorpb.FileDescriptorProto
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || proto.Unmarshal(raw, &got) != nil {
		return false
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse("seed.proto", strings.NewReader(text), handler)
	if err != nil {
		return false
	}
	want, err := parser.ResultFromAST(tree, true, handler)
	return err == nil && proto.Equal(essence(&got), essence(want.FileDescriptorProto()))
}

// essence leaves out what compilers spell in different ways.
func essence(file *descriptorpb.FileDescriptorProto) *descriptorpb.FileDescriptorProto {
	file.Name = nil
	for _, message := range file.GetMessageType() {
		for _, field := range message.GetField() {
			field.Label, field.JsonName = field.GetLabel().Enum(), nil
			if field.TypeName != nil {
				field.Type, field.TypeName = nil, new(strings.TrimPrefix(strings.TrimPrefix(field.GetTypeName(), "."), file.GetPackage()+"."))
			}
		}
	}
	return file
}
