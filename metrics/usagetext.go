package metrics

import (
	"bufio"
	"io"
	"strconv"
	"strings"
)

var usageFamilies = [...]struct {
	name, kind, help string
	value            func(Total) int64
}{
	{"schemacar_schema_in_use", "gauge", "1 from a version's first lookup until the pod ends.", func(Total) int64 { return 1 }},
	{"schemacar_schema_last_used_timestamp_seconds", "gauge", "When a version was last looked up.", func(t Total) int64 { return t.LastUsed.Unix() }},
	{"schemacar_schema_lookups_total", "counter", "Lookups of a version. Clients cache, so this counts cold starts, not messages.", func(t Total) int64 { return t.Lookups }},
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// write prints the usage series itself. A collector would hold them all as
// protobuf messages first, which takes more memory than the schemas that they count.
func (u *Usage) write(w io.Writer) error {
	totals, out := u.Totals(), bufio.NewWriter(w)
	if len(totals) == 0 {
		return nil
	}
	for _, family := range usageFamilies {
		_, _ = out.WriteString("# HELP " + family.name + " " + family.help + "\n# TYPE " + family.name + " " + family.kind + "\n")
		for _, total := range totals {
			line := append(out.AvailableBuffer(), family.name...)
			line = appendNumber(append(line, `{id="`...), total.ID)
			line = append(append(line, `",subject="`...), labelEscaper.Replace(validText(total.Subject))...)
			line = appendNumber(append(line, `",version="`...), total.Version)
			line = append(append(line, `",via="`...), labelEscaper.Replace(total.Via)...)
			line = strconv.AppendInt(append(line, `"} `...), family.value(total), 10)
			_, _ = out.Write(append(line, '\n')) // Flush reports the first error
		}
	}
	return out.Flush()
}

// appendNumber leaves a label empty when its value is not known.
func appendNumber(line []byte, n int) []byte {
	if n == 0 {
		return line
	}
	return strconv.AppendInt(line, int64(n), 10)
}

func validText(subject string) string { return strings.ToValidUTF8(subject, "\uFFFD") }
