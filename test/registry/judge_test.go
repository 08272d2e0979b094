package registry_test

import (
	"encoding/json"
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
func judge(q question, in state, theirs, ours harness.Response) string {
	if in.down && ours.Status == http.StatusServiceUnavailable && ours.ErrorCode() == schema.CodeUnavailable {
		if q.held&in.holds != 0 && (theirs.Status == http.StatusOK || theirs.Status == http.StatusNotFound && q.evenMissing) {
			return "503 for what should be held"
		}
		return ""
	}
	if ours.Status != theirs.Status {
		return fmt.Sprintf("status %d in place of %d", ours.Status, theirs.Status)
	}
	return difference(theirs.Body, ours.Body)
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
