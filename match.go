package weir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// match works out one request's rules, and the state and params of each.
type match struct {
	Request
	*routerIndex
	router *Router
}

// key fills in a zero key, and reports false for a request that has none.
func (m *match) key(key *selectionKey) bool {
	key.route, key.method, key.routing = m.Route, m.Method, m.Routing
	return m.Passes == 0 && !m.Preflight && m.paths.Classify((*pattern.Request)(&m.Request), &key.class)
}

// mayCache reports whether a selection holds for every request of its key.
func (m *match) mayCache(sel *selection) bool {
	// A client can make up methods without end.
	if !sel.isCurrent() || !pattern.IsStandardMethod(m.Method) || sel.hits != nil && !m.hasOnePath() {
		return false
	}
	return !slices.ContainsFunc(sel.plan.defs, func(d *definition) bool { return d.live.states.forced.byName.Load() != nil })
}

func (m *match) hasOnePath() bool { return m.Sent == "" && !strings.HasSuffix(m.Path, "/") }

// choose returns no plan if the rules have changed meanwhile.
func (m *match) choose(ctx context.Context, param func(string) CallOption, opts []CallOption) (sel selection) {
	var hitsBuf [usualRules]pattern.Hit
	var membersBuf [usualRules]member
	home, resource, hits := m.find(hitsBuf[:0])
	members := membersBuf[:0]
	for i := range hits {
		members = append(members, m.member(&hits[i], resource))
		if d := m.defs[hits[i].Scope]; m.Routing == rule.Hidden && d.wantsRoutes() {
			sel.hidden = d
		}
	}
	if m.Passes > 0 {
		members = m.withoutRepeats(ctx, members, resource, param, opts)
	}
	sel.plan, sel.resource = m.router.guard.planOf(m.ruleSet, home, members, m.Preflight), resource
	if sel.plan != nil && sel.plan.hasOwnParams {
		sel.hits, sel.path = slices.Clone(hits), m.Path
	}
	return sel
}

// find returns the rules that the request meets, and the resource that counts it:
// its route, or failing that the narrowest pattern that describes it. That choice
// depends on other rules, so it decides statistics and never a state.
func (m *match) find(hits []pattern.Hit) (home *plan, resource string, _ []pattern.Hit) {
	var handle *Resource
	var name pattern.Name
	if m.Route != "" {
		handle = m.router.routes.Get(m.Route)
		home = handle.plan()
		name = home.node.matchedName(m.ruleSet, handle.name)
	}
	hits = m.paths.Match(hits, name, (*pattern.Request)(&m.Request))
	if m.hasRoute() {
		return home, handle.name, hits
	}
	handle = m.router.routes.Get(UnmatchedResource)
	narrowest, best := "", 0
	for i := range hits {
		if d := m.defs[hits[i].Scope]; hits[i].Specificity() > best && !d.Disabled {
			narrowest, best = d.Resource, hits[i].Specificity()
		}
	}
	if narrowest != "" {
		return m.router.guard.planFor(narrowest), narrowest, hits
	}
	return handle.plan(), handle.name, hits
}

func (m *match) hasRoute() bool {
	return m.Route != "" && (m.Routing == rule.Routed || m.Routing == rule.Mounted)
}

// member chooses a rule's state from the rule and the request alone.
func (m *match) member(h *pattern.Hit, resource string) member {
	d := m.defs[h.Scope]
	mem := member{rule: int32(h.Scope), ownPath: d.readsPath && h.Template() != nil}
	switch {
	case d.kind.NeedsOwnState && d.live.states.forced.holds(m.Method, m.wholePath()):
		mem.keying = byPath
	case !d.keepsState():
	case d.kind.NeedsOwnState && d.wild && !m.isOneRouteTo(d, resource):
		mem.keying = byPath
	case !m.hasRoute() || !d.wild && !h.ByName:
		mem.keying = byPattern
	}
	return mem
}

// isOneRouteTo reports whether the request's route is known to hide no others, or
// is a mount that the rule spells out.
func (m *match) isOneRouteTo(d *definition, resource string) bool {
	return m.hasRoute() && (m.Routing == rule.Routed || d.Resource == resource || d.Resource == pattern.WithoutMethod(resource))
}

// wantsRoutes reports whether the rule is a limit or a breaker for each route.
func (d *definition) wantsRoutes() bool {
	return d.wild && !d.Disabled && (d.kind.NeedsOwnState || d.limit != nil && !d.limit.Shared)
}

