//go:build external

package clients

import (
	"errors"
	"net/url"
)

// replayedDotnet makes the requests of .NET's JSON serializer, by its source, when it is strict about the latest version.
var replayedDotnet = client{
	name: "dotnet", cannot: func(fixture, mode) bool { return true },
	run: func(j job) (outcome, error) {
		r := javaReplay{j}
		latest, err := r.subjectCall(j.Subject, "/versions/latest", nil)
		if err != nil {
			return outcome{}, err
		}
		verdict, err := javaCall[struct {
			Compatible bool `json:"is_compatible"`
		}](r, "/compatibility/subjects/"+url.PathEscape(j.Subject)+"/versions/latest", &j.Schema)
		if err == nil && !verdict.Compatible {
			err = errors.New("the schema is not compatible with the latest")
		}
		return outcome{Message: j.frame(latest.ID, "")}, err
	},
}
