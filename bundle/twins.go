package bundle

import (
	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/schema"
)

// sameButForMetadata reports whether two versions, with these definitions, differ at most in metadata that their
// registry keeps with the version. It then gives them one ID, and each version has its own answer for that ID.
func sameButForMetadata(a, b *Version, ofA, ofB schema.Definition) bool {
	ofA.Metadata = ofB.Metadata
	return a.ownsMetadata() && b.ownsMetadata() && schema.Same(ofA, ofB)
}

func (v *Version) ownsMetadata() bool {
	return v.GUID == "" && registryjson.MetadataIsPerVersion(gjson.Get(v.Answer, "metadata").Raw, gjson.Get(v.ByID, "metadata").Raw)
}
