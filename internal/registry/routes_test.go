package registry

import "testing"

// These spellings are the keys of snapshots in bundles that exist.
func TestRoutesKeepTheirSpelling(t *testing.T) {
	for got, want := range map[string]string{
		Escape("../a"):                              "..%2Fa",
		Escape(".."):                                "%2E%2E",
		Escape("a+b %"):                             "a%2Bb%20%25",
		Escape("я?#"):                               "%D1%8F%3F%23",
		Escape(":.ctx:a"):                           ":.ctx:a",
		VersionURI("a/b", 2):                        "/subjects/a%2Fb/versions/2",
		IDURI(7, "/versions", ":.x:"):               "/contexts/.x/schemas/ids/7/versions",
		ByID(7, "a").With(true, "format=x").URI:     "/schemas/ids/7?subject=a&format=x",
		Subjects().URI:                              "/subjects",
		Config("", true).URI:                        "/config",
		Config("a", true).URI:                       "/config/a?defaultToGlobal=true",
		Associations(":.staging:orders", "key").URI: "/contexts/.staging/associations/resources/-/orders?associationType=key&resourceType=topic",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
