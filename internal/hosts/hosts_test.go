package hosts

import (
	"net/netip"
	"strings"
	"testing"
)

func TestAHostHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Example.ORG.": "example.org", "https://a:b@example.org/c?d": "example.org", "example.org:80": "example.org", "example.org:8080": "example.org:8080",
		"ｅｘａｍｐｌｅ。org。": "example.org", "例子.test": "xn--fsqu00a.test", "r3---a.example.org": "r3---a.example.org", "a_b.test": "a_b.test",
		"::1": "::1", "[0::1]:81": "[::1]:81", "[::ffff:10.0.0.1]": "10.0.0.1", "１０.０.０.１": "10.0.0.1",
	} {
		h, err := Parse(text)
		if again, _ := Parse(h.String()); err != nil || h.String() != want || again.String() != want {
			t.Errorf("%q gave %q, %v", text, h, err)
		}
	}
	for _, text := range []string{"", ".", "。", "*", "a b", "a,b", "a..b", "a:b", "a:65536", "http://", strings.Repeat("a", 64) + ".org"} {
		if h, err := Parse(text); err == nil || !strings.Contains(err.Error(), "write it like example.org") {
			t.Errorf("%q gave %q, %v", text, h, err)
		}
	}
	for want, h := range map[string]Host{"a.org": {"a.org", 443}, "a.org:80": {"a.org", 80}, "[::1]": {"::1", 443}} {
		if got := h.Authority("https"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, test := range []struct{ pattern, covered, others string }{
		{"a.org", "a.org http://a.org https://A.org.", "a.org:22 b.a.org ba.org a.org.b"},
		{"https://a.org/", "a.org:443", "a.org:80"},
		{"*.a.org", "b.a.org c.b.a.org:443", "a.org ba.org b.a.org:22"},
		{"127.0.0.1:8080", "127.0.0.1:8080 localhost:8080", "127.0.0.1 127.0.0.2:8080 a.org:8080"},
		{"192.168.1.0/24", "192.168.1.9:22 [::ffff:192.168.1.9]", "192.168.2.9 a.org"},
		{"a.org/path", "", "a.org"},
	} {
		for want, list := range map[bool]string{true: test.covered, false: test.others} {
			for text := range strings.FieldsSeq(list) {
				if h, err := Parse(text); err != nil || Match(Patterns([]string{test.pattern}), h) != want {
					t.Errorf("%s on %s: want %v (%v)", test.pattern, text, want, err)
				}
			}
		}
	}
}

func TestPrivate(t *testing.T) {
	for want, list := range map[bool]string{
		true: "127.0.0.2 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1 fd00::1 fec0::1%eth0 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::",
		false: "203.0.113.7 172.32.0.1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2001:db8:77::1",
	} {
		for text := range strings.FieldsSeq(list) {
			if Private(netip.MustParseAddr(text)) != want {
				t.Errorf("%s: want %v", text, want)
			}
		}
	}
}
