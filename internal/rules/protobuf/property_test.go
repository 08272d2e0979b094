package protobuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

func TestSafePairsSurviveTheRealCodec(t *testing.T) {
	outcomes, caught := map[verdict.Outcome]int{}, 0
	for seed := range uint64(800) {
		r := rand.New(rand.NewPCG(seed, 0))
		before := randomModel(r)
		after := before.changed(r)
		for r.IntN(3) == 0 {
			after = after.changed(r)
		}
		if r.IntN(2) == 0 {
			before, after = after, before
		}
		writer, errW := Parse(schema.Source{Text: before.String()})
		reader, errR := Parse(schema.Source{Text: after.String()})
		if errW != nil || errR != nil || before.String() == after.String() {
			continue
		}
		data, harm := Data(reader, writer), findHarm(t, r, reader, writer)
		outcomes[data.Outcome]++
		if harm != nil && data.Outcome == verdict.Safe {
			t.Fatalf("seed %d is called safe, but %v\nwriter: %s\nreader: %s", seed, harm, before, after)
		} else if harm != nil {
			caught++
		}
		for _, f := range data.Findings {
			if f.Witness != nil && !slices.ContainsFunc(slices.Collect(each(writer.root.Messages())), func(m message) bool {
				return protojson.Unmarshal(f.Witness, dynamicpb.NewMessage(m)) == nil
			}) {
				t.Fatalf("seed %d: witness %s is not valid under the writer: %s", seed, f.Witness, before)
			}
		}
	}
	t.Log(outcomes, "with harm found by random data:", caught)
	// The test means something only if both verdicts are common, and its own judge can see harm.
	if outcomes[verdict.Safe] < 150 || outcomes[verdict.Breaks] < 200 || caught*10 < outcomes[verdict.Breaks]*8 || outcomes[verdict.Unknown] > 30 {
		t.Errorf("got %v, and random data showed harm in %d", outcomes, caught)
	}
}

// findHarm sends random records from the writer to the reader. It shares no code with the checker.
func findHarm(t *testing.T, r *rand.Rand, reader, writer *Schema) error {
	for w := range each(writer.root.Messages()) {
		for range 15 {
			written, read := dynamicpb.NewMessage(w), dynamicpb.NewMessage(reader.root.Messages().ByName(w.Name()))
			fillRandomly(r, written, 0)
			wire, err := proto.Marshal(written)
			if err != nil {
				t.Fatal(err)
			}
			if err = proto.Unmarshal(wire, read); err == nil {
				err = sameRecord(written, read)
			}
			if err != nil {
				return fmt.Errorf("%s {%v}: %w", w.Name(), written, err)
			}
		}
	}
	return nil
}

func fillRandomly(r *rand.Rand, m record, depth int) {
	for f := range each(m.Descriptor().Fields()) {
		if f.Cardinality() != protoreflect.Required && (r.IntN(4) == 0 || depth > 1) {
			continue
		}
		for range 1 + r.IntN(2) {
			switch {
			case f.IsMap():
				entries := m.Mutable(f).Map()
				entries.Set(randomValue(r, f.MapKey(), depth).MapKey(), randomValue(r, f.MapValue(), depth))
			case f.IsList():
				m.Mutable(f).List().Append(randomValue(r, f, depth))
			default:
				m.Set(f, randomValue(r, f, depth))
			}
		}
	}
}

