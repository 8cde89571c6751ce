package gateway

import (
	"net/http"
	"net/url"
	"strings"
)

// withoutDotSegments resolves "." and ".." as RFC 3986 does, so that no request
// climbs out of the upstream's base path. It also makes one slash of several at the
// start, where some servers would read a host. The rest is left as it was sent.
func withoutDotSegments(r *http.Request) *http.Request {
	if p := r.URL.Path; p != "" && !strings.Contains(p, "/.") && !strings.HasPrefix(p, "//") {
		return r
	}
	var kept []string
	segments := strings.Split(r.URL.EscapedPath(), "/")
	for i, segment := range segments {
		meaning, _ := url.PathUnescape(segment) // an EscapedPath is valid
		if meaning == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if meaning != "." && meaning != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	target := *r.URL
	target.RawPath = "/" + strings.TrimLeft(strings.Join(kept, "/"), "/")
	target.Path, _ = url.PathUnescape(target.RawPath)
	r = r.WithContext(r.Context())
	r.URL, r.RequestURI = &target, target.RequestURI()
	return r
}
