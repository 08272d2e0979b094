package work

import "testing"

func TestAWrongPresumptionIsForgotten(t *testing.T) {
	// Each node is bad if it leads to c. On the way from a, b is first judged while a is presumed good.
	edges := map[string][]string{"a": {"b", "c"}, "b": {"a"}, "d": {"d"}}
	var memo Memo[string, bool]
	var bad func(node string) bool
	bad = func(node string) bool {
		return memo.Answer(node, func() (bool, bool) {
			found := node == "c"
			for _, next := range edges[node] {
				found = bad(next) || found
			}
			return found, !found
		})
	}
	if a, b, d := bad("a"), bad("b"), bad("d"); !a || !b || d {
		t.Errorf("a, b and d are bad: %t, %t, %t", a, b, d)
	}
}
