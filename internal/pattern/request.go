package pattern

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir-go/weir/rule"
)

// Request is what patterns see of an HTTP request. It mirrors weir.Request, which
// describes the fields.
type Request struct {
	Route         string
	Routing       rule.Routing
	Method        string
	Host          string
	Path, RawPath string
	Sent          string
	Preflight     bool
	Passes        int
}

// reading is one way to take a request's path, and the path that was sent if that
// is another. In either, "%2F" is a slash that does not end a segment.
type reading struct{ path, sent string }

func (v reading) apply(step func(string) string) reading {
	if v.sent == "" {
		return reading{path: step(v.path)}
	}
	return reading{step(v.path), step(v.sent)}
}

// A path can have so many readings only if it was made to.
const (
	maxReadings     = 32
	maxReadingBytes = 256 << 10
	goReadings      = 4 // always kept: escaped slashes decoded or not, and cleaned or not
)

// readings appends each way in which a server might take the request to an empty
// slice. The first is that of ServeMux. It reports false if it left some out.
func (r *Request) readings(all []reading) (_ []reading, complete bool) {
	first := reading{r.Path, r.Sent}
	if r.RawPath == "" && isPlain(r.Path) && (r.Sent == "" || isPlain(r.Sent)) {
		return append(all, first), true
	}
	escaped := reading{(&url.URL{Path: r.Path, RawPath: r.RawPath}).EscapedPath(), r.Sent}.apply(rooted)
	decoded := escaped.apply(unescape)
	all = append(all, escaped.apply(unescapeSegments))
	add := func(v reading) {
		if !slices.Contains(all, v) {
			all = append(all, v)
		}
	}
	add(decoded)
	add(all[0].apply(clean))
	add(decoded.apply(clean))
	// Servers take these steps in any order, or leave them out.
	steps := [...]func(string) string{clean, unescape, dropParameters, turnBackslashes}
	most := min(maxReadings, max(goReadings, maxReadingBytes/len(escaped.path+escaped.sent)))
	for i := 0; i < len(all); i++ {
		for _, step := range steps {
			add(all[i].apply(step))
			if len(all) > most {
				return all[:most], false
			}
		}
	}
	return all, true
}

// isPlain reports whether all servers take a decoded path in one way.
func isPlain(path string) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '%', ';', '\\':
			return false
		case '/':
			if path[i-1] == '/' {
				return false
			}
		case '.':
			if path[i-1] == '/' && (i+1 == len(path) || path[i+1] == '/' || path[i+1] == '.') {
				return false
			}
		}
	}
	return true
}

// Unreadable reports whether there is no telling where a server would take the
// request: it has too many readings or a NUL, or one of them has a "..".
func (r *Request) Unreadable() bool {
	var buf [goReadings]reading
	all, complete := r.readings(buf[:0])
	return !complete || climbs(all) || slices.ContainsFunc(all, func(v reading) bool { return strings.Contains(v.path, "\x00") })
}

func climbs(all []reading) bool {
	return slices.ContainsFunc(all, func(v reading) bool { return strings.Contains(v.path, "/../") || strings.HasSuffix(v.path, "/..") })
}

func rooted(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/" + path
}

func turnBackslashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

// dropParameters takes ";name=value" off each segment, as servlet containers do.
func dropParameters(path string) string {
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// clean resolves ".", ".." and "//", and keeps a final slash.
func clean(p string) string {
	cleaned := path.Clean(p)
	if cleaned != "/" && (strings.HasSuffix(p, "/") || strings.HasSuffix(p, "/.") || strings.HasSuffix(p, "/..")) {
		return cleaned + "/"
	}
	return cleaned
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

const escapedSlash = "%2F"

// unescapeSegments is unescape for all but slashes.
func unescapeSegments(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i] = strings.ReplaceAll(unescape(segments[i]), "/", escapedSlash)
	}
	return strings.Join(segments, "/")
}
