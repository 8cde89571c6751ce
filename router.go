package weir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/handles"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// UnmatchedResource counts the requests that have no route, and that no rule's
// pattern describes.
const UnmatchedResource = "(unmatched)"

// Request is what rules see of an HTTP request. It is plain data.
type Request struct {
	// Route is the router's name for the request, such as "GET /users/{id}", or "".
	Route   string
	Routing rule.Routing
	Method  string
	// Host is in lower case, without a port.
	Host string
	// Path and RawPath are those of a url.URL.
	Path, RawPath string
	// Sent is the escaped path that the client sent, if a handler has since stripped
	// or rewritten it.
	Sent string
	// Preflight marks a CORS preflight, which a browser sends with no credentials.
	// A hotspot rule whose param it lacks counts it by "ip".
	Preflight bool
	// Passes counts the [ServerContext]s around the call that serve this same request.
	Passes int
}

// wholePath is the path by which an operator knows the request.
func (r *Request) wholePath() string { return cmp.Or(r.Sent, r.Path) }

// RouterOptions configures a [Router]. The zero value is ready.
type RouterOptions struct {
	// Prefix stands before each route, and only patterns that allow for it match.
	Prefix string
	// IgnoreCase matches paths in any case.
	IgnoreCase bool
	// Serves reports whether a route serves a path under a method, or under any if that
	// is "", and whether it can tell. The guard warns at once of a rule that no route can
	// match. Of any other that it cannot vouch for, it warns when no request has matched.
	Serves func(method, host, path string) (served, known bool)
}

// Router is how an HTTP adapter enters a guard. It holds a request to the rules on
// its route's name, and to those on its method and path. It is safe for concurrent
// use, and its memory is linear in the rules. Get one from [Guard.Router].
type Router struct {
	guard  *Guard
	opts   RouterOptions
	routes *handles.Cache[*Resource]
	index  atomic.Pointer[routerIndex]

	firstHiddenPath atomic.Pointer[string]
	warnedOfHidden  atomic.Bool
	addresses       clientaddr.Sampler
}

// routerIndex is a rule set as one router sees it.
type routerIndex struct {
	*ruleSet
	paths      *pattern.Paths
	forces     uint64 // Guard.forces when it was made
	selections selectionCache
	review     review
}

// Router returns a router for one adapter.
func (g *Guard) Router(opts RouterOptions) *Router {
	g.routers.add(opts.Prefix, 1)
	return g.newRouter(opts)
}

func (g *Guard) newRouter(opts RouterOptions) *Router {
	return &Router{guard: g, opts: opts, routes: handles.New(g.Resource, opts.Prefix)}
}

func (r *Router) current() *routerIndex {
	rs, forces, old := r.guard.rules.Load(), r.guard.forces.Load(), r.index.Load()
	if old != nil && old.ruleSet == rs && old.forces == forces {
		return old
	}
	index := &routerIndex{ruleSet: rs, paths: rs.paths(r.opts.Prefix, r.opts.IgnoreCase), forces: forces, selections: newSelectionCache(len(rs.defs))}
	index.review.since = r.guard.clock.Now()
	if r.index.CompareAndSwap(old, index) {
		r.warnOfUnservedRules(index)
	}
	return index
}

// WantsHost reports whether a rule names a host, so that [Request.Host] is needed.
func (r *Router) WantsHost() bool { return r.current().paths.HasHosts() }

// These size the buffers that keep a request off the heap.
const (
	usualRules   = 8
	usualOptions = 4
)

// Entry is [Guard.Entry] for a request. It calls param for each param that the
// request's rules want, which returns the zero option for a name it does not know.
func (r *Router) Entry(ctx context.Context, req *Request, param func(name string) CallOption, opts ...CallOption) (Entry, error) {
	var buf [usualOptions]CallOption
	for {
		m := match{Request: *req, routerIndex: r.current(), router: r}
		var key selectionKey
		var sel *selection
		cacheable := m.key(&key)
		if cacheable {
			sel = m.selections.get(&key)
		}
		if sel == nil {
			sel = new(m.choose(ctx, param, opts))
			if sel.plan == nil {
				continue
			}
			if cacheable && m.mayCache(sel) {
				m.selections.put(&key, sel)
			}
		}
		if sel.hidden != nil {
			r.warnOfHiddenRoutes(req.Path, sel.hidden)
		}
		p, all := sel.plan, buf[:0]
		for _, name := range p.params {
			all = append(all, param(name))
			if name == clientaddr.Param && (p.checksAddress || r.addresses.Picks()) {
				all = append(all, param(clientaddr.UnverifiedParam))
			}
		}
		all = append(all, opts...)
		if p.hasOwnParams {
			all = m.appendOwnParams(ctx, all, sel)
		}
		entry, err := r.guard.enter(ctx, nil, sel.resource, &routed{p, r.opts.Prefix, req.Method, req.wholePath()}, all)
		if err == nil && !m.review.done.Load() {
			r.countForReview(m.routerIndex, entry.call.Now)
		}
		if err == nil || !errors.Is(err, errStale) {
			return entry, err
		}
	}
}

// routed is a request, and the plan that a router chose for it.
type routed struct {
	plan                 *plan
	prefix, method, path string
}

// enterAtPath serves a call that has [AtPath].
func (g *Guard) enterAtPath(ctx context.Context, resource string, opts []CallOption) (Entry, error) {
	req := Request{Route: resource}
	opts = slices.DeleteFunc(slices.Clone(opts), func(o CallOption) bool {
		if o.kind == optionPath {
			req.Method, req.Path = o.name, o.value
		}
		return o.kind == optionPath
	})
	param := func(name string) CallOption {
		if name == field.MethodParam {
			return Param(name, strings.ToUpper(req.Method))
		}
		return CallOption{}
	}
	return g.pathRouter().Entry(ctx, &req, param, opts...)
}
