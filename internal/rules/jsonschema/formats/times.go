package formats

import (
	"strings"
	"time"
)

// The grammars of RFC 3339. The time package takes more than they do, but no leap second.
const (
	hourAndMinute = `(?:[01]\d|2[0-3]):[0-5]\d`

	durationTime = `T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)`
	durationDate = `(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)`
	duration     = `P(?:` + durationDate + `(?:` + durationTime + `)?|` + durationTime + `|\d+W)`
)

var isClock = matches(hourAndMinute + `:(?:[0-5]\d|60)(?:\.\d+)?(?:[Zz]|[+-]` + hourAndMinute + `)`)

func isTime(text string) bool {
	if !isClock(text) {
		return false
	}
	if text[6:8] != "60" {
		return true
	}
	// A leap second follows the last second of a day in UTC.
	before, err := time.Parse("15:04:05Z07:00", text[:6]+"59"+strings.ToUpper(text[8:]))
	return err == nil && before.UTC().Format("15:04") == "23:59"
}

func isDateTime(text string) bool {
	date, clock, _ := strings.Cut(strings.Replace(text, "t", "T", 1), "T")
	_, err := time.Parse(time.DateOnly, date)
	return err == nil && isTime(clock)
}
