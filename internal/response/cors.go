package response

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weir-go/weir/rule"
)

const (
	corsPrefix    = "Access-Control-"
	allowOrigin   = corsPrefix + "Allow-Origin"
	exposeHeaders = corsPrefix + "Expose-Headers"
)

// ShareError gives an error that is no refusal, such as a 502, the CORS headers of a default
// response, which may be nil. The rest of that response may be true only of refusals.
func ShareError(h http.Header, r *http.Request, with *rule.Response, status int) {
	if with == nil {
		return
	}
	cors := rule.Response{AllowOrigins: with.AllowOrigins, Headers: maps.Clone(with.Headers)}
	maps.DeleteFunc(cors.Headers, func(name, _ string) bool { return !strings.HasPrefix(name, corsPrefix) && name != "Vary" })
	SetHeaders(h, r, &cors, &Facts{Status: status})
}

// share lets a script from a listed origin read the response, with all the headers
// that it sets. Those that the rules spell out win.
func share(h http.Header, r *http.Request, with *rule.Response) {
	if _, spelled := with.Headers[allowOrigin]; spelled || len(with.AllowOrigins) == 0 {
		return
	}
	h.Add("Vary", "Origin")
	origin := allowedOrigin(with.AllowOrigins, r.Header.Get("Origin"))
	if origin == "" {
		return
	}
	h.Set(allowOrigin, origin)
	if _, spelled := with.Headers[exposeHeaders]; spelled {
		return
	}
	names := []string{"Retry-After", "RateLimit", "RateLimit-Policy"}
	for _, name := range slices.Sorted(maps.Keys(with.Headers)) {
		if h[name] != nil && name != contentType && !strings.HasPrefix(name, corsPrefix) {
			names = append(names, name)
		}
	}
	h.Add(exposeHeaders, strings.Join(names, ", "))
}

// allowedOrigin returns the Access-Control-Allow-Origin for a request's Origin, or "".
func allowedOrigin(allowed []string, origin string) string {
	for _, pattern := range allowed {
		if pattern == "*" || pattern == origin {
			return pattern
		}
		scheme, domain, wild := strings.Cut(pattern, "*")
		rest, hasScheme := strings.CutPrefix(origin, scheme)
		labels, hasDomain := strings.CutSuffix(rest, domain)
		if wild && hasScheme && hasDomain && labels != "" && strings.Trim(labels, hostCharacters) == "" {
			return origin
		}
	}
	return ""
}

const hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_."
