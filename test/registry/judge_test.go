package registry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A state is what a sidecar has to answer from.
type state struct {
	down  bool
	holds holding
}

// judge says how the sidecar's answer differs from the registry's, or returns "".
func judge(e exchange, in state, ours harness.Response) string {
	theirs := e.theirs
	if in.down && ours.Status == http.StatusServiceUnavailable && ours.ErrorCode() == schema.CodeUnavailable {
		if e.held&in.holds != 0 && (theirs.Status == http.StatusOK || theirs.Status == http.StatusNotFound && e.evenMissing) {
			return "503 for what should be held"
		}
		return ""
	}
	if ours.Status != theirs.Status {
		return fmt.Sprintf("status %d in place of %d", ours.Status, theirs.Status)
	}
	return difference(theirs.Body, withoutExtras(ours.Body, theirs.Body, e.byNumber))
}

// withoutExtras takes from a lookup's answer the members that the registry leaves out of its own, but
// gives this caller by number, with the same value. docs/serving.md allows those.
func withoutExtras(ours, theirs, byNumber string) string {
	var got, want, whole map[string]json.RawMessage
	if byNumber == "" || errors.Join(json.Unmarshal([]byte(ours), &got), json.Unmarshal([]byte(theirs), &want), json.Unmarshal([]byte(byNumber), &whole)) != nil {
		return ours
	}
	maps.DeleteFunc(got, func(name string, value json.RawMessage) bool { return want[name] == nil && sameJSON(value, whole[name]) })
	rest, _ := json.Marshal(got) // it has just been decoded
	return string(rest)
}

// difference ignores only the spacing of JSON, and the order of an object's members.
func difference(theirs, ours string) string {
	var want, got map[string]json.RawMessage
	if sameJSON([]byte(theirs), []byte(ours)) {
		return ""
	}
	if json.Unmarshal([]byte(theirs), &want) != nil || json.Unmarshal([]byte(ours), &got) != nil {
		return "another body"
	}
	var found []string
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got[name] == nil {
			found = append(found, "lacks "+name)
		} else if !sameJSON(want[name], got[name]) {
			found = append(found, "another "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if want[name] == nil {
			found = append(found, "adds "+name)
		}
	}
	return strings.Join(found, ", ")
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return string(a) == string(b) || json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
