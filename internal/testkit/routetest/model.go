// Package routetest holds an arrangement of routers to a plain model of which
// rules a request meets. The model is a regular expression for each pattern, and
// shares no code with the matcher.
package routetest

import (
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Host is the host of every request.
const Host = "shop.test"

// Route is one route of an application, in the syntax of ServeMux.
type Route struct {
	Method string
	// Group is the first segment, such as "/api", and Rest the others.
	Group, Rest string
}

// Groups returns the first segments that paths have.
func Groups() []string { return []string{"/api", "/v1", "/admin"} }

type request struct{ method, path string }

type scope struct {
	resource string
	except   []string
}

// meets is the model. It takes the path as it is and cleaned, and also with its first
// segment stripped if the arrangement shows it so to the middleware.
func (s scope) meets(r request, stripped bool) bool {
	for _, p := range []string{r.path, path.Clean(r.path)} {
		matches := func(pattern string) bool {
			_, rest, _ := strings.Cut(p[1:], "/")
			return matches(pattern, r.method, p) || stripped && matches(pattern, r.method, "/"+rest)
		}
		if matches(s.resource) && !slices.ContainsFunc(s.except, matches) {
			return true
		}
	}
	return false
}

func matches(pattern, method, path string) bool {
	if wanted, rest, ok := strings.Cut(pattern, " "); ok {
		return (wanted == method || wanted == "GET" && method == "HEAD") && matches(rest, method, path)
	}
	expression := toExpression.Replace(strings.TrimPrefix(pattern, Host))
	compiled, ok := expressions.Load(expression)
	if !ok {
		compiled, _ = expressions.LoadOrStore(expression, regexp.MustCompile("^"+expression+"$"))
	}
	return compiled.(*regexp.Regexp).MatchString(path)
}

var (
	toExpression = strings.NewReplacer(".", `\.`, "*", ".*", "{id}", "[^/]+")
	expressions  sync.Map
)

// generator draws routes, rules and requests from few words, so that they often overlap.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) routes() (routes []Route) {
	for _, group := range Groups() {
		for _, rest := range []string{"/users", "/users/me", "/users/{name}", "/users/{name}/posts", "/a.json"} {
			for _, method := range []string{"GET", "POST"} {
				if g.IntN(3) > 0 {
					routes = append(routes, Route{method, group, rest})
				}
			}
		}
	}
	return routes
}

func (g generator) request() request {
	return request{pick(g, "GET", "GET", "POST", "HEAD"), pick(g, Groups()...) + pick(g, "/users", "/users/me", "/users/7", "/users/7/posts", "/a.json", "/none")}
}

func (g generator) pattern() string {
	p := pick(g, "/api", "/v1", "/admin", "/v*", "/a*", "/{id}", "*", Host+"/api") +
		pick(g, "/*", "/users", "/users*", "/users/me", "/users/7", "/users/{id}", "/users/*", "/*/posts", "/{id}/7/posts", "/{id}.json", "*.json")
	return pick(g, "", "", "GET ", "POST ") + pick(g, p, p, p, p, p, "*")
}

func (g generator) scope() scope {
	s := scope{resource: g.pattern()}
	if g.IntN(3) == 0 {
		s.except = []string{g.pattern()}
	}
	return s
}
