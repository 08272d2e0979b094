package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"orders-*", "orders-value", true},
		{"orders-*", "my-orders-value", false},
		{"*.proto", "shop/money.proto", true},
		{"shop?money.proto", "shop/money.proto", true},
		{"зака?-*", "заказ-value", true},
		{"a[1]", "a[1]", true},
		{"a[1]", "a1", false},
		{`a\b`, `a\b`, true},
		{":.eu:*", ":.eu:orders-value", true},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}
