package gateway

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxDecodings is how many layers of percent-escapes a path may have.
const maxDecodings = 3

// withResolvedPath resolves ".", ".." and "//", so that the upstream is sent the
// path that the rules were held against. It keeps the escapes of the rest.
func withResolvedPath(r *http.Request) *http.Request {
	if p := r.URL.Path; p != "" && !strings.Contains(p, "/.") && !strings.Contains(p, "//") {
		return r
	}
	target := *r.URL
	target.RawPath = resolve(strings.Split(r.URL.EscapedPath(), "/"), unescape)
	target.Path = unescape(target.RawPath)
	r = r.WithContext(r.Context())
	r.URL = &target
	return r
}

// resolve joins segments into a clean path that keeps a final slash.
func resolve(segments []string, meaning func(string) string) string {
	kept := make([]string, 1, len(segments)+1)
	isFolder := true
	for _, segment := range segments {
		switch meaning(segment) {
		case "..":
			kept, isFolder = kept[:max(1, len(kept)-1)], true
		case ".", "":
			isFolder = true
		default:
			kept, isFolder = append(kept, segment), false
		}
	}
	if isFolder {
		kept = append(kept, "")
	}
	return strings.Join(kept, "/")
}

// unescape decodes each valid escape, and leaves a stray % as it is.
func unescape(s string) string {
	parts := strings.Split(s, "%")
	for i, part := range parts[1:] {
		hex := part[:min(2, len(part))]
		if decoded, err := url.PathUnescape("%" + hex); err == nil {
			parts[i+1] = decoded + part[2:]
		} else {
			parts[i+1] = "%" + part
		}
	}
	return strings.Join(parts, "")
}

// readings returns a resolved path as the strictest server takes it, and as the
// loosest does: one that decodes it again, takes %2F and \ for a slash, and drops
// ";parameters". climbs says that there is no telling, as when the second finds
// a ".." that the first does not.
func readings(u *url.URL) (strict, loose string, climbs bool) {
	if u.RawPath == "" && !strings.ContainsAny(u.Path, "%\\;\x00") {
		return u.Path, u.Path, false
	}
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		segments[i] = strings.ReplaceAll(unescape(segment), "/", "%2F")
	}
	strict, loose = strings.Join(segments, "/"), u.Path
	for range maxDecodings - 1 {
		loose = unescape(loose)
	}
	climbs = loose != unescape(loose) || strings.Contains(loose, "\x00")
	segments = strings.Split(strings.ReplaceAll(loose, `\`, "/"), "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strict, resolve(segments, strings.Clone), climbs || slices.Contains(segments, "..")
}
