package report

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/schema"
)

const (
	layoutWidth = 100 // what is shorter stays on one line, as most fields do
	layoutDepth = 32  // what is deeper stays as it is, since its indents would grow as the square
)

// layOut returns a schema's lines for people. A registry keeps Avro and JSON Schema on one
// line, and files each in their own way, so these get one layout, in which changes stand out.
func layOut(source schema.Source) []string {
	text := strings.TrimPrefix(source.Text, "\ufeff")
	switch language := source.Language(); {
	case language == schema.Protobuf:
		if printed, err := source.Format(""); err == nil { // it may have been a descriptor
			text = printed
		}
	case (language == schema.Avro || language == schema.JSON) && gjson.Valid(text):
		var laid strings.Builder
		writeValue(&laid, gjson.Parse(text), 0, false)
		text = laid.String()
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.Trim(text, "\ufeff\r\n")), "\n")
}

func writeValue(text *strings.Builder, value gjson.Result, depth int, inline bool) {
	if value.Type != gjson.JSON || depth > layoutDepth {
		text.WriteString(strings.TrimSpace(value.Raw))
		return
	}
	inline = inline || depth > 0 && isShort(value)
	open, end, comma := "[", "]", ""
	if value.IsObject() {
		open, end = "{", "}"
	}
	text.WriteString(open)
	value.ForEach(func(key, member gjson.Result) bool {
		text.WriteString(comma)
		if !inline {
			text.WriteString("\n" + strings.Repeat("  ", depth+1))
		} else if comma != "" {
			text.WriteString(" ")
		}
		if comma = ","; value.IsObject() {
			text.WriteString(key.Raw + ": ")
		}
		writeValue(text, member, depth+1, inline)
		return true
	})
	if !inline && comma != "" {
		text.WriteString("\n" + strings.Repeat("  ", depth))
	}
	text.WriteString(end)
}

// isShort is false for a list of fields or properties however short, so that each of them has its own line.
func isShort(value gjson.Result) bool {
	compact := value.Get("@ugly").Raw
	return len(compact) <= layoutWidth && !strings.Contains(compact, `[{"name"`) && !strings.HasSuffix(compact, "}}")
}
