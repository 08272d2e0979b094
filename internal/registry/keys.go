package registry

import (
	"net/url"
	"strconv"

	"github.com/tidwall/gjson"
)

// KEK reads a key that wraps data keys.
func KEK(name string) Call {
	return shaped("/dek-registry/v1/keks/"+Escape(name), "it is no key", func(key gjson.Result) bool { return key.Get("kmsKeyId").Exists() }).IfKnown()
}

// DEK reads a version of a subject's data key, or Latest. With number 0 the registry chooses.
func DEK(kek, subject string, number int) Call {
	uri := deksURI(kek, subject)
	if number != 0 {
		uri += "/versions/" + strconv.Itoa(number)
	}
	return shaped(uri, "it is not the data key that was asked for", func(key gjson.Result) bool {
		return key.Get("encryptedKeyMaterial").Exists() && (number < 1 || key.Get("version").Int() == int64(number))
	}).IfKnown()
}

// DEKVersions lists the numbers of a subject's data keys.
func DEKVersions(kek, subject string) Call { return List(deksURI(kek, subject) + "/versions") }

func deksURI(kek, subject string) string { return KEK(kek).URI + "/deks/" + Escape(subject) }

// Algorithm chooses among a subject's data keys.
func (c Call) Algorithm(name string) Call { return c.With(true, "algorithm="+url.QueryEscape(name)) }