// ownParam is the name under which a param's value goes to one rule alone.
func (d *definition) ownParam(name string) string {
	if i := slices.Index(d.reads, name); i >= 0 {
		return d.ownParams[i]
	}
	return name
}

// appendOwnParams gives each rule the values that only it sees: those of the
// wildcards in its own pattern, and a preflight's key.
func (m *match) appendOwnParams(ctx context.Context, opts []CallOption, sel *selection) []CallOption {
	p, hits := sel.plan, sel.hits
	for _, mem := range p.members {
		d := m.defs[mem.rule]
		if !mem.ownPath && (!p.preflight || !d.keysPreflights()) {
			continue
		}
		at, _ := slices.BinarySearchFunc(hits, int(mem.rule), func(h pattern.Hit, scope int) int { return cmp.Compare(h.Scope, scope) })
		for i, name := range d.reads {
			var o CallOption
			if wildcard := d.wildcards[i]; mem.ownPath && wildcard != "" {
				o = m.pathParam(sel, hits[at], wildcard)
			} else {
				o = resolveParam(ctx, opts, name, true)
			}
			if i < len(d.form.Params) && o.isEmpty() && p.preflight && d.keysPreflights() {
				// No header or cookie can start with a space, so no client can use up this key.
				o = Param(name, " preflight from "+keytable.Group(keytable.AddressParam, findOption(opts, keytable.AddressParam).value))
			}
			o.name = d.ownParams[i]
			opts = append(opts, o)
		}
	}
	return opts
}

func (m *match) pathParam(sel *selection, h pattern.Hit, wildcard string) CallOption {
	if sel.path != m.Path {
		h = h.OnPath(m.Path)
	}
	one, several := h.Values(wildcard, (*pattern.Request)(&m.Request))
	if several != nil {
		return ParamValues(wildcard, several)
	}
	return Param(wildcard, one)
}

// keysPreflights reports whether the rule would put all preflights under one key.
func (d *definition) keysPreflights() bool {
	return d.limit != nil && d.param != "" && !slices.Contains(d.form.Params, keytable.AddressParam) && !d.limit.SkipMissing
}

// withoutRepeats drops the rules that an earlier pass of the same request has met
// with the same effect. Met again, a limit would charge twice or wait for its own
// slot, and a breaker would refuse its own probe.
func (m *match) withoutRepeats(ctx context.Context, members []member, resource string, param func(string) CallOption, opts []CallOption) []member {
	g, passes := m.router.guard, m.Passes
	cost, hasCost := findNumber(opts, optionCost)
	for c := carrierOf(ctx); c != nil && passes > 0; c = carrierOf(c.Context) {
		if !c.served {
			continue
		}
		passes--
		outer := c.entry()
		if !outer.borrow() {
			continue
		}
		defs, sameResource, sameCost := outer.call.plan.defs, outer.call.Resource == resource, !hasCost || outer.call.cost == int64(cost)
		outer.giveBack()
		members = slices.DeleteFunc(members, func(mem member) bool {
			d := m.defs[mem.rule]
			if d.Disabled || !slices.ContainsFunc(defs, func(met *definition) bool { return met.live == d.live }) {
				return false
			}
			if d.limit == nil {
				return d.kind.NeedsOwnState && (!d.wild || sameResource)
			}
			alike := (sameCost || d.limit.PerCall || d.holdsSlot()) && (mem.ownPath || !slices.ContainsFunc(d.params, func(name string) bool {
				return resolveParam(ctx, []CallOption{param(name)}, name, true).first() != resolveParam(c, nil, name, false).first()
			}))
			g.warnOfRepeat(d, alike)
			return alike
		})
	}
	return members
}

func (g *Guard) warnOfRepeat(d *definition, alike bool) {
	if !g.warnings.Wants(warnMetTwice, d.id) {
		return
	}
	effect := "is charged both times, as its params or its cost differ"
	if alike {
		effect = "is charged only the first time"
	}
	g.Warn(Warning{
		Code: warnMetTwice, Rule: d.id,
		Problem: fmt.Sprintf("a request passes the middleware twice, meets the limit on %q in each pass, and %s", d.Resource, effect),
		Fix:     `give the outer middleware weirhttp.WithPrefix("edge:"), and write the rule for one pass, as "edge:*" or "/*"`,
	})
}
