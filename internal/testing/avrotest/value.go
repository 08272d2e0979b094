package avrotest

import (
	"math"
	"math/big"

	"pgregory.net/rapid"
)

const someUUID = "123e4567-e89b-42d3-a456-426614174000"

// Unwrap returns the branch and the content of a union's wrapped value. Any other type and value stay as they are.
func (s *Type) Unwrap(v any) (*Type, any) {
	if s.Kind != "union" {
		return s, v
	}
	wrapper, _ := v.(object)
	for tag, content := range wrapper {
		return s.branch(tag), content
	}
	return s.branch("null"), nil
}

func (s *Type) value(t *rapid.T, depth int) any {
	count := 0
	if depth > 40 {
		t.Skip("the value does not end")
	} else if depth < 6 && s.Items != nil {
		count = pick(t, []int{1, 2, 0})
	}
	members := object{}
	switch s.Kind {
	case "union":
		branch := pick(t, s.Branches)
		if branch.Kind == "null" || depth > 6 && s.branch("null") != nil {
			return nil
		}
		members[branch.tag()] = branch.value(t, depth+1)
	case "record":
		for _, f := range s.Fields {
			members[f.Name] = f.Type.value(t, depth+1)
		}
	case "map":
		for _, key := range []string{"k", "l"}[:count] {
			members[key] = s.Items.value(t, depth+1)
		}
	case "array":
		items := make([]any, count)
		for i := range items {
			items[i] = s.Items.value(t, depth+1)
		}
		return items
	default:
		return s.scalar(t)
	}
	return members
}

func (s *Type) scalar(t *rapid.T) any {
	switch s.Logical {
	case "":
	case "uuid":
		return someUUID
	case "decimal":
		most := int64(math.Pow10(s.Precision)) - 1
		return big.NewRat(pick(t, []int64{most, -most, 0, 128}), int64(math.Pow10(s.Scale)))
	default:
		return pick(t, []int32{19000, 0, 1})
	}
	switch s.Kind {
	case "boolean":
		return coin(t)
	case "int":
		return pick(t, []int32{math.MaxInt32, math.MinInt32, 0, -1})
	case "long":
		return pick(t, []int64{math.MaxInt64, math.MinInt64, 0, 300})
	case "float":
		return pick(t, []float32{0.1, math.MaxFloat32, -2})
	case "double":
		return pick(t, []float64{0.1, math.MaxFloat64, -2})
	case "string":
		return pick(t, []string{"né", "", "\"\n"})
	case "bytes":
		return pick(t, [][]byte{{0xff, 0}, {}, {'a'}})
	case "fixed":
		return rapid.SliceOfN(rapid.Byte(), s.Size, s.Size).Draw(t, "fixed")
	case "enum":
		return pick(t, s.Symbols)
	}
	return nil
}
