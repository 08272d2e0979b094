package azure

import (
	"fmt"
	"mime"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/schema"
)

var (
	// subjectForm has the API definition's rule for a schema's name, but for its length, which the registry judges.
	subjectForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][^\\/$:\pC]*/[A-Za-z0-9][^\\/$:\pC]*$`) })
	idForm      = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

// CheckSubject refuses a subject that cannot be a group and a schema's name.
func CheckSubject(subject string) error {
	if !subjectForm().MatchString(subject) {
		return fmt.Errorf(`%q is not GROUP/NAME, such as orders/com.example.Order; each starts with a letter or a digit, and has no slash, backslash, colon or $`, subject)
	}
	return nil
}

// IsID reports whether an ID has the form of Azure's. The registry refuses to look for any other.
func IsID(id schema.ID) bool { return idForm.MatchString(string(id)) }

// GroupOf returns the group that a subject names.
func GroupOf(subject string) string {
	group, _, _ := strings.Cut(subject, "/")
	return group
}

// PathOf returns the escaped path of a subject.
func PathOf(subject string) (string, error) {
	group, name, _ := strings.Cut(subject, "/")
	return Root + "/" + url.PathEscape(group) + "/schemas/" + url.PathEscape(name), CheckSubject(subject)
}

var contentTypes = map[schema.Type]string{
	schema.Avro:     "application/json; serialization=Avro",
	schema.JSON:     "application/json; serialization=Json",
	schema.Protobuf: "text/vnd.ms.protobuf",
	schema.Custom:   "text/plain; charset=utf-8",
}

// ContentType returns how Azure spells a type.
func ContentType(t schema.Type) string { return contentTypes[t] }

// TypeOf is the reverse of ContentType, for any spacing and letter case. It returns none for what it does not know.
func TypeOf(contentType string) schema.Type {
	media, parameters, _ := mime.ParseMediaType(contentType)
	switch named := schema.Type(strings.ToUpper(parameters["serialization"])); {
	case media == "application/json" && (named == schema.Avro || named == schema.JSON):
		return named
	case media == "text/vnd.ms.protobuf":
		return schema.Protobuf
	case media == "text/plain":
		return schema.Custom
	}
	return ""
}
