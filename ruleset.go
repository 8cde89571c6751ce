package weir

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/condition"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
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
	param   string        // the name of the rule's key: the first of params, or the first few with commas
	form    keytable.Form // of its keys
	wild    bool          // its resource has a "*"
	reason  Reason
	counter int // of a resource's refusals

	limit *hotspot.Rule // a flow rule is one without a Param

	kind   check.Kind
	engine check.Engine

	conditions       []condition.Condition
	conditionWatches []paramWatch

	reads []string // params, and then those that only conditions read
	// ownParams has, for each of reads, a name that only this rule reads.
	ownParams  []string
	wildcards  []string // for each of reads, its wildcard in the rule's own pattern, or ""
	readsPath  bool     // a param is a wildcard of its own pattern
	watches    []paramWatch
	probed     atomic.Bool // a router has been asked whether it serves the pattern
	routeKnown atomic.Bool // and could tell
	met        atomic.Bool // it has been in a plan

	amendment
	live *liveRule
}

// liveRule is the state of a rule that outlasts a change to it.
type liveRule struct {
	limits   limit.Set
	lifted   atomic.Bool // the limit is gone, disabled or in shadow, so no call waits for it
	states   stateTable
	samples  atomic.Pointer[meter.Limiter] // paces refusal events
	refusals action.RefusalLog
	response atomic.Pointer[Response] // with its source's default

	// Guarded by Guard.mu.
	bindings map[*node]*binding
	retired  Decisions // of bindings that are gone
}

