package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/schemacar/schemacar/internal/testing/avrotest"
	"github.com/schemacar/schemacar/schema"
)

func TestAvroIsReadAsTheLibraryReadsIt(t *testing.T) {
	compared := 0
	for seed := range 500 {
		c := avrotest.Cases.Example(seed)
		writer := avro.MustParse(c.Writer.String())
		for _, as := range []*avrotest.Type{c.Writer, c.Reader} {
			resolved, err := avro.Resolve(writer, avro.MustParse(as.String()))
			if err != nil {
				continue
			}
			wire, err := writer.Encode(c.Values[0])
			if err != nil {
				t.Fatal(err)
			}
			var want, got any
			if _, err := resolved.Decode(wire, &want, avro.TaggedUnions()); err != nil {
				continue
			}
			if c.Writer.Kind == "bytes" {
				continue // Confluent's serializers do not use the library for this schema
			}
			request := call{frame: Frame{Rest: wire}, writer: schema.Source{Text: c.Writer.String()}, reader: &schema.Source{Text: as.String()}}
			result, err := decode(request)
			if strings.Contains(fmt.Sprint(err), "has no default") || strings.Contains(fmt.Sprint(err), "cannot be read as") && as != c.Writer {
				continue // the library makes up defaults of null, and heeds aliases in any namespace
			} else if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if as != c.Writer && strings.Contains(as.String(), "decimal") && bytes.Contains(result.Value, []byte(`""`)) {
				continue // the library takes no bytes for a decimal of zero
			}
			decoder := json.NewDecoder(bytes.NewReader(result.Value))
			decoder.UseNumber()
			if err := decoder.Decode(&got); err != nil || !reflect.DeepEqual(got, shown(as, want)) {
				t.Fatalf("seed %d: got %s (%v), want %v\n%s\n%s", seed, result.Value, err, shown(as, want), c.Writer, as)
			}
			compared++
			if request.frame.Rest = wire[:max(len(wire)-1, 0)]; len(wire) > 0 && !strings.HasPrefix(outcome(decode(request)), "malformed") {
				t.Fatalf("seed %d: a payload that is cut off is accepted", seed)
			}
		}
	}
	if compared < 600 {
		t.Errorf("only %d values were compared", compared)
	}
}

// shown turns a value from the library into the JSON that docs/decode.md describes.
func shown(t *avrotest.Type, v any) any {
	if branch, content := t.Unwrap(v); branch != t {
		hasNull := len(t.Branches) == 2 && (t.Branches[0].Kind == "null" || t.Branches[1].Kind == "null")
		if v == nil || len(t.Branches) == 1 || hasNull {
			return shown(branch, content)
		}
		for tag := range v.(map[string]any) {
			return map[string]any{tag: shown(branch, content)}
		}
	}
	switch v := v.(type) {
	case map[string]any:
		members := map[string]any{}
		for _, f := range t.Fields {
			members[f.Name] = shown(f.Type, v[f.Name])
		}
		for key, item := range v {
			if t.Items != nil {
				members[key] = shown(t.Items, item)
			}
		}
		return members
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = shown(t.Items, v[i])
		}
		return items
	case int32, int64, float32, float64:
		text, _ := json.Marshal(v)
		return json.Number(text)
	case []byte:
		var text []rune
		for _, b := range v {
			text = append(text, rune(b))
		}
		return string(text)
	case string:
		return string([]rune(v))
	case *big.Rat:
		return v.FloatString(t.Scale)
	case time.Duration:
		if v < 0 || v >= 24*time.Hour {
			return json.Number(fmt.Sprint(map[string]int64{"int": v.Milliseconds(), "long": v.Microseconds()}[t.Kind]))
		}
		return time.Time{}.Add(v).Format("15:04:05.999999")
	case time.Time:
		if v.Year() < 0 || v.Year() > 9999 {
			_, unit, _ := strings.Cut(strings.TrimPrefix(t.Logical, "local-"), "-")
			return json.Number(fmt.Sprint(map[string]int64{"": v.Unix() / 86400, "millis": v.UnixMilli(), "micros": v.UnixMicro()}[unit]))
		}
		switch t.Logical {
		case "date":
			return v.Format(time.DateOnly)
		case "local-timestamp-millis":
			return strings.TrimSuffix(v.Format(time.RFC3339Nano), "Z")
		}
		return v.Format(time.RFC3339Nano)
	}
	return v
}
