package weir

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// definition is one version of one rule, compiled. It is immutable once it has
// its live state. A rule is either a limit or a check.
type definition struct {
	rule.Scope
	plain   rule.Rule
	id      string
	source  string
	params  []string
	param   string // the first of params, which is the rule's key
	pattern pattern.Pattern
	except  []pattern.Pattern
	reason  Reason
	counter int // of a resource's refusals

	limit *hotspot.Rule // a flow rule is one without a Param

	kind   check.Kind
	engine check.Engine

	live *liveRule
}

// liveRule is the state of a rule that outlasts a change to it.
type liveRule struct {
	limits  limit.Set
	shared  limit.Limiter                 // of a Shared rule
	samples atomic.Pointer[meter.Limiter] // paces refusal events

	// Guarded by Guard.mu.
	bindings map[*node]*binding
	retired  Decisions // of bindings that are gone
}

func define(source string, rules iter.Seq[rule.Rule]) (defs []*definition) {
	for r := range rules {
		d := &definition{Scope: *r.Common(), plain: r, id: r.ID(), source: source, params: r.Params()}
		d.pattern = pattern.Compile(d.Resource)
		for _, text := range d.Except {
			d.except = append(d.except, pattern.Compile(text))
		}
		if len(d.params) > 0 {
			d.param = d.params[0]
		}
		switch r := r.(type) {
		case *hotspot.Rule:
			d.limit, d.reason = r, ReasonHotspot
		case *flow.Rule:
			d.limit, d.reason = &hotspot.Rule{Scope: r.Scope, Spec: r.Spec}, ReasonFlow
		default:
			d.kind = check.KindOf(r)
			d.reason = d.kind.Reason
		}
		d.counter = counterOf(d.reason)
		defs = append(defs, d)
	}
	return defs
}

func (d *definition) excepts(name pattern.Name) bool {
	return slices.ContainsFunc(d.except, func(p pattern.Pattern) bool { return p.Match(name) })
}

// exceptsRequest reports whether a request is excepted however a server reads it.
func (d *definition) exceptsRequest(method, path string) bool {
	for name := range pattern.RequestNames(method, path) {
		if !d.excepts(name) {
			return false
		}
	}
	return true
}

func (d *definition) holdsSlot() bool { return d.limit.Algorithm == flow.Concurrency }

// ruleSet is the rules of all sources at one version. It is immutable, but for
// its cache.
type ruleSet struct {
	version uint64
	defs    []*definition
	byID    map[string]*definition
	index   pattern.Index

	// Access rules on routes, which also hold against a request's path.
	onPath      []step
	onPathIndex pattern.Index
	pathParams  []string
	pathMethods bool // one of them names a method

	// overflow caches plans by a hash of the rules that match.
	overflow *xsync.Map[uint64, *plan]
}

// newRuleSet needs g.mu, and definitions that have their live state.
func (g *Guard) newRuleSet(defs []*definition, version uint64, now int64) *ruleSet {
	rs := &ruleSet{version: version, defs: defs, byID: make(map[string]*definition, len(defs)), overflow: xsync.NewMap[uint64, *plan]()}
	for _, d := range defs {
		rs.byID[d.id] = d
		rs.index.Add(d.pattern)
		if d.kind.OnPath && !d.Disabled && pattern.ParseName(d.Resource).IsRoute() {
			rs.pathMethods = rs.pathMethods || d.Resource[0] != '/'
			rs.onPath = append(rs.onPath, g.newStep(d, g.overflow, now))
			rs.onPathIndex.Add(d.pattern)
			rs.pathParams = append(rs.pathParams, d.params...)
		}
	}
	slices.Sort(rs.pathParams)
	rs.pathParams = slices.Compact(rs.pathParams)
	return rs
}

// matches is the rules that cover a resource, by position in the rule set.
type matches struct {
	rules []int
	named bool // one of them spells out the resource's name
}

func (rs *ruleSet) match(buf []int, resource string) matches {
	name := pattern.ParseName(resource)
	found := rs.index.Match(buf, name)
	m := matches{rules: found[:0]}
	for _, i := range found {
		if d := rs.defs[i]; !d.excepts(name) {
			m.rules = append(m.rules, i)
			m.named = m.named || d.pattern.Names(name)
		}
	}
	return m
}

func (rs *ruleSet) pick(m matches) []*definition {
	defs := make([]*definition, len(m.rules))
	for i, at := range m.rules {
		defs[i] = rs.defs[at]
	}
	return defs
}

// planned reports whether p was made from exactly these rules.
func (rs *ruleSet) planned(p *plan, m matches) bool {
	return slices.EqualFunc(p.defs, m.rules, func(d *definition, at int) bool { return d == rs.defs[at] })
}
