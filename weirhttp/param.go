package weirhttp

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/pattern"
)

// param has no value if the request lacks it, and is the zero option if no request
// on this route could have it.
func (c *config) param(r *http.Request, route, name string) weir.CallOption {
	if read := c.params[name]; read != nil {
		return weir.Param(name, read(r))
	}
	switch name {
	case clientaddr.Param:
		return weir.Param(name, c.clientIP(r))
	case clientaddr.UnverifiedParam:
		return weir.Param(name, c.unverifiedIPs(r))
	case field.HostParam:
		return weir.Param(name, hostOf(r))
	case field.MethodParam:
		// Some servers take "post" for POST, and a client takes "" for GET.
		return weir.Param(name, strings.ToUpper(cmp.Or(r.Method, http.MethodGet)))
	}
	var values []string
	switch from, key, _ := strings.Cut(name, ":"); strings.ToLower(from) {
	case "header":
		if strings.EqualFold(key, "host") {
			return weir.Param(name, hostOf(r)) // the server moves it out of the header
		}
		values = field.CanonicalValues(name, r.Header.Values(key))
	case "query":
		values = r.URL.Query()[key]
	case "cookie":
		for _, cookie := range r.CookiesNamed(key) {
			values = append(values, cookie.Value)
		}
	case "path":
		return c.pathParam(r, route, name, key)
	default:
		return weir.CallOption{}
	}
	return weir.ParamValues(name, values)
}

// pathParam reads a wildcard of the router's. ServeMux fills in PathValue only once
// it is serving the request.
func (c *config) pathParam(r *http.Request, route, name, key string) weir.CallOption {
	if value := r.PathValue(key); value != "" {
		return weir.Param(name, value)
	}
	if pattern.Wildcard(route, name) == "" {
		return weir.CallOption{}
	}
	return weir.Param(name, c.templates.Get(route).Value(key, &pattern.Request{Path: r.URL.Path, RawPath: r.URL.RawPath}))
}

// appendOptions adds what the program's functions say of a request.
func (c *config) appendOptions(opts []weir.CallOption, r *http.Request) []weir.CallOption {
	if c.priority != nil {
		opts = append(opts, weir.AtPriority(c.priority(r)))
	}
	if c.cost != nil {
		opts = append(opts, weir.Cost(c.cost(r)))
	}
	return opts
}

func hostOf(r *http.Request) string { return hostname(&url.URL{Host: r.Host}) }

func hostname(u *url.URL) string { return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")) }