func define(source string, rules iter.Seq[rule.Rule]) (defs []*definition) {
	for r := range rules {
		d := &definition{Scope: *r.Common(), plain: r, id: r.ID(), source: source, params: r.Params()}
		d.wild = pattern.IsWild(d.Resource)
		d.defineParams()
		switch r := r.(type) {
		case *hotspot.Rule:
			d.limit, d.reason = withCanonicalKeys(r, &d.form), ReasonHotspot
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

func (d *definition) defineParams() {
	switch r := d.plain.(type) {
	case *hotspot.Rule:
		d.form = keytable.Rule(*r).Form()
	case *flow.Rule: // its param gives a limit, and no key
		d.form = keytable.FormOf()
	default:
		d.form = keytable.FormOf(d.params[:min(1, len(d.params))]...)
	}
	d.param, d.watches = d.form.Name(), make([]paramWatch, len(d.params))
	for i, name := range d.params {
		d.watches[i].def, d.watches[i].name = d, name
	}
	d.conditions, d.reads = condition.Compile(&d.Scope), field.ParamsOf(d.plain)
	d.conditionWatches = make([]paramWatch, len(d.conditions))
	for i := range d.conditions {
		d.conditionWatches[i].def, d.conditionWatches[i].name = d, d.conditions[i].Param
	}
	for i, name := range d.reads {
		d.ownParams = append(d.ownParams, name+"\x00"+d.id) // no valid name has a control character
		d.wildcards = append(d.wildcards, pattern.Wildcard(d.Resource, name))
		d.readsPath = d.readsPath || d.wildcards[i] != ""
	}
}

// withCanonicalKeys lets an override hold for the spelling that adapters give.
func withCanonicalKeys(r *hotspot.Rule, form *keytable.Form) *hotspot.Rule {
	if !slices.ContainsFunc(form.Params, field.HasScheme) || len(r.Overrides) == 0 {
		return r
	}
	both := *r
	both.Overrides = map[string]int{}
	for value, limit := range r.Overrides {
		both.Overrides[form.Canonical(value)] = limit
	}
	maps.Copy(both.Overrides, r.Overrides)
	return &both
}

// checksAddress reports whether the rule also judges the addresses that a peer forwards.
func (d *definition) checksAddress() bool {
	return d.plain.Kind() == rule.KindAccess && d.param == clientaddr.Param || len(d.Unless[clientaddr.Param]) > 0
}

// keepsState reports whether the rule has a state for each resource.
func (d *definition) keepsState() bool {
	if d.limit != nil {
		return !d.limit.Shared
	}
	return !d.kind.Stateless
}

func (d *definition) holdsSlot() bool { return d.limit.Algorithm == flow.Concurrency }

// ruleSet is the rules of all sources at one version. It is immutable, but for
// its caches.
type ruleSet struct {
	version  uint64
	defs     []*definition
	byID     map[string]*definition
	position map[*liveRule]int // in defs
	patterns *pattern.Set
	params   []string // of all enabled rules
	// nestedParams is the params of the rules that are not on routes.
	nestedParams []string
	response     *Response // the guard's default
	readsParent  bool

	// plans caches, by their hash, the plans that are no resource's own.
	plans   *xsync.Map[uint64, *plan]
	indexes sync.Map // of *pattern.Paths, by indexKey
}

type indexKey struct {
	prefix     string
	ignoreCase bool
}

// newRuleSet takes definitions that have their live state.
func newRuleSet(defs []*definition, version uint64) *ruleSet {
	rs := &ruleSet{
		version: version, defs: defs, plans: xsync.NewMap[uint64, *plan](),
		byID: make(map[string]*definition, len(defs)), position: make(map[*liveRule]int, len(defs)),
	}
	scopes := make([]pattern.Scope, len(defs))
	for i, d := range defs {
		rs.byID[d.id], rs.position[d.live], scopes[i] = d, i, pattern.Scope{Resource: d.Resource, Except: d.Except}
		rs.readsParent = rs.readsParent || !d.Disabled && slices.Contains(d.reads, field.ParentParam)
		if d.Disabled {
			continue
		}
		reads := d.reads
		if d.checksAddress() {
			reads = append(slices.Clip(reads), clientaddr.UnverifiedParam)
		}
		rs.params = append(rs.params, reads...)
		if !strings.HasPrefix(pattern.WithoutMethod(d.Resource), "/") {
			rs.nestedParams = append(rs.nestedParams, reads...)
		}
	}
	rs.patterns, rs.params, rs.nestedParams = pattern.NewSet(scopes), distinct(rs.params), distinct(rs.nestedParams)
	return rs
}

// paths returns the rules' patterns as an adapter's requests see them.
func (rs *ruleSet) paths(prefix string, ignoreCase bool) *pattern.Paths {
	index, _ := rs.indexes.LoadOrStore(indexKey{prefix, ignoreCase}, sync.OnceValue(func() *pattern.Paths {
		return rs.patterns.Paths(prefix, ignoreCase)
	}))
	return index.(func() *pattern.Paths)()
}

// matches is the rules that cover a resource's name.
type matches struct {
	members []member
	named   bool // one of them spells out the name
}

func (rs *ruleSet) match(resource string) matches { return rs.matchInto(nil, resource) }

// matchInto appends the members to an empty buffer.
func (rs *ruleSet) matchInto(members []member, resource string) matches {
	m := matches{members: members}
	var buf [usualRules]int
	for _, i := range rs.patterns.Match(buf[:0], rs.patterns.Name(resource)) {
		m.members = append(m.members, member{rule: int32(i)})
		m.named = m.named || pattern.Spells(rs.defs[i].Resource, resource)
	}
	return m
}

func (rs *ruleSet) covers(d *definition, resource string) bool {
	return slices.ContainsFunc(rs.match(resource).members, func(m member) bool { return rs.defs[m.rule] == d })
}

// excepts reports whether a rule leaves a resource alone by an exception.
func (rs *ruleSet) excepts(d *definition, resource string) bool {
	if len(d.Except) == 0 {
		return false
	}
	i, ok := rs.position[d.live]
	return ok && rs.patterns.Excepts(i, rs.patterns.Name(resource))
}

// planned reports whether a resource's own plan serves exactly these rules.
func (rs *ruleSet) planned(own *plan, members []member) bool {
	return slices.EqualFunc(own.defs, members, func(d *definition, m member) bool {
		return d == rs.defs[m.rule] && m.keying == byResource && !m.ownPath
	})
}
