package jsonschema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// briefLength is the most bytes of a value that a message quotes.
const briefLength = 80

// brief returns a value as JSON, cut short if it is long. It reads no more of the value than it shows.
func brief(value any) string {
	var text strings.Builder
	writeBrief(&text, value)
	return shorten(text.String())
}

func writeBrief(text *strings.Builder, value any) {
	list := func(opening, closing string, length int, write func(i int)) {
		text.WriteString(opening)
		for i := 0; i < length && text.Len() <= briefLength; i++ {
			if i > 0 {
				text.WriteString(", ")
			}
			write(i)
		}
		text.WriteString(closing)
	}
	switch value := value.(type) {
	case []any:
		list("[", "]", len(value), func(i int) { writeBrief(text, value[i]) })
	case []string:
		list("[", "]", len(value), func(i int) { writeBrief(text, value[i]) })
	case map[string]any:
		if len(value) > briefLength {
			text.WriteString("{…}")
			return
		}
		names := slices.Sorted(maps.Keys(value))
		list("{", "}", len(names), func(i int) {
			writeBrief(text, names[i])
			text.WriteString(": ")
			writeBrief(text, value[names[i]])
		})
	case string:
		text.WriteString(scalarJSON(value[:min(len(value), 2*briefLength)]))
	default:
		text.WriteString(scalarJSON(value))
	}
}

func scalarJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

func shorten(text string) string {
	if len(text) <= briefLength {
		return text
	}
	return strings.ToValidUTF8(text[:briefLength], "") + "…"
}

// decimal writes out a number that came from JSON, exactly.
func decimal(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return shorten(number.FloatString(places))
}
