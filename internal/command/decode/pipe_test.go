package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/documents"
	"github.com/schemacar/schemacar/internal/testing/avrotest"
	"github.com/schemacar/schemacar/schema"
)

// expectValid prints each payload's value, in turn indented and on one line, and validates all that as one input.
func expectValid(t *testing.T, writer schema.Source, payloads [][]byte) {
	t.Helper()
	read, err := schemas{writer: writer}.parse()
	if err != nil {
		t.Fatal(err)
	}
	var pipe bytes.Buffer
	for i, payload := range payloads {
		result, err := read(Frame{Rest: payload})
		if err != nil {
			t.Fatalf("%x as %s: %v", payload, writer.Text, err)
		}
		if i%2 == 1 {
			fmt.Fprintf(&pipe, "%s\n", result.Value)
		} else if err := (&Report{Result: result}).PrintText(&pipe, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	validate, err := documents.Validator(writer, compat.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run := documents.Run{Validate: validate, Stdin: &pipe, MaxSize: 1 << 20, Report: func(f documents.Failure) error { return fmt.Errorf("%+v", f) }}
	if err := run.Check(t.Context(), []string{documents.Stdin}); err != nil || run.Summary.Documents != len(payloads) {
		t.Fatalf("%v, and %d of %d documents, for %s", err, run.Summary.Documents, len(payloads), writer.Text)
	}
}

func several(count int, payload func() []byte) (all [][]byte) {
	for range count {
		all = append(all, payload())
	}
	return all
}

func oneOf[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// anyLong is as often small as large.
func anyLong(r *rand.Rand) int64 { return int64(r.Uint64()) >> oneOf(r, 0, r.IntN(64)) }

func anyBytes(r *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

func anyText(r *rand.Rand) string { return oneOf(r, "", "é\n", `"}]\`, "{", "\u2028\x1b😀") }

func withLength(data []byte) []byte {
	return append(binary.AppendVarint(nil, int64(len(data))), data...)
}

func TestValidateTakesAvroAsItIsShown(t *testing.T) {
	for seed := range 150 {
		c := avrotest.Cases.Example(seed)
		if c.Writer.Kind == "bytes" {
			continue // Confluent's serializers do not use the library for this schema
		}
		var payloads [][]byte
		for _, value := range c.Values {
			wire, err := avro.MustParse(c.Writer.String()).Encode(value)
			if err != nil {
				t.Fatal(err)
			}
			payloads = append(payloads, wire)
		}
		expectValid(t, schema.Source{Text: c.Writer.String()}, payloads)
	}
}

func TestValidateTakesEveryLogicalTypeAsItIsShown(t *testing.T) {
	var r *rand.Rand
	varint := func(n int64) []byte { return binary.AppendVarint(nil, n) }
	values := map[string]func() []byte{
		"'int','logicalType':'date'":         func() []byte { return varint(anyLong(r) >> 32) },
		"'int','logicalType':'time-millis'":  func() []byte { return varint(r.Int64N(86400e3)) },
		"'long','logicalType':'time-micros'": func() []byte { return varint(r.Int64N(86400e6)) },
		"'string','logicalType':'uuid'":      func() []byte { return withLength([]byte(uuid(anyBytes(r, 16)))) },
		"'bytes','logicalType':'big-decimal'": func() []byte {
			return withLength(append(withLength(anyBytes(r, 1+r.IntN(140))), varint(anyLong(r)>>32)...))
		},
		"'bytes','logicalType':'decimal','precision':38,'scale':9":    func() []byte { return withLength(anyBytes(r, 1+r.IntN(15))) },
		"'bytes','logicalType':'decimal','precision':400,'scale':200": func() []byte { return withLength(anyBytes(r, 1+r.IntN(140))) },
		"'fixed','name':'F','size':2,'logicalType':'decimal','precision':4,'scale':4": func() []byte {
			return big.NewInt((r.Int64N(19999) - 9999) & 0xffff).FillBytes(make([]byte, 2))
		},
		"'fixed','name':'F','size':16,'logicalType':'uuid'":     func() []byte { return anyBytes(r, 16) },
		"'fixed','name':'F','size':12,'logicalType':'duration'": func() []byte { return anyBytes(r, 12) },
	}
	for _, name := range []string{"timestamp-millis", "timestamp-micros", "timestamp-nanos"} {
		long := func() []byte { return varint(oneOf(r, anyLong(r), anyLong(r), math.MinInt64, math.MaxInt64)) }
		values["'long','logicalType':'"+name+"'"], values["'long','logicalType':'local-"+name+"'"] = long, long
	}
	for text, value := range values {
		for around, before := range map[string]string{"%s": "", "['null',%s]": "\x02", "['null','boolean',%s]": "\x04"} {
			r = rand.New(rand.NewPCG(1, uint64(len(around)))) // anew, so that the maps' order does not count
			writer := avroRecord("{'name':'v','type':" + fmt.Sprintf(around, "{'type':"+text+"}") + "}")
			expectValid(t, writer, several(100, func() []byte { return append([]byte(before), value()...) }))
		}
	}
}

func TestValidateTakesProtobufAsItIsShown(t *testing.T) {
	var text strings.Builder
	for _, name := range []string{"any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"} {
		fmt.Fprintf(&text, "import 'google/protobuf/%s.proto'; ", name)
	}
	text.WriteString("message M { oneof o { string x = 1; M y = 2; } enum E { A = 0; B = 1; } map<bool, E> by_flag = 3;")
	for i, kind := range strings.Fields(`double float int32 int64 uint32 uint64 sint64 fixed32 bool string bytes E M .Any .Duration .Empty
		.FieldMask .Struct .Timestamp .Int64Value .DoubleValue .BytesValue`) {
		kind = strings.Replace(kind, ".", "google.protobuf.", 1)
		fmt.Fprintf(&text, "optional %[1]s one_%[2]d = 1%02[2]d; repeated %[1]s list_%[2]d = 2%02[2]d; map<string, %[1]s> map_%[2]d = 3%02[2]d;", kind, i)
	}
	for _, syntax := range []string{"proto2", "proto3"} {
		writer := source(schema.Protobuf, "syntax = '"+syntax+"'; "+text.String()+"}")
		compiled, err := compileProto(writer)
		if err != nil {
			t.Fatal(err)
		}
		fill := protoFiller{rand.New(rand.NewPCG(3, 4))}
		expectValid(t, writer, several(60, func() []byte {
			wire, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{0}, fill.message(compiled.parsed.Message("M"), 0))
			if err != nil {
				t.Fatal(err)
			}
			return wire
		}))
	}
}

type protoFiller struct{ *rand.Rand }

func (p protoFiller) message(m protoreflect.MessageDescriptor, depth int) *dynamicpb.Message {
	filled, fields := dynamicpb.NewMessage(m), m.Fields()
	switch m.Name() {
	case "Any":
		filled.Set(fields.Get(0), protoreflect.ValueOf("type.googleapis.com/M"))
		filled.Set(fields.Get(1), protoreflect.ValueOf([]byte("\x0a\x01x")))
	case "Timestamp", "Duration":
		filled.Set(fields.Get(0), protoreflect.ValueOf(p.Int64N(253402300800)))
		filled.Set(fields.Get(1), protoreflect.ValueOf(p.Int32N(1e9)))
	case "FieldMask":
		filled.Mutable(fields.Get(0)).List().Append(protoreflect.ValueOf("a.b_c"))
	case "Value":
		f := fields.ByName(oneOf[protoreflect.Name](p.Rand, "string_value", "bool_value", "struct_value", "list_value"))
		filled.Set(f, p.value(f, depth))
	default:
		for range min(fields.Len(), 12-4*depth) {
			p.add(filled, fields.Get(p.IntN(fields.Len())), depth)
		}
	}
	return filled
}

func (p protoFiller) add(m *dynamicpb.Message, f protoreflect.FieldDescriptor, depth int) {
	switch {
	case f.IsList():
		m.Mutable(f).List().Append(p.value(f, depth))
	case f.IsMap():
		m.Mutable(f).Map().Set(p.value(f.MapKey(), depth).MapKey(), p.value(f.MapValue(), depth))
	default:
		m.Set(f, p.value(f, depth))
	}
}

func (p protoFiller) value(f protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	if f.Message() != nil {
		return protoreflect.ValueOf(p.message(f.Message(), depth+1))
	}
	n := anyLong(p.Rand)
	float := oneOf(p.Rand, math.Float64frombits(uint64(n)), math.NaN(), math.Inf(-1), math.MaxFloat32)
	return map[string]protoreflect.Value{
		"double": protoreflect.ValueOf(float), "float": protoreflect.ValueOf(float32(float)),
		"int32": protoreflect.ValueOf(int32(n)), "int64": protoreflect.ValueOf(n), "sint64": protoreflect.ValueOf(n),
		"uint32": protoreflect.ValueOf(uint32(n)), "fixed32": protoreflect.ValueOf(uint32(n)), "uint64": protoreflect.ValueOf(uint64(n)),
		"bool": protoreflect.ValueOf(n > 0), "enum": protoreflect.ValueOfEnum(protoreflect.EnumNumber(n % 3)),
		"string": protoreflect.ValueOf(anyText(p.Rand)), "bytes": protoreflect.ValueOf(anyBytes(p.Rand, 4)),
	}[f.Kind().String()]
}

func TestValidateTakesJSONAsItIsShown(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var value func(depth int) any
	value = func(depth int) any {
		if depth > 3 || r.IntN(3) == 0 {
			return oneOf[any](r, nil, true, anyLong(r), anyText(r), []any{}, struct{}{})
		}
		return oneOf[any](r, []any{value(depth + 1), value(depth + 1)}, map[string]any{anyText(r): value(depth + 1)})
	}
	writer := jsonSchema("{'items':{'$ref':'#'},'additionalProperties':{'$ref':'#'},'multipleOf':1,'maxLength':4,'maxItems':2}")
	expectValid(t, writer, several(200, func() []byte {
		text, _ := json.MarshalIndent(value(0), "", oneOf(r, "", "\t"))
		return text
	}))
}
