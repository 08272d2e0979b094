package formats

import (
	"strings"
	"testing"
)

func TestFormats(t *testing.T) {
	long := strings.Repeat("x", 63)
	for name, c := range map[string]struct{ valid, invalid []string }{
		"uri": {
			[]string{"https://u:p@shop.test:8443/a%20b?q=/?#top", "urn:isbn:1", "file:///x", "s3://[fd00::7]", "x://[v7.a]/", "a:", "http://300.1.1.1"},
			[]string{"http://example.com/a b", "/x", "http://h/é", "http://h/%2", "http://h:p/", "http://h/#a#b", "http://[fd00::7%25eth0]", "http://[1]", "x:/[::1]", "http://h\n"},
		},
		"uri-reference": {[]string{"", "../a:b", "//h", "?q", "#f", "a@b"}, []string{"a b", "7:a", "{x}", "//a@b@c"}},
		"iri":           {[]string{"https://bücher.test/é?\ue000"}, []string{"é", "https://h/\ue000", "https://h/ é"}},
		"iri-reference": {[]string{"é/ü"}, []string{"é ü"}},
		"uri-template":  {[]string{"/x{?q}", "{+base}/x{/ids*}{#part:3}"}, []string{"/x{", "/x{}", "/x {q}", "{a:0}"}},
		"email": {
			[]string{"Ann.Lee+x@Shop.test", `"a\"@ b"@shop.test`, "a@[192.0.2.1]", "a@[IPv6:fd00::7]", "root@localhost", long + "x@shop.test"},
			[]string{"@example.com", "a@", "a", "a..b@c", "Ann <a@b>", "é@shop.test", "a@b_c", "a@[fd00::7]", "a@[192.0.2.1", long + "xx@shop.test", "\"\n\"@c"},
		},
		"idn-email": {[]string{"é@bücher.test", "a@bu\u0308cher.test"}, []string{"@bücher.test", "é@☃.test"}},
		"hostname": {
			[]string{"Shop.test", "r3--sn.test", "xn--bcher-kva.test", long},
			[]string{"", "shop.test.", "a_b", "-a", "bücher.test", "xn--a", "xn--shop-", long + "x", strings.Repeat(long+".", 3) + long},
		},
		"idn-hostname": {[]string{"Bücher.test", "straße。test", "col·legi.test", "שלום.test"}, []string{"☃.test", "a·b", "Ü.test", "1.שלום", "é_a", "\u0301a"}},
		"ipv4":         {[]string{"192.0.2.1"}, []string{"192.0.2.+1", "192.0.2.01", "::1"}},
		"time":         {[]string{"07:00:00.5z", "00:59:60.5+01:00", "23:59:60z"}, []string{"+7:00:00Z", "07:00:00", "07:00:00+-0:00", "23:59:60+01:00"}},
		"date-time":    {[]string{"2024-02-29t07:00:00-05:00"}, []string{"2023-02-29T07:00:00Z", "2024-02-29 07:00:00Z", "2024-02-29T07:+0:00Z"}},
		"duration":     {[]string{"P3W", "P1Y0M2DT3H", "PT5M"}, []string{"P", "P1Y2D", "P1DT", "PT1.5S"}},
	} {
		for want, texts := range map[bool][]string{true: c.valid, false: c.invalid} {
			for _, text := range texts {
				if got := checks()[name](text); got != want {
					t.Errorf("%q as %s: got %t", text, name, got)
				}
			}
		}
	}
}
