package clientaddr_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/clientaddr"
)

func trusting(ranges, header string) *clientaddr.Proxies {
	return &clientaddr.Proxies{Ranges: []netip.Prefix{netip.MustParsePrefix(ranges)}, Header: header}
}

func TestForwardedIsReadAsRFC7239Says(t *testing.T) {
	for line, want := range map[string]string{
		`for=203.0.113.9;host="x,for=10.0.0.1"`:        "203.0.113.9",
		`host="x;for=10.0.0.1";for=203.0.113.9`:        "203.0.113.9",
		`for=203.0.113.9;host="x\",for=10.0.0.1;a=\""`: "203.0.113.9",
		`for=203.0.113.9;host="x\\"`:                   "203.0.113.9",
		`for="open, for=203.0.113.9`:                   "203.0.113.9",
		`for="203.0.113.9:_port", for=10.0.0.2`:        "203.0.113.9",
		`FOR="[2001:db8::1]:80"`:                       "2001:db8::1",
		`for=203.0.113.9;host=x;for=10.0.0.1`:          "invalid IP",
		`for=_hidden`:                                  "invalid IP",
		`proto=https`:                                  "invalid IP",
	} {
		got := trusting("10.0.0.0/8", clientaddr.Forwarded).Client("10.0.0.1:1", http.Header{"Forwarded": {line}}.Values)
		assert.Equal(t, want, got.String(), line)
	}
}

func TestUnverified(t *testing.T) {
	xff := func(line string) http.Header { return http.Header{"X-Forwarded-For": {line}} }
	none, sidecar := new(clientaddr.Proxies), trusting("127.0.0.0/8", "")
	for name, c := range map[string]struct {
		proxies *clientaddr.Proxies
		peer    string
		header  http.Header
		want    []string
	}{
		"no header":         {none, "10.0.0.1:1", nil, nil},
		"unlisted balancer": {none, "10.0.0.1:1", xff("10.6.6.6, 192.0.2.1"), []string{"192.0.2.1", "10.6.6.6"}},
		"other headers":     {none, "10.0.0.1:1", http.Header{"Forwarded": {"for=192.0.2.1"}, "X-Real-Ip": {"?"}}, []string{"192.0.2.1", "unknown"}},
		"too many hops":     {none, "10.0.0.1:1", xff("192.0.2.1" + strings.Repeat(",10.0.0.1", 40)), []string{"unknown"}},
		"second tier":       {sidecar, "127.0.0.1:1", xff("192.0.2.1, 10.0.0.1"), []string{"192.0.2.1"}},
		"wrong header":      {sidecar, "127.0.0.1:1", http.Header{"X-Real-Ip": {"192.0.2.1"}}, []string{"192.0.2.1"}},
		"insider":           {sidecar, "127.0.0.1:1", xff("10.0.0.7"), nil},
		"office proxy":      {sidecar, "127.0.0.1:1", xff("192.168.0.7, 192.0.2.1"), nil},
	} {
		assert.Equal(t, strings.Join(c.want, " "), c.proxies.Unverified(c.peer, c.header.Values), name)
	}
}

func TestOwner(t *testing.T) {
	for addr, want := range map[string]string{
		"192.0.2.1": "192.0.2.1/32", "2001:db8::1:2": "2001:db8::/64", "64:ff9b::192.0.2.1": "192.0.2.1/32",
		"64:ff9b:1::c000:201": "64:ff9b:1::c000:201/128", "2002:c000:201:7::1": "192.0.2.1/32",
		"2001:0:4136:e378:8000:63bf:3fff:fdd2": "192.0.2.45/32",
	} {
		assert.Equal(t, want, clientaddr.Owner(netip.MustParseAddr(addr), clientaddr.CustomerBits).String(), addr)
	}
}
