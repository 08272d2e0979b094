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
func judge(e exchange, in state, ours harness.Response) string {
	if in.down && isUnavailable(ours) {
		if e.held&in.holds != 0 && (e.theirs.Status == http.StatusOK || e.theirs.Status == http.StatusNotFound && e.evenMissing) {
			return "503 for what should be held"
		}
		return ""
	}
	if ours.Status != e.theirs.Status {
		return fmt.Sprintf("status %d in place of %d", ours.Status, e.theirs.Status)
	}
	return difference(e.theirs.Body, ours.Body)
}

func isUnavailable(ours harness.Response) bool {
	return ours.Status == http.StatusServiceUnavailable && ours.ErrorCode() == schema.CodeUnavailable
}

// members are those of a JSON object.
type members map[string]json.RawMessage

// membersOf returns nil for any other body.
func membersOf(body string) (all members) {
	if json.Unmarshal([]byte(body), &all) != nil {
		return nil
	}
	return all
}

// difference ignores only the spacing of JSON, and the order of an object's members.
func difference(theirs, ours string) string {
	if sameJSON([]byte(theirs), []byte(ours)) {
		return ""
	}
	want, got := membersOf(theirs), membersOf(ours)
	if want == nil || got == nil {
		return "another body"
	}
	return strings.Join(want.differences(got), ", ")
}

func (want members) differences(got members) (found []string) {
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
	return found
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return string(a) == string(b) || json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
