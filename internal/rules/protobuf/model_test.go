package protobuf

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A model is a random file: three messages, and two enums.
type model struct {
	proto2   bool
	messages [3][]fieldModel
	enums    [2][]int // the number of each value, whose name is its position; -1 leaves it out
}

type fieldModel struct {
	name, number int
	kind         string
	shape        string // "", optional, required, repeated, unpacked, a oneof's name, or a map's key type
	withDefault  bool
}

var (
	modelKinds = strings.Fields("int32 int64 uint32 uint64 bool E0 E1 sint32 sint64 fixed32 sfixed32 fixed64 sfixed64 float double string bytes M0 M1 M2")
	// Neighbours are alike, so a small step through this list is often a harmless change.
	modelShapes = []string{"required", "", "", "optional", "oneof_a", "oneof_b", "", "repeated", "unpacked", "int32", "int64", "string"}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func near(r *rand.Rand, from []string, now string) string {
	return from[(slices.Index(from, now)+len(from)+r.IntN(5)-2)%len(from)]
}

func randomField(r *rand.Rand, name, number int) fieldModel {
	return fieldModel{name, number, pick(r, modelKinds), pick(r, modelShapes), r.IntN(6) == 0}
}

func randomModel(r *rand.Rand) model {
	m := model{proto2: r.IntN(2) == 0, enums: [2][]int{{0, 1, 2}, {0, 1, 5}}}
	for i := range m.messages {
		for n := range 1 + r.IntN(4) {
			m.messages[i] = append(m.messages[i], randomField(r, n+1, n+1))
		}
	}
	return m
}

// changed returns a copy with one change, which may not compile.
func (m model) changed(r *rand.Rand) model {
	i, e := r.IntN(len(m.messages)), r.IntN(len(m.enums))
	fields := slices.Clone(m.messages[i])
	m.enums[e] = slices.Clone(m.enums[e])
	at := r.IntN(len(fields))
	f, other := &fields[at], &fields[r.IntN(len(fields))]
	switch r.IntN(16) {
	case 0:
		m.proto2 = !m.proto2
	case 1:
		fields = append(fields, randomField(r, 5+r.IntN(3), 5+r.IntN(3)))
	case 2:
		if len(fields) > 1 {
			fields = slices.Delete(fields, at, at+1)
		}
	case 3:
		f.name = 1 + r.IntN(9)
	case 4:
		f.number = 1 + r.IntN(9)
	case 5:
		f.number, other.number = other.number, f.number
	case 6:
		f.withDefault = !f.withDefault
	case 7:
		m.enums[e][r.IntN(len(m.enums[e]))] = r.IntN(8) - 1
	case 8:
		f.shape, other.shape = "oneof_a", "oneof_a"
	case 9:
		f.kind = pick(r, modelKinds)
	case 10:
		f.shape = pick(r, modelShapes)
	case 11, 12:
		f.shape = near(r, modelShapes, f.shape)
	default:
		f.kind = near(r, modelKinds, f.kind)
	}
	m.messages[i] = fields
	return m
}

func (m model) String() string {
	text := proto3
	if m.proto2 {
		text = proto2
	}
	for i, fields := range m.messages {
		groups := map[string]string{}
		for _, f := range fields {
			group := ""
			if strings.HasPrefix(f.shape, "oneof") {
				group = f.shape
			}
			groups[group] += f.text(m.proto2, i)
		}
		text += fmt.Sprintf("\nmessage M%d { %s", i, groups[""])
		for _, oneof := range []string{"oneof_a", "oneof_b"} {
			if groups[oneof] != "" {
				text += fmt.Sprintf("oneof %s { %s} ", oneof, groups[oneof])
			}
		}
		text += "}"
	}
	for i, numbers := range m.enums {
		text += fmt.Sprintf("\nenum E%d { ", i)
		for name, number := range numbers {
			if number >= 0 {
				text += fmt.Sprintf("E%d_%d = %d; ", i, name, number)
			}
		}
		text += "}"
	}
	return text
}

func (f fieldModel) text(proto2 bool, parent int) string {
	kind, option, isNumber := f.kind, "", !strings.ContainsAny(f.kind[:1], "M") && f.kind != "string" && f.kind != "bytes"
	switch shape := f.shape; {
	case shape == "repeated", shape == "unpacked":
		if kind = "repeated " + kind; isNumber {
			option = fmt.Sprintf(" [packed = %t]", shape == "repeated")
		}
	case slices.Contains(modelKinds, shape):
		kind = fmt.Sprintf("map<%s, %s>", shape, kind)
	case strings.HasPrefix(shape, "oneof"):
	case shape == "required" && proto2 && (kind[0] != 'M' || kind > fmt.Sprint("M", parent)): // a required cycle has no value
		kind = "required " + kind
	case shape == "optional", proto2:
		if proto2 && f.withDefault && strings.Contains(kind, "int") {
			option = " [default = 7]"
		}
		kind = "optional " + kind
	}
	return fmt.Sprintf("%s f%d = %d%s; ", kind, f.name, f.number, option)
}
