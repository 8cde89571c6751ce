package gateway

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/a/../b", "//a/%2e/b/", "/a%2F..%2Fb", `/a\..;/%252e`, "/%25%32%65"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI("/" + target)
		if err != nil {
			return
		}
		sent := withResolvedPath(&http.Request{URL: u}).URL
		escaped := sent.EscapedPath()
		require.Equal(t, path.Clean(escaped), "/"+strings.Trim(escaped, "/"))
		require.Equal(t, escaped, withResolvedPath(&http.Request{URL: sent}).URL.EscapedPath())
		if _, _, climbs := readings(sent); !climbs {
			require.NotContains(t, strings.Split(sent.Path, "/"), "..")
		}
	})
}

// The guard must find for a name just the patterns that the request matches.
func FuzzName(f *testing.F) {
	f.Add("/api/*,*.json,GET /a*,* /api/*,/*/v/*,*", "api/v/1.json")
	f.Add("/a,GET /a,*a", "a")
	f.Add("/a*a,/a*/*,(*,/{x}", "aba")
	f.Fuzz(func(t *testing.T, patterns, path string) {
		if !utf8.ValidString(patterns) {
			return
		}
		table := newRoutes(0, slices.DeleteFunc(strings.Split(patterns, ","), func(p string) bool { return p == "" }))
		matched := table.match(nil, "GET", "/"+path)
		found := table.found(table.name(matched, "GET", "/"+path))
		if !strings.ContainsAny(patterns+path, "[]") && !slices.ContainsFunc(table.all, func(r route) bool { return r.template != nil && !strings.Contains(r.text, "/") }) {
			require.Subset(t, found, matched)
		}
		if !strings.Contains(patterns, "{") {
			require.ElementsMatch(t, matched, found)
		}
	})
}
