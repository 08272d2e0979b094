package registry

import "github.com/tidwall/gjson"

// ModeOf reads the mode of a subject or a context, or with neither the global one. An effective mode includes what is inherited.
func ModeOf(scope string, effective bool) Call {
	call := shaped(modeURI(scope), "it is no mode", func(answer gjson.Result) bool { return answer.Get("mode").Str != "" })
	return call.IfKnown().With(effective && scope != "", "defaultToGlobal=true")
}