func randomValue(r *rand.Rand, f field, depth int) value {
	bits := pick(r, []uint64{0, 1, 2, 3, math.MaxUint64, 1 << 31, 1 << 32, 1 << 63, r.Uint64()})
	if f.Message() != nil {
		inner := dynamicpb.NewMessage(f.Message())
		fillRandomly(r, inner, depth+1)
		return protoreflect.ValueOfMessage(inner)
	}
	if e := f.Enum(); e != nil && (e.IsClosed() || r.IntN(2) == 0) {
		return protoreflect.ValueOfEnum(e.Values().Get(r.IntN(e.Values().Len())).Number())
	}
	switch f.Kind() {
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(bits))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(bits%2 == 1)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOfInt32(int32(bits))
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return protoreflect.ValueOfInt64(int64(bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOfUint32(uint32(bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOfUint64(bits)
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(bits%100) / 4)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(float64(bits%100) / 4)
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(pick(r, []string{"", "x", "é"}))
	}
	return protoreflect.ValueOfBytes(pick(r, [][]byte{{}, {'x'}, {0xff, 0}}))
}

// sameRecord finds each of the writer's fields in the reader by name, or if it was renamed by number.
func sameRecord(written, read record) error {
	for wf := range each(written.Descriptor().Fields()) {
		rf := read.Descriptor().Fields().ByName(wf.Name())
		if rf == nil {
			if rf = read.Descriptor().Fields().ByNumber(wf.Number()); rf == nil {
				continue
			}
		}
		if err := sameContent(wf, rf, written, read); err != nil {
			return fmt.Errorf("%s: %w", wf.Name(), err)
		}
	}
	return nil
}

func sameContent(wf, rf field, written, read record) (err error) {
	if wf.IsMap() && rf.IsMap() {
		entries := map[string]value{}
		read.Get(rf).Map().Range(func(k protoreflect.MapKey, v value) bool { entries[k.String()] = v; return true })
		written.Get(wf).Map().Range(func(k protoreflect.MapKey, v value) bool {
			if err = fmt.Errorf("key %v is lost", k); entries[k.String()].IsValid() {
				err = sameValue(wf.MapValue(), rf.MapValue(), v, entries[k.String()])
			}
			return err == nil
		})
		return err
	}
	if wf.IsMap() || rf.IsMap() { // entries come in any order, so only their number is compared
		if was, is := count(written, wf), count(read, rf); was != is {
			return fmt.Errorf("%d values became %d", was, is)
		}
		return nil
	}
	singular := !wf.IsList() && !rf.IsList() && wf.Message() == nil && rf.Message() == nil
	if was, is := count(written, wf), count(read, rf); was != is && !singular {
		return fmt.Errorf("%d values became %d", was, is)
	}
	at := func(m record, f field, i int) value {
		if f.IsList() {
			return m.Get(f).List().Get(i)
		}
		return m.Get(f)
	}
	for i := 0; err == nil && (i < count(written, wf) || i == 0 && singular); i++ {
		err = sameValue(wf, rf, at(written, wf, i), at(read, rf, i))
	}
	return err
}

func count(m record, f field) int {
	switch {
	case f.IsMap():
		return m.Get(f).Map().Len()
	case f.IsList():
		return m.Get(f).List().Len()
	case m.Has(f):
		return 1
	}
	return 0
}

func sameValue(wf, rf field, w, r value) error {
	if wf.Message() != nil && rf.Message() != nil {
		return sameRecord(w.Message(), r.Message())
	}
	if wf.Message() != nil && rf.Kind() == protoreflect.BytesKind {
		again := dynamicpb.NewMessage(wf.Message())
		if err := proto.Unmarshal(r.Bytes(), again); err != nil {
			return err
		}
		return sameRecord(w.Message(), again)
	}
	if e := rf.Enum(); e != nil {
		if e.IsClosed() && e.Values().ByNumber(r.Enum()) == nil {
			return fmt.Errorf("the closed enum lacks %v", r)
		}
		if wf.Enum() != nil {
			if named := wf.Enum().Values().ByNumber(w.Enum()); named != nil {
				if twin := e.Values().ByName(named.Name()); twin != nil && twin.Number() != r.Enum() {
					return fmt.Errorf("%s became another value", named.Name())
				}
			}
		}
	}
	if plain(w) != plain(r) {
		return fmt.Errorf("%v became %v", w, r)
	}
	return nil
}

func plain(v value) string {
	switch v := v.Interface().(type) {
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	case string, []byte:
		return fmt.Sprintf("%q", v)
	}
	return v.String()
}
