package registryjson

import "github.com/tidwall/gjson"

// MetadataIsPerVersion reports, from a version's metadata by number and by ID, that the ID does not stand for any.
// AxonOps gives one ID to versions that differ only in metadata, and shows it by numbering the first alone.
func MetadataIsPerVersion(byNumber, byID string) bool {
	const number = "properties.confluent:version"
	return gjson.Get(byNumber, number).Exists() && !gjson.Get(byID, number).Exists()
}
