package schema

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"strconv"
	"strings"
)

// An ID names a schema within a context, as the registry spells it. Some
// registries number their schemas, and others give opaque IDs. The empty ID is none.
type ID string

// Numbered returns the ID that a registry spells as a number.
func Numbered(n int) ID { return ID(strconv.Itoa(n)) }

// standInSeed is secret, so two opaque IDs have one stand-in only by a chance of 1 in 10^18.
var standInSeed = maphash.MakeSeed()

// Number returns the number that an ID spells, or -1 for none. For an opaque ID it returns a
// negative stand-in, by which this process can find and compare it. That is never shown or stored.
func (id ID) Number() int {
	if n, numbered := id.spelled(); numbered {
		return n
	}
	if id == "" {
		return -1
	}
	return -2 - int(maphash.String(standInSeed, string(id))>>2)
}

// spelled takes only the one spelling of each number, since "007" and "7" are two opaque IDs.
func (id ID) spelled() (n int, numbered bool) {
	digits := strings.TrimPrefix(string(id), "-")
	if id != "0" && (digits == "" || digits[0] < '1') || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	n, err := strconv.Atoi(string(id))
	return n, err == nil
}

// Parts returns the two fields in which a version keeps an ID: its Number, and itself if it is opaque. None gives zeros.
func (id ID) Parts() (number int, opaque ID) {
	if n, numbered := id.spelled(); numbered || id == "" {
		return n, ""
	}
	return id.Number(), id
}

// JoinID is the reverse of Parts.
func JoinID(number int, opaque ID) ID {
	if opaque != "" {
		return opaque
	}
	return Numbered(number)
}

// Compare orders IDs as a person would list them.
func (id ID) Compare(other ID) int { return cmp.Or(len(id)-len(other), cmp.Compare(id, other)) }

// MarshalJSON writes a numbered ID as a number.
func (id ID) MarshalJSON() ([]byte, error) {
	if _, numbered := id.spelled(); numbered {
		return []byte(id), nil
	}
	return json.Marshal(string(id))
}

// MarshalYAML does the same.
func (id ID) MarshalYAML() (any, error) {
	if n, numbered := id.spelled(); numbered {
		return n, nil
	}
	return string(id), nil
}

// UnmarshalJSON reads a number or a string.
func (id *ID) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), `"`) {
		return json.Unmarshal(data, (*string)(id))
	}
	*id = ID(data)
	return nil
}
