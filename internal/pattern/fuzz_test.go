package pattern

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/rule"
)

// FuzzTemplate holds that a pattern in which Flaw finds nothing matches its own example.
func FuzzTemplate(f *testing.F) {
	for _, p := range []string{"/a/{x}/b", "GET shop.test/a/{x...}", "/a/:id/{$}", "POST /v{n}.json", "/a%2Fb/", "get /a", "/a/../b"} {
		f.Add(p)
	}
	f.Fuzz(func(t *testing.T, p string) {
		Wildcard(p, "path:x")
		RoutesOf(p, []string{p, "/a/{x}"})
		template := ParseTemplate(p)
		if Flaw(p) != "" || template == nil || !utf8.ValidString(p) {
			return
		}
		method, host, path, ok := template.Example()
		if ok {
			r := &Request{Routing: rule.Hidden, Method: method, Host: host, Path: path}
			require.Len(t, setOf(p).Paths("", false).Match(nil, Name{}, r), 1, "%+v", r)
		}
	})
}
