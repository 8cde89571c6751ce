package weir

import (
	"fmt"
	"strings"
	"sync"
)

// routerCount counts a guard's routers by their prefix. The zero value is ready.
type routerCount struct {
	mu       sync.Mutex
	byPrefix map[string]int
}

func (c *routerCount) add(prefix string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPrefix == nil {
		c.byPrefix = map[string]int{}
	}
	c.byPrefix[prefix] += n
	return c.byPrefix[prefix]
}

// warnOfUnservedRules asks the router about each new rule on a path.
func (r *Router) warnOfUnservedRules(index *routerIndex) {
	g := r.guard
	if r.opts.Serves == nil || g.routers.add(r.opts.Prefix, 0) > 1 {
		return // another router may serve it
	}
	for i, d := range index.defs {
		template := index.paths.Template(i)
		if template == nil || d.Disabled || d.onlyShutsOut() {
			continue
		}
		method, host, path, ok := template.Example()
		if !ok || isGRPCMethod(method, path) || d.probed.Swap(true) {
			continue
		}
		served, known := r.opts.Serves(method, host, path)
		d.routeKnown.Store(known)
		if served || !known {
			continue
		}
		g.Warn(Warning{
			Code: warnNoRoute, Rule: d.id,
			Problem: fmt.Sprintf("no route of the ServeMux serves %q, so the rule guards no handler", d.Resource),
			Fix:     "check its method and its spelling against the routes",
		})
	}
}

// isGRPCMethod spots a name such as "/shop.Orders/Create".
func isGRPCMethod(method, path string) bool {
	service, name, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return method == "" && name != "" && !strings.Contains(name, "/") && (strings.Contains(service, ".") || service != strings.ToLower(service))
}

// warnOfHiddenRoutes waits for a second path, as a lone handler hides nothing.
func (r *Router) warnOfHiddenRoutes(path string, d *definition) {
	if r.warnedOfHidden.Load() {
		return
	}
	first := r.firstHiddenPath.Load()
	if first == nil {
		r.firstHiddenPath.CompareAndSwap(nil, new(strings.Clone(path)))
	}
	if first == nil || *first == path {
		return
	}
	r.warnedOfHidden.Store(true)
	r.guard.Warn(Warning{
		Code: warnHiddenMux,
		Problem: fmt.Sprintf("the middleware cannot see the routes behind it, so a rule such as the one on %q "+
			"has one limit for all its routes, or a breaker for each path", d.Resource),
		Fix: "give weirhttp.Middleware the option WithMux or WithResource, or WithoutRoutes if no router is behind it",
	})
}

// withdrawDisproved drops the warning of a rule that has met calls after all, as on
// a host of its own.
func (g *Guard) withdrawDisproved(rs *ruleSet) {
	g.warnings.Withdraw(func(w Warning) bool {
		d := rs.byID[w.Rule]
		return (w.Code == warnNoRoute || w.Code == warnNoRequests) && d != nil && d.met.Load()
	})
}
