package scaffold

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/schema"
)

// maxFolderName is in characters, of at most four bytes each. File systems allow 255 bytes.
const maxFolderName = 60

var (
	// A dot at the start hides a folder, Windows drops one at the end, and a dash at the start reads as a flag.
	unsafeInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[.-]|[^\pL\pN._-]|\.$`) })
	// Windows has devices by these names, whatever follows a dot, and tools pass over node_modules.
	reservedName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\pN|lpt\pN|node_modules)(\.|$)`)
	})

	endings = map[schema.Type]string{schema.Avro: "avsc", schema.Protobuf: "proto", schema.JSON: "json"}
)

// folderOf gives a subject a folder of its own, which any file system can hold.
func folderOf(subject string, taken uniqueNames) string {
	context, name := schema.SplitSubject(subject)
	if context == schema.DefaultContext {
		return taken.claim(path.Join("schemas", folderName(name)))
	}
	// In lower case, since two contexts that differ only in that would be one folder on some systems and two on others.
	return taken.claim(path.Join("contexts", strings.ToLower(folderName(context[1:])), folderName(name)))
}

func folderName(name string) string {
	name = unsafeInName().ReplaceAllString(fmt.Sprintf("%.*s", maxFolderName, name), "_")
	if name == "" || reservedName().MatchString(name) {
		return "_" + name
	}
	return name
}

// uniqueNames holds the names that were given out, whatever their letter case.
type uniqueNames map[string]bool

// claim returns the name, with a number at its end if it is taken.
func (u uniqueNames) claim(name string) string {
	free := name
	for n := 2; u[fold(free)]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	u[fold(free)] = true
	return free
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }
