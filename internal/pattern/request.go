package pattern

import (
	"iter"
	"path"
	"strings"
)

// RequestNames yields the names under which a server might take a request: its
// cleaned path, with and without a final slash; its path as it is, since ServeMux
// does not resolve dots that were escaped; and HEAD also as GET. The method may
// be empty.
func RequestNames(method, requestPath string) iter.Seq[Name] {
	return func(yield func(Name) bool) {
		if !strings.HasPrefix(requestPath, "/") {
			requestPath = "/" + requestPath
		}
		clean := path.Clean(requestPath)
		routes := [3]string{clean}
		if clean != "/" && (strings.HasSuffix(requestPath, "/") || strings.HasSuffix(requestPath, "/.") || strings.HasSuffix(requestPath, "/..")) {
			routes[1] = clean + "/"
		}
		if requestPath != clean && requestPath != routes[1] {
			routes[2] = requestPath
		}
		for _, route := range routes {
			switch {
			case route == "":
			case method == "":
				if !yield(Name{full: route, route: route}) {
					return
				}
			case !yield(Name{full: method + " " + route, route: route}), method == "HEAD" && !yield(Name{full: "GET " + route, route: route}):
				return
			}
		}
	}
}
