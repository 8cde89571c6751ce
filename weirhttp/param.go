package weirhttp

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/pattern"
)

// param has no value if the request lacks it, or it is not an HTTP one.
func (c *config) param(r *http.Request, route, name string) weir.CallOption {
	if read := c.params[name]; read != nil {
		return weir.Param(name, read(r))
	}
	switch name {
	case "ip":
		return weir.Param(name, c.clientIP(r))
	case "host":
		return weir.Param(name, hostOf(r))
	}
	var values []string
	switch from, key, _ := strings.Cut(name, ":"); strings.ToLower(from) {
	case "header":
		if strings.EqualFold(key, "host") {
			return weir.Param(name, hostOf(r)) // the server moves it out of the header
		}
		values = r.Header.Values(key)
	case "query":
		values = r.URL.Query()[key]
	case "cookie":
		for _, cookie := range r.CookiesNamed(key) {
			values = append(values, cookie.Value)
		}
	case "path":
		value := r.PathValue(key)
		for template := range pattern.Templates(route) {
			value = cmp.Or(value, pathValue(template, r.URL.EscapedPath(), key))
		}
		return weir.Param(name, value)
	}
	return weir.ParamValues(name, values)
}

func hostOf(r *http.Request) string { return hostname(&url.URL{Host: r.Host}) }

func hostname(u *url.URL) string { return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")) }

// pathValue finds a wildcard's value as ServeMux does, which fills in PathValue
// only once it is serving the request.
func pathValue(template, path, key string) string {
	_, template, more := strings.Cut(template, "/")
	path = strings.TrimPrefix(path, "/")
	for more {
		var wildcard string
		wildcard, template, more = strings.Cut(template, "/")
		segment, rest, _ := strings.Cut(path, "/")
		if name, ok := strings.CutPrefix(wildcard, "{"); ok {
			switch tail, _ := strings.CutPrefix(name, key); {
			case len(tail) == len(name):
			case tail == "}":
				return unescape(segment)
			case tail == "...}":
				return unescape(path)
			}
		}
		path = rest
	}
	return ""
}

// unescape cannot fail on a part of an EscapedPath.
func unescape(s string) string {
	value, _ := url.PathUnescape(s)
	return value
}
