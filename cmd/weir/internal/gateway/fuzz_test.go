package gateway

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/pattern"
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
		sent := withoutDotSegments(&http.Request{URL: u}).URL
		escaped := sent.EscapedPath()
		require.NotContains(t, strings.Split(escaped, "/"), "..")
		require.Regexp(t, `^/($|[^/])`, escaped)
		require.Equal(t, escaped, withoutDotSegments(&http.Request{URL: sent}).URL.EscapedPath())
		if req := (pattern.Request{Path: sent.Path, RawPath: sent.RawPath}); !req.Unreadable() {
			require.NotContains(t, strings.Split(sent.Path, "/"), "..")
		}
	})
}
